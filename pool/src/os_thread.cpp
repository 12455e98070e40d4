#include "os_thread.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <system_error>
#include <utility>

namespace weft::detail {

os_thread::os_thread(const char* name, std::function<void()> body) : name_(name), body_(std::move(body)) {
  const auto entry = [](void* argument) -> void* {
    const auto& self = *static_cast<os_thread*>(argument);
    pthread_setname_np(pthread_self(), self.name_);
    self.body_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, thread_stack_size);
  const int error = pthread_create(&handle_, &attributes, entry, this);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), std::string("weft: cannot create the thread ") + name);
}

void prefer_prompt_wakeups() noexcept {
  // The kernel's sched_attr, whose header clashes with glibc's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER) return;
  attributes.runtime = 100'000;  // the shortest slice allowed, in nanoseconds
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace weft::detail
