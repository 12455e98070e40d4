#include "support/test.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include <weft/asio.hpp>

using namespace weft::test;
namespace net = boost::asio;
using net::ip::tcp;
using weft::asio::token;

namespace {

/// Two ends of a loopback connection.
std::pair<tcp::socket, tcp::socket> connect(fiber& f, const net::any_io_executor& executor) {
  tcp::acceptor listener(executor, {net::ip::address_v4::loopback(), 0});
  tcp::socket client(executor);
  client.async_connect(listener.local_endpoint(), token(f));
  client.set_option(tcp::no_delay(true));
  return {std::move(client), listener.async_accept(token(f))};
}

std::pair<tcp::socket, tcp::socket> connect(fiber& f) { return connect(f, weft::asio::executor(f)); }

std::string read_text(fiber& f, tcp::socket& socket, std::size_t size) {
  std::string text(size, '\0');
  net::async_read(socket, net::buffer(text), token(f));
  return text;
}

struct pipe_ends {
  pipe_ends() { REQUIRE(pipe(ends.data()) == 0); }
  pipe_ends(const pipe_ends&) = delete;
  pipe_ends& operator=(const pipe_ends&) = delete;
  ~pipe_ends() { std::ranges::for_each(ends, close); }
  std::array<int, 2> ends{};
};

}  // namespace

BEHAVIOUR("composed operations carry a large message between tasks on any threads") {
  const std::string message(3'000'000, 'x');
  run([&](fiber& f) {
    auto [client, server] = connect(f);
    const auto echo = [&](fiber& own, tcp::socket socket) {
      const std::string text = read_text(own, socket, message.size());
      return net::async_write(socket, net::buffer(text), token(own));
    };
    const auto echoing = weft::spawn(echo, std::move(server));
    CHECK(net::async_write(client, net::buffer(message), token(f)) == message.size());
    CHECK((read_text(f, client, message.size()) == message));
    CHECK(echoing.join(f) == message.size());
  });
}

BEHAVIOUR("an Asio error throws") {
  run([&](fiber& f) {
    auto ends = connect(f);
    ends.second.close();
    CHECK(thrown_by<boost::system::system_error>([&] { read_text(f, ends.first, 1); }).code() == net::error::eof);
  });
}

BEHAVIOUR("Asio's timers and weft's both fire while the thread sleeps in Asio or is busy") {
  const bool busy = GENERATE(false, true);
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn_background([&](fiber& own) {
        while (busy) weft::yield(own);
      });
      const auto start = weft::clock::now();
      net::steady_timer(weft::asio::executor(f), 2ms).async_wait(token(f));
      weft::sleep_for(f, 2ms);
      weft::blocking(f, [] { std::this_thread::sleep_for(2ms); });
      CHECK(weft::clock::now() - start >= 6ms);
    });
  });
}

BEHAVIOUR("cancellation reaches reads, composed reads, accepts and timers, and leaves them usable") {
  run([&](fiber& f) {
    auto ends = connect(f);
    tcp::acceptor listener(weft::asio::executor(f), {net::ip::address_v4::loopback(), 0});
    net::steady_timer timer(weft::asio::executor(f), 1h);
    std::array<char, 4> buffer{};
    const std::vector<std::function<void()>> operations{
        [&] { ends.first.async_read_some(net::buffer(buffer), token(f)); },
        [&] { read_text(f, ends.first, 4); },
        [&] { listener.async_accept(token(f)); },
        [&] { timer.async_wait(token(f)); },
    };
    for (const auto& operation : operations) {
      CHECK_THROWS_AS(weft::timeout(f, 1ms, operation), weft::timed_out);
      CHECK_THROWS_AS(weft::timeout(f, 0ms, operation), weft::timed_out);
    }
    net::async_write(ends.second, net::buffer("ping", 4), token(f));
    CHECK(read_text(f, ends.first, 4) == "ping");
  });
}

BEHAVIOUR("a cancelled task neither reads bytes that are waiting nor finds a descriptor ready") {
  run([&](fiber& f) {
    auto ends = connect(f);
    net::async_write(ends.second, net::buffer("ping", 4), token(f));
    weft::asio::wait_readable(f, ends.first.native_handle());
    std::stop_source source;
    source.request_stop();
    weft::with_stop_token(source.get_token(), [&] {
      CHECK_THROWS_AS(read_text(f, ends.first, 4), weft::cancelled);
      CHECK_THROWS_AS(weft::asio::wait_readable(f, ends.first.native_handle()), weft::cancelled);
      CHECK_THROWS_AS(weft::asio::wait_writable(f, ends.first.native_handle()), weft::cancelled);
    });
    CHECK(read_text(f, ends.first, 4) == "ping");
  });
}

BEHAVIOUR("a read that completes as it is cancelled delivers its bytes") {
  run([&](fiber& f) {
    auto ends = connect(f);
    std::array<char, 8> buffer{};
    weft::with_scope(f, [&](weft::scope& s) {
      net::write(ends.second, net::buffer("abc", 3));
      ends.first.wait(tcp::socket::wait_read);
      const auto reader = s.spawn([&](fiber& own) {
        s.spawn([&](fiber&) { s.cancel(); });
        return ends.first.async_read_some(net::buffer(buffer), token(own));
      });
      CHECK(reader.join(f) == 3);
    });
  });
}

BEHAVIOUR("no byte is lost to timeouts that race with reads on another thread") {
  constexpr std::size_t total = 300;
  run([&](fiber& f) {
    auto ends = connect(f);
    const auto reader = weft::spawn([&](fiber& own) {
      std::size_t received = 0;
      std::array<char, 8> buffer{};
      for (int round = 1;; ++round) {
        try {
          received += weft::timeout(own, (round % 50) * 2us,
                                    [&] { return ends.first.async_read_some(net::buffer(buffer), token(own)); });
        } catch (const weft::timed_out&) {  // NOLINT(bugprone-empty-catch): it reads again
        } catch (const boost::system::system_error&) {
          return received;
        }
      }
    });
    for (std::size_t i = 0; i < total; ++i, weft::sleep_for(f, 10us))
      net::async_write(ends.second, net::buffer("x", 1), token(f));
    ends.second.close();
    CHECK(reader.join(f) == total);
  });
}

BEHAVIOUR("a socket outlives the run that made it") {
  const auto ping = [](fiber& f, std::pair<tcp::socket, tcp::socket>& ends) {
    const auto write = [&](fiber& own) {
      weft::sleep_for(own, 1ms), net::async_write(ends.second, net::buffer("ping", 4), token(own));
    };
    return std::get<0>(weft::all(f, [&](fiber& own) { return read_text(own, ends.first, 4); }, write));
  };
  auto first = rt.run([](fiber& f) { return connect(f); });
  CHECK(rt.post(ping, std::ref(first)).get() == "ping");
  auto second = rt.run([](fiber& f) { return connect(f); });
  CHECK(rt.post(ping, std::ref(second)).get() == "ping");
  CHECK(rt.run([&](fiber& f) { return ping(f, second); }) == "ping");
}

BEHAVIOUR("the application's own io_context works with the token") {
  net::io_context context;
  auto work = net::make_work_guard(context);
  const std::jthread runner([&] { context.run(); });
  run([&](fiber& f) {
    const auto stop = weft::finally([&] { work.reset(); });
    auto ends = connect(f, context.get_executor());
    CHECK_THROWS_AS(weft::timeout(f, 1ms, [&] { read_text(f, ends.first, 4); }), weft::timed_out);
    net::async_write(ends.second, net::buffer("ping", 4), token(f));
    CHECK(read_text(f, ends.first, 4) == "ping");
  });
}

BEHAVIOUR("a task whose sleeps are always over does not starve I/O") {
  run([](fiber& f) {
    auto ends = connect(f, weft::asio::executor(f));
    weft::with_scope(f, [&](weft::scope& s) {
      const auto reader = s.spawn([&](fiber& own) { return read_text(own, ends.first, 4); });
      weft::sleep_for(f, 1ms);
      net::write(ends.second, net::buffer("ping", 4));
      while (!reader.done()) weft::sleep_until(f, weft::clock::time_point());
      CHECK(reader.join(f) == "ping");
    });
  });
}

BEHAVIOUR("a plain handler that throws is reported") {
  run([&](fiber& f) {
    net::post(weft::asio::executor(f), [] { throw std::runtime_error("handler"); });
    net::post(weft::asio::executor(f), token(f));
  });
  CHECK(reports.take(weft::report_kind::failure).size() == 1);
}

BEHAVIOUR("wait_readable and wait_writable serve a pipe without changing its flags") {
  const pipe_ends line;
  run([&](fiber& f) {
    const auto readable = [&](fiber& own) { weft::asio::wait_readable(own, line.ends[0]); };
    CHECK_THROWS_AS(weft::timeout(f, 1ms, [&] { readable(f); }), weft::timed_out);
    std::vector<char> block(static_cast<std::size_t>(fcntl(line.ends[1], F_GETPIPE_SZ)));
    const auto fill = [&](fiber& own) {
      weft::asio::wait_writable(own, line.ends[1]);
      CHECK(write(line.ends[1], block.data(), block.size()) == std::ssize(block));
    };
    weft::all(f, readable, readable, fill);
    CHECK_THROWS_AS(weft::timeout(f, 1ms, [&] { fill(f); }), weft::timed_out);
    weft::all(f, fill, [&](fiber&) { CHECK(read(line.ends[0], block.data(), block.size()) == std::ssize(block)); });
    CHECK_THROWS_AS(weft::asio::wait_readable(f, -1), boost::system::system_error);
  });
  CHECK((fcntl(line.ends[0], F_GETFL) & O_NONBLOCK) == 0);
}

BEHAVIOUR("read_some and write_all pass more than a pipe holds between two tasks of one thread") {
  const pipe_ends line;
  std::string sent(300'000, 'a');
  for (std::size_t i = 0; i < sent.size(); i += 7) sent[i] = static_cast<char>(i);
  run([&](fiber& f) {
    const auto send = [&](fiber& own) { weft::asio::write_all(own, line.ends[1], net::buffer(sent)); };
    std::string received(sent.size(), '?');
    weft::all(f, send, [&](fiber& own) {
      for (auto rest = net::buffer(received); rest.size() != 0;) rest += weft::asio::read_some(own, line.ends[0], rest);
    });
    CHECK(received == sent);
    CHECK_THROWS_AS(weft::timeout(f, 1ms, [&] { send(f); }), weft::timed_out);
    CHECK_THROWS_AS(weft::asio::write_all(f, line.ends[0], net::buffer(sent)), boost::system::system_error);
  });
}

TEST_CASE("Asio is refused in a simulation") {
  CHECK_THROWS_AS(weft::simulate(1, [](fiber& f) { std::ignore = weft::asio::executor(f); }), weft::usage_error);
}
