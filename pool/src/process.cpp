#include "process.hpp"

#include <pthread.h>
#include <sys/single_threaded.h>

namespace weft::detail {
namespace {

constinit atomic<bool> had_threads{false};

[[gnu::constructor]] void watch_for_fork() {
  pthread_atfork([] { had_threads.store(__libc_single_threaded == 0, relaxed); }, nullptr,
                 [] { forks_with_threads += had_threads.load(relaxed) ? 1 : 0; });
}

}  // namespace

constinit std::uint32_t forks_with_threads = 0;

}  // namespace weft::detail
