#include <array>
#include <vector>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include <weft/asio.hpp>
#include <weft/tasks.hpp>

#include "dice.hpp"
#include "workloads.hpp"

namespace weft::stress {
namespace {

namespace net = boost::asio;
using tcp = net::ip::tcp;

/// Repeats `operation` under deadlines that often cut it short, until it happens.
template <class Operation>
auto despite_deadlines(fiber& f, dice& chance, Operation operation) {
  for (;;) {
    try {
      return timeout(f, chance.one_in(4) ? timespan(unlimited) : chance.moment(), operation);
    } catch (const timed_out&) {  // NOLINT(bugprone-empty-catch): it did not happen, or bytes will be missed
    }
  }
}

void echo(fiber& f, tcp::socket peer, dice chance) {
  std::array<char, 700> bytes{};
  try {
    for (;;) {
      const std::size_t count =
          despite_deadlines(f, chance, [&] { return peer.async_read_some(net::buffer(bytes), asio::token(f)); });
      net::async_write(peer, net::buffer(bytes, count), asio::token(f));
    }
  } catch (const boost::system::system_error&) {  // NOLINT(bugprone-empty-catch): the client has gone
  }
}

void converse(fiber& f, audit& books, const tcp::endpoint& server, dice chance) {
  tcp::socket socket(asio::executor(f));
  socket.async_connect(server, asio::token(f));
  socket.set_option(tcp::no_delay(true));
  // Closing resets the connection, so that a long run does not fill the ports with lingering ones.
  socket.set_option(tcp::socket::linger(true, 0));
  for (int remaining = chance.between(1, 12); remaining != 0; --remaining) {
    std::vector<unsigned char> sent(chance.between(1, 2000));
    for (unsigned char& each : sent) each = static_cast<unsigned char>(chance.next());
    net::async_write(socket, net::buffer(sent), asio::token(f));
    if (chance.one_in(24)) books.crash();
    std::vector<unsigned char> received(sent.size());
    for (net::mutable_buffer rest = net::buffer(received); rest.size() != 0;)
      rest += despite_deadlines(f, chance, [&] { return socket.async_read_some(rest, asio::token(f)); });
    books.require(received == sent, "an echo differed from what was sent");
    books.found.bytes.add(std::ssize(sent));
  }
}

void serve(fiber& f, tcp::acceptor& listener, dice chance) {
  for (;;) {
    tcp::socket peer = despite_deadlines(f, chance, [&] { return listener.async_accept(asio::token(f)); });
    peer.set_option(tcp::no_delay(true));
    spawn(echo, std::move(peer), dice(chance.next()));
  }
}

}  // namespace

void run_echo_traffic(const runner& run, findings& found, std::uint64_t seed) {
  dice chance(seed);
  audit books(found);
  run_audited(run, books, [&](fiber& f) {
    tcp::acceptor listener(asio::executor(f), {net::ip::address_v4::loopback(), 0});
    with_scope(f, {.on_crash = chance.one_in(2) ? on_crash::fail : on_crash::report}, [&](scope& s) {
      s.spawn_background(serve, std::ref(listener), dice(chance.next()));
      for (int clients = chance.between(1, 6); clients != 0; --clients)
        s.spawn(converse, std::ref(books), listener.local_endpoint(), dice(chance.next()));
    });
  });
}

}  // namespace weft::stress
