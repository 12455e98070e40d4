// The loopback echo that weft and plain Asio both run: SIZE connections, with both ends of each on one thread.
#pragma once

#include <utility>  // Asio uses std::exchange without including it

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <cstdint>
#include <vector>

#include "harness/harness.hpp"

namespace bench {

using tcp = boost::asio::ip::tcp;
using packet = std::array<std::int64_t, 8>;

struct connection {
  tcp::socket client;
  tcp::socket server;
};

inline std::vector<connection> connect_over_loopback(const boost::asio::any_io_executor& executor) {
  tcp::acceptor listener(executor, {boost::asio::ip::address_v4::loopback(), 0});
  std::vector<connection> connections;
  while (std::ssize(connections) < size()) {
    tcp::socket client(executor);
    client.connect(listener.local_endpoint());
    tcp::socket server = listener.accept();
    client.set_option(tcp::no_delay(true));
    server.set_option(tcp::no_delay(true));
    // Resets on closing, so that repeated runs do not use up the ports with TIME_WAIT.
    client.set_option(tcp::socket::linger(true, 0));
    server.set_option(tcp::socket::linger(true, 0));
    connections.push_back({std::move(client), std::move(server)});
  }
  return connections;
}

/// How many packets each connection echoes in one timed step.
inline std::int64_t echoes_each() { return 10 + (1'000 / size()); }

}  // namespace bench
