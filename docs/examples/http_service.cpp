// An HTTP service on the loopback interface that computes under a deadline and gets over its own crashes.
//
//   GET /primes/N   how many primes are below N, or 503 if that takes too long
//   GET /status     the supervisor's children
//
// A crash in a request costs that request, and the cache if it was being changed. A crash in the listener restarts it.
// SIGTERM closes the port and idle connections, and lets the requests in flight finish.

#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <weft/asio.hpp>
#include <weft/weft.hpp>

#include "command_line.hpp"

namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;
using boost::asio::ip::tcp;
using weft::asio::token;
using request = http::request<http::string_body>;
using response = http::response<http::string_body>;

constexpr auto client_patience = 10s;  // for each of: a request to begin, its rest to arrive, an answer to be taken
constexpr std::size_t largest_body = 8 << 10;
constexpr std::size_t largest_cache = 10'000;

struct settings {
  int port = 8080;
  int connections = 256;
  int deadline_ms = 1000;
  int crash_every = 0;
};

using answer_cache = std::unordered_map<std::uint32_t, std::uint32_t>;

/// What one attempt of the listener lends to its connections, which all run on its thread.
struct service {
  const settings& config;
  const weft::shared<answer_cache>& cache;
  std::uint64_t queries = 0;
};

/// It does not fork, so that one slow request leaves the other threads to other requests.
std::uint32_t count_primes(std::uint32_t limit) {
  std::uint32_t count = 0;
  for (std::uint32_t n = 2; n < limit; ++n) {
    weft::check_cancel();
    std::uint32_t divisor = 2;
    while (divisor <= n / divisor && n % divisor != 0) ++divisor;
    if (divisor > n / divisor) ++count;
  }
  return count;
}

std::uint32_t primes_below(weft::fiber& f, std::uint32_t limit, service& app) {
  // Each access rebuilds the cache if a crash has poisoned it.
  if (app.config.crash_every != 0 && ++app.queries % app.config.crash_every == 0)
    app.cache.write([](answer_cache& /*answers*/) { weft::panic("crashing on purpose"); });
  const auto known = app.cache.read([&](const answer_cache& answers) {
    return answers.contains(limit) ? std::optional(answers.at(limit)) : std::nullopt;
  });
  if (known) return *known;

  const std::uint32_t count = weft::timeout(f, std::chrono::milliseconds(app.config.deadline_ms),
                                            [&] { return weft::compute(f, [&] { return count_primes(limit); }); });
  app.cache.write([&](answer_cache& answers) {
    if (answers.size() == largest_cache) answers.clear();
    answers[limit] = count;
  });
  return count;
}

std::string status_page() {
  std::string page;
  for (const weft::child_status& child : weft::this_supervisor().snapshot())
    page +=
        child.name + ": " + std::string(to_string(child.state)) + ", " + std::to_string(child.restarts) + " restarts\n";
  return page + std::to_string(weft::metrics().restarts) + " restarts in all, the cache's included";
}

response reply(http::status status, const std::string& text) { return {status, 11, text + '\n'}; }

response answer(weft::fiber& f, const request& asked, service& app) {
  constexpr std::string_view route = "/primes/";
  const std::string_view target(asked.target().data(), asked.target().size());
  if (asked.method() != http::verb::get) return reply(http::status::method_not_allowed, "only GET is served");
  if (target == "/status") return reply(http::status::ok, status_page());
  if (!target.starts_with(route)) return reply(http::status::not_found, "try /primes/1000 or /status");
  std::uint32_t limit = 0;
  const auto [end, error] = std::from_chars(target.begin() + route.size(), target.end(), limit);
  if (error != std::errc() || end != target.end()) return reply(http::status::bad_request, "N must be 0 to 2^32 - 1");
  try {
    return reply(http::status::ok, std::to_string(primes_below(f, limit, app)));
  } catch (const weft::timed_out&) {
    return reply(http::status::service_unavailable, "that takes too long");
  }
}

void send(weft::fiber& f, tcp::socket& client, response message, bool keep_alive) {
  message.keep_alive(keep_alive);
  message.set(http::field::content_type, "text/plain");
  message.set(http::field::allow, "GET");
  message.prepare_payload();
  weft::timeout(f, client_patience, [&] { http::async_write(client, message, token(f)); });
}

/// Serves one request, and returns whether the connection may carry another.
bool serve_request(weft::fiber& f, tcp::socket& client, boost::beast::flat_buffer& input, service& app) {
  http::request_parser<http::string_body> parser;
  parser.body_limit(largest_body);
  try {
    weft::timeout(f, client_patience, [&] { http::async_read(client, input, parser, token(f)); });
  } catch (const boost::system::system_error& failure) {
    if (!parser.got_some()) return false;
    const auto status = failure.code() == http::error::body_limit     ? http::status::payload_too_large
                        : failure.code() == http::error::header_limit ? http::status::request_header_fields_too_large
                                                                      : http::status::bad_request;
    send(f, client, reply(status, failure.code().message()), false);
    return false;
  }
  response message;
  try {
    message = answer(f, parser.get(), app);
  } catch (const std::exception&) {
    send(f, client, reply(http::status::internal_server_error, "this request crashed"), false);
    throw;
  }
  const bool keep_alive = parser.keep_alive() && message.result() == http::status::ok && !weft::stop_requested();
  send(f, client, std::move(message), keep_alive);
  return keep_alive;
}

void serve_client(weft::fiber& f, tcp::socket client, service& app) try {
  const auto await_input = [&] {
    weft::timeout(f, client_patience, [&] { client.async_wait(tcp::socket::wait_read, token(f)); });
  };
  boost::beast::flat_buffer input;
  do {
    if (input.size() == 0 && !weft::until_stop(f, await_input) && client.available() == 0) return;
  } while (serve_request(f, client, input, app));
  // Closing with input unread would reset the connection, and could destroy the answer. This ends by throwing.
  client.shutdown(tcp::socket::shutdown_send);
  weft::timeout(f, 1s, [&] {
    for (;;) client.async_read_some(input.prepare(4096), token(f));
  });
} catch (const boost::system::system_error&) {  // The client has left
} catch (const weft::timed_out&) {              // Or is too slow
}

void run_listener(weft::fiber& f, const settings& config, const weft::shared<answer_cache>& cache) {
  service app{config, cache};
  weft::with_scope(f, {.limit = config.connections, .on_crash = weft::on_crash::report}, [&](weft::scope& s) {
    tcp::acceptor door(weft::asio::executor(f),
                       {boost::asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(config.port)});
    std::printf("listening on http://127.0.0.1:%d\n", door.local_endpoint().port());
    std::fflush(stdout);
    const weft::named name("connection");
    while (auto client = weft::until_stop(f, [&] { return door.async_accept(token(f)); }))
      s.spawn_wait(f, name, serve_client, std::move(*client), std::ref(app));

    // Closing the port would reset the clients that are still queued at it, and their requests are in flight too.
    door.non_blocking(true);
    for (boost::system::error_code none_left; !none_left;) {
      tcp::socket client = door.accept(none_left);
      if (!none_left) s.spawn(name, serve_client, std::move(client), std::ref(app));
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  settings chosen;
  command_line{"http_service [options]",
               {{"port", &chosen.port, "0 takes any free one", 0, 65535},
                {"connections", &chosen.connections, "how many are served at once"},
                {"deadline-ms", &chosen.deadline_ms, "time for a request to compute"},
                {"crash-every", &chosen.crash_every, "crash every Nth query as it changes the cache"}}}
      .parse(argc, argv);

  return weft::run_main([&](weft::fiber& f) {
    const auto config = weft::lend(chosen);
    const auto cache = weft::shared<answer_cache>::supervised(
        [] { return answer_cache(); }, [](const weft::failures&) { return weft::next::immediate(); });
    weft::supervise(f, {weft::child("listener", run_listener, config, cache)
                            .policy(weft::backoff{.max_restarts = 3})
                            .grace(2 * client_patience + std::chrono::milliseconds(config->deadline_ms))});
  });
}
