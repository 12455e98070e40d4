// The echo with plain Asio callbacks.
#include "works/echo.hpp"

#include <boost/asio/io_context.hpp>

namespace bench {
namespace {

namespace asio = boost::asio;

/// Both ends of one connection, each a chain of callbacks.
class conversation {
 public:
  explicit conversation(connection& ends) : ends_(&ends) {}

  void start() {
    asked_ = 0;
    answered_ = 0;
    answer();
    ask();
  }

  [[nodiscard]] bool finished() const { return asked_ == echoes_; }

 private:
  static auto then(auto next) {
    return [next](boost::system::error_code error, std::size_t /*bytes*/) {
      check(!error);
      next();
    };
  }

  void ask() {
    question_.fill(asked_);
    asio::async_write(ends_->client, asio::buffer(question_), then([this] { hear_reply(); }));
  }

  void hear_reply() {
    asio::async_read(ends_->client, asio::buffer(reply_), then([this] {
                       check(reply_ == question_);
                       if (++asked_ < echoes_) ask();
                     }));
  }

  void answer() {
    asio::async_read(ends_->server, asio::buffer(heard_), then([this] { send_back(); }));
  }

  void send_back() {
    asio::async_write(ends_->server, asio::buffer(heard_), then([this] {
                        if (++answered_ < echoes_) answer();
                      }));
  }

  connection* ends_;
  std::int64_t echoes_ = echoes_each();
  std::int64_t asked_ = 0;
  std::int64_t answered_ = 0;
  packet question_{};
  packet heard_{};
  packet reply_{};
};

void echo(state& timer) {
  asio::io_context loop(1);
  std::vector<connection> connections = connect_over_loopback(loop.get_executor());
  std::vector<conversation> conversations(connections.begin(), connections.end());
  repeat(timer, size() * echoes_each(), [&] {
    for (conversation& each : conversations) each.start();
    loop.restart();
    loop.run();
    for (const conversation& each : conversations) check(each.finished());
  });
}

}  // namespace

std::vector<work_table> program_works() { return {work_table{{"echo", echo}}}; }

}  // namespace bench
