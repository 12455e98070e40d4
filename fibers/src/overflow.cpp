#include "overflow.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <string_view>
#include <tuple>

#include <weft/detail/context.hpp>

#include "loop.hpp"

namespace weft::detail {
namespace {

struct sigaction previous_action{};

/// Builds a line without allocating, as a signal handler must.
class fatal_message {
 public:
  fatal_message& operator<<(std::string_view text) noexcept {
    for (const char each : text.substr(0, std::min<std::size_t>(256, text_.size() - 1 - size_)))
      text_[size_++] = static_cast<unsigned char>(each) < ' ' ? '?' : each;
    return *this;
  }

  fatal_message& operator<<(std::size_t number) noexcept {
    size_ = static_cast<std::size_t>(std::to_chars(&text_[size_], &text_.back(), number).ptr - text_.data());
    return *this;
  }

  void print() noexcept {
    text_[size_] = '\n';
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text_.data(), size_ + 1);
  }

 private:
  std::array<char, 1024> text_{};
  std::size_t size_ = 0;
};

void name_the_task(std::size_t stack_size) noexcept {
  const task_info& task = *this_thread.current->task;
  const std::string_view path = task.site.file_name();
  fatal_message message;
  message << "weft: stack overflow in task ";
  if (task.name != nullptr) message << "\"" << *task.name << "\" ";
  message << "(" << path.substr(path.rfind('/') + 1) << ":" << task.site.line() << "): it needs more than "
          << stack_size / 1024 << " KiB. Raise fiber_stack, or run the deep part through weft::compute.";
  message.print();
}

void on_fault(int signal, siginfo_t* info, void* context) {
  if (const loop* const here = loop::of_this_thread()) {
    const stack_memory stack = here->running_stack();
    const auto below = reinterpret_cast<std::uintptr_t>(stack.data()) - reinterpret_cast<std::uintptr_t>(info->si_addr);
    if (!stack.empty() && below - 1 < stack_pool::guard_size) name_the_task(stack.size());
  }
  const bool handled = previous_action.sa_handler != SIG_DFL && previous_action.sa_handler != SIG_IGN;
  // With the default action restored, a fault strikes again on return, with its true address in the core file.
  if (!handled || (previous_action.sa_flags & SA_RESETHAND) != 0) std::ignore = std::signal(signal, SIG_DFL);
  if (!handled) {
    if (info->si_code <= 0) std::ignore = raise(signal);  // it was sent, and so would not come again
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, context);
  } else {
    previous_action.sa_handler(signal);
  }
}

bool install_handler() noexcept {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  return sigaction(SIGSEGV, &action, &previous_action) == 0;
}

}  // namespace

overflow_watch::overflow_watch(stack_pool& stacks) noexcept : stacks_(stacks) {
  [[maybe_unused]] static const bool installed = install_handler();
  stack_t present{};
  if (sigaltstack(nullptr, &present) != 0 || (present.ss_flags & SS_DISABLE) == 0) return;
  try {
    std::ignore = stacks.take({&signal_stack_, 1});
  } catch (const std::exception&) {
    return;  // the loop's first task will meet the same error, and has someone to tell
  }
  const stack_t own{.ss_sp = signal_stack_.data(), .ss_flags = 0, .ss_size = signal_stack_.size()};
  sigaltstack(&own, nullptr);
}

overflow_watch::~overflow_watch() {
  if (signal_stack_.empty()) return;
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  sigaltstack(&none, nullptr);
  stacks_.give_back({&signal_stack_, 1});
}

}  // namespace weft::detail
