// The echo with a pausing task at each end of a connection.
#include "works/echo.hpp"

#include <weft/asio.hpp>

#include "weft/pausing.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;

void ask(weft::fiber& f, tcp::socket& socket) {
  packet question{};
  packet reply{};
  for (std::int64_t left = echoes_each(); left > 0; --left) {
    question.fill(left);
    asio::async_write(socket, asio::buffer(question), weft::asio::token(f));
    asio::async_read(socket, asio::buffer(reply), weft::asio::token(f));
    check(reply == question);
  }
}

void answer(weft::fiber& f, tcp::socket& socket) {
  packet heard{};
  for (std::int64_t left = echoes_each(); left > 0; --left) {
    asio::async_read(socket, asio::buffer(heard), weft::asio::token(f));
    asio::async_write(socket, asio::buffer(heard), weft::asio::token(f));
  }
}

void echo(weft::fiber& root, state& timer) {
  std::vector<connection> connections = connect_over_loopback(weft::asio::executor(root));
  repeat(timer, size() * echoes_each(), [&] {
    weft::with_scope(root, [&](weft::scope& s) {
      for (connection& ends : connections) {
        s.spawn([&ends](weft::fiber& f) { answer(f, ends.server); });
        s.spawn([&ends](weft::fiber& f) { ask(f, ends.client); });
      }
    });
  });
}

}  // namespace

std::vector<work_table> program_works() { return {work_table{{"echo", weft_works::as_root(echo)}}}; }

}  // namespace bench
