#include "support/test.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>

using namespace weft::test;

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// A line of /proc/self/status, in bytes.
std::size_t memory(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field + ":") {
  }
  std::size_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

std::size_t memory_in_use() { return memory("VmRSS") + memory("VmPTE"); }

bool kernel_has_cheap_guards() {
  constexpr int madv_guard_install = 102;
  return madvise(nullptr, 0, madv_guard_install) == 0;
}

template <std::size_t frame_size>
[[gnu::noinline]] int recurse(int depth) {
  std::array<volatile char, frame_size> frame;  // NOLINT(cppcoreguidelines-pro-type-member-init): left untouched
  frame[0] = 1;
  asm volatile("" : : "r"(frame.data()));  // or clang keeps only the byte that is used
  return depth == 0 ? 0 : recurse<frame_size>(depth - 1) + frame[0];
}

template <std::size_t frame_size>
int overflow() {
  return weft::run([](fiber& f) {
    return weft::spawn(weft::named("deep"), [](fiber&) { return recurse<frame_size>(1 << 30); }).join(f);
  });
}

const child_program small_frames("overflows in small frames", overflow<64>);
const child_program huge_frames("overflows in huge frames", overflow<300'000>);
const child_program other_fault("faults otherwise",
                                [] { return weft::run([](fiber&) { return std::raise(SIGSEGV); }); });

const child_program out_of_stacks("runs out of stacks", [] {
  int survivors = 0;
  const weft::event release;
  const weft::runtime rt({.threads = 1, .on_report = [&](const weft::report& item) {
                            if (!release.is_set()) std::puts(item.message.c_str());
                            release.set();
                          }});
  rt.run([&](fiber& f) {
    const rlimit limit{memory("VmSize") + (200 * mebibyte), RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    weft::with_scope(f, {.on_crash = weft::on_crash::report}, [&](weft::scope& s) {
      for (int i = 0; i < 1000; ++i) s.spawn([&](fiber& own) { release.wait(own), ++survivors; });
    });
  });
  return survivors > 50 && survivors < 1000 && rt.run([](fiber&) { return true; }) ? 0 : 1;
});

}  // namespace

TEST_CASE("200,000 tasks can be parked at once, and their memory comes back") {
  const fixture setting(GENERATE(0, 2));
  const int count = sanitized ? 1000 : kernel_has_cheap_guards() ? 200'000 : 20'000;
  int parked = 0;
  std::size_t peak = 0;
  setting.run([&](fiber& f) {
    const std::size_t before = memory_in_use();
    const weft::event release;
    weft::with_scope(f, [&](weft::scope& s) {
      for (int i = 0; i < count; ++i) s.spawn([&](fiber& own) { ++parked, release.wait(own); });
      pause_until(f, [&] { return parked == count; });
      peak = memory_in_use() - before;
      release.set();
    });
    if (!sanitized) pause_until(f, [&] { return memory_in_use() < before + (peak / 10); });
  });
  CHECK(parked == count);
}

BEHAVIOUR("a million short tasks pass through one scope in constant memory") {
  const int count = sanitized ? 20'000 : 1'000'000;
  std::atomic<int> ran = 0;
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      const std::size_t before = memory_in_use();
      for (int spawned = 0; spawned < count;) {
        for (const int end = spawned + 10'000; spawned < end; spawned += 2) {
          s.spawn([&] { ++ran; });
          s.spawn([&](fiber&) { ++ran; });
        }
        pause_until(f, [&] { return ran == spawned; });
      }
      if (!sanitized) CHECK(memory_in_use() < before + (32 * mebibyte));
    });
  });
  CHECK(ran == count);
}

TEST_CASE("fiber_stack sets the size of a stack, and the metrics show its use") {
  const weft::runtime rt({.fiber_stack = 16 * mebibyte});
  CHECK(rt.run([](fiber&) { return recurse<100'000>(100); }) == 100);
  CHECK(rt.metrics().stack_high_water >= 10'000'000);
}

TEST_CASE("a stack overflow ends the process and names the task") {
  const std::string setting = GENERATE("WEFT_PARALLELISM=no", "WEFT_PARALLELISM=yes");
  for (const child_program* const program : {&small_frames, &huge_frames}) {
    child_process child(*program, {setting});
    CHECK(child.wait() != 0);
    CHECK_THAT(child.errors(), contains("stack overflow in task \"deep\" (stack_test.cpp:") && contains("1024 KiB"));
  }
}

TEST_CASE("any other fault is not called an overflow") {
  child_process child(other_fault);
  const int status = child.wait();
  CHECK((sanitized ? status != 0 : status == -SIGSEGV));
  CHECK_THAT(child.errors(), !contains("stack overflow in task"));
}

TEST_CASE("when stacks run out, the task that needed one crashes and the others go on") {
  if (sanitized) {
    SUCCEED("a sanitizer cannot work in a limited address space");
    return;
  }
  child_process child(out_of_stacks);
  CHECK(child.wait() == 0);
  CHECK_THAT(child.output(), contains("no stack for a pausing task"));
}
