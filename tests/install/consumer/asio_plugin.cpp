// A plug-in that leaves a fiber thread of the default runtime asleep in Asio.

#include <weft/asio.hpp>
#include <weft/tasks.hpp>

#include <latch>

extern "C" void wait_on_another_thread() {
  std::latch has_poller(1);
  weft::run([&](weft::fiber& /*root*/) {
    weft::spawn([&](weft::fiber& f) { std::ignore = weft::asio::executor(f), has_poller.count_down(); });
    has_poller.wait();
  });
}
