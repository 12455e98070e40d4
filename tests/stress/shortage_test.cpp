// Random programs while allocations, stacks or threads are refused. This program replaces the functions that give them.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <new>
#include <string_view>

#include "dice.hpp"
#include "support/test.hpp"
#include "workloads.hpp"

namespace weft::stress {
namespace {

bool is_in_a_dependency(const void* code) noexcept {
  Dl_info origin{};
  const std::string_view library = dladdr(code, &origin) != 0 ? origin.dli_fname : "";
  return library.find("libtbb") != std::string_view::npos || library.find("libboost") != std::string_view::npos;
}

/// Refuses some requests for one resource, for as long as it exists.
class shortage {
 public:
  /// One request in `rarity` is refused.
  shortage(resource scarce, int rarity) noexcept {
    rarity_ = rarity;
    scarce_ = scarce;
  }
  shortage(const shortage&) = delete;
  shortage& operator=(const shortage&) = delete;
  ~shortage() { scarce_ = resource::none; }

  [[nodiscard]] static bool refuses(resource wanted, const void* asker) noexcept {
    if (scarce_ != wanted || !dice(requests_.add()).one_in(rarity_)) return false;
    if (spares_dependencies && is_in_a_dependency(asker)) return false;
    refusals.add();
    return true;
  }

  static inline constinit counter refusals;
  /// oneTBB and Boost.Fiber end the process if they cannot set up a thread, and oneTBB never gets a refused one back.
  static inline constinit std::atomic<bool> spares_dependencies{true};

 private:
  static inline constinit std::atomic<resource> scarce_{resource::none};
  static inline constinit std::atomic<int> rarity_{1};
  static inline constinit counter requests_;
};

/// With few fiber threads, most random programs would ask for none.
void ask_for_a_thread(fiber& f, findings& found) {
  try {
    blocking(f, [] {});
  } catch (...) {
    found.account_for(std::current_exception());
  }
}

/// Runs random programs in a shortage, and after each one shows that its runtime still works.
void check_shortage(const std::vector<workload>& programs, resource scarce, int rarity, runtime_options setting) {
  const std::int64_t refused_before = shortage::refusals.get();
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    const workload program = programs[seed % programs.size()];
    findings found;
    setting.on_report = found.sink();
    const runtime rt(setting);
    const runner run_short = [&](const root& body) {
      const shortage refusing(scarce, rarity);
      rt.run([&](fiber& f) {
        if (scarce == resource::threads) ask_for_a_thread(f, found);
        body(f);
      });
    };
    found.scarce = scarce;
    program(run_short, found, seed);
    found.scarce = resource::none;
    program([&](const root& body) { rt.run(body); }, found, seed);
    INFO("seed " << seed << ": " << found.violation());
    REQUIRE(found.violation().empty());
  }
  CHECK(shortage::refusals.get() > refused_before);
}

BEHAVIOUR("refused allocations throw bad_alloc, end every task and leave the runtime usable") {
  check_shortage({run_random_program}, resource::memory, GENERATE(5, 40), options);
}

BEHAVIOUR("refused stacks crash only with a clear error, and leave the runtime usable") {
  check_shortage({run_random_program, run_supervision_tree}, resource::stacks, 2, options);
}

BEHAVIOUR("refused threads cause only clear errors, and leave the runtime usable") {
  check_shortage({run_random_program, run_supervision_tree}, resource::threads, 2, options);
}

BEHAVIOUR("a failure that is thrown is not reported too, even if it is listed after one that found no memory") {
  const auto error = [](const char* text) { return std::make_exception_ptr(std::runtime_error(text)); };
  const std::exception_ptr lost = error("lost");
  const crashed stand_in = (shortage(resource::memory, 1), crashed(lost, "", {}));
  REQUIRE(stand_in.cause_as<std::bad_alloc>() != nullptr);
  const crashed first = crashed(error("first"), "", {}).with_others({stand_in, crashed(error("listed"), "", {})});
  run([&](fiber& f) {
    const auto thrown = test::thrown_by<crashed>([&] { all(f, [&] { throw crashed(first); }); });
    CHECK(thrown.others().at(1).message() == "listed");
  });
  // Stand-ins cannot be told apart, so each is reported in case it is a further failure.
  for (const report& each : reports.take()) CHECK(each.message == stand_in.message());
}

const test::child_program after_a_lost_worker("computes after oneTBB lost a worker", [] {
  const auto compute_answer = [] { return runtime({.threads = 1}).run([] { return 21; }); };
  shortage::spares_dependencies = false;
  const int first = (shortage(resource::threads, 1), compute_answer());
  return first + compute_answer();
});

TEST_CASE("once oneTBB was refused a thread, a later runtime does not wait for it") {
  test::child_process child(after_a_lost_worker);
  CHECK(child.wait() == 42);
  CHECK_THAT(child.errors(), test::contains("cannot start a thread") && test::contains("an earlier pthread_create"));
}

template <class Function>
Function* replaced(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace
}  // namespace weft::stress

using weft::stress::resource;
using weft::stress::shortage;

// NOLINTBEGIN(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)
[[gnu::noinline]] void* operator new(std::size_t size) {
  void* const block = shortage::refuses(resource::memory, __builtin_return_address(0)) ? nullptr : std::malloc(size);
  return block != nullptr ? block : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }

extern "C" void* mmap(void* address, std::size_t size, int protection, int flags, int file, off_t offset) noexcept {
  if ((flags & MAP_STACK) != 0 && shortage::refuses(resource::stacks, nullptr)) return errno = ENOMEM, MAP_FAILED;
  return weft::stress::replaced<decltype(mmap)>("mmap")(address, size, protection, flags, file, offset);
}

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*entry)(void*),
                              void* argument) noexcept {
  if (shortage::refuses(resource::threads, reinterpret_cast<void*>(entry))) return EAGAIN;
  return weft::stress::replaced<decltype(pthread_create)>("pthread_create")(thread, attributes, entry, argument);
}
// NOLINTEND(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)
