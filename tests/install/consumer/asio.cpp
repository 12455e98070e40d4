// <weft/asio.hpp> works in a program that links nothing but weft.

#define emit  // NOLINT(readability-identifier-naming): as Qt does

#include <weft/asio.hpp>
#include <weft/tasks.hpp>

#include <chrono>

#include <boost/asio/steady_timer.hpp>

int main() {
  return weft::run_main([](weft::fiber& f) {
    boost::asio::steady_timer timer(weft::asio::executor(f), std::chrono::milliseconds(1));
    timer.async_wait(weft::asio::token(f));
    return std::chrono::steady_clock::now() >= timer.expiry() ? 0 : 1;
  });
}
