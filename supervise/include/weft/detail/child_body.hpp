#pragma once

// A supervised task's function and arguments: what may be stored, and how each attempt borrows it.

#include <chrono>
#include <cstddef>
#include <optional>
#include <source_location>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/detail/block_cache.hpp>
#include <weft/detail/callable.hpp>
#include <weft/detail/counted.hpp>
#include <weft/lent.hpp>
#include <weft/policy.hpp>

namespace weft::detail {

class mailbox;

class child_body : public counted, public block_allocated {
 public:
  /// Runs one attempt. `f` is null if the body is sync.
  virtual void run(fiber* f) = 0;

  const bool pausing;

 protected:
  explicit child_body(bool is_pausing) noexcept : pausing(is_pausing) {}
};

inline constexpr std::chrono::seconds default_stop_timeout{5};

/// Everything that is said about a supervised task before it starts.
struct child_plan {
  std::string name{};  ///< Empty only in a work group.
  std::source_location site{};
  ref<child_body> body{};
  mailbox* mail = nullptr;  ///< An actor's. The body keeps it alive.
  weft::restart restart = weft::restart::permanent;
  restart_policy policy{};
  timespan healthy_after = default_healthy_after;
  std::optional<timespan> ready_within{};
  std::optional<timespan> grace{};
  timespan stop_timeout = default_stop_timeout;
};

template <class Given>
concept string_literal =
    std::is_array_v<std::remove_reference_t<Given>> && std::is_same_v<std::decay_t<Given>, const char*>;

/// How an argument given as `Given&&` is stored.
template <class Given>
using stored = std::conditional_t<string_literal<Given>, std::string, std::decay_t<Given>>;

/// Whether a `lent<T>` arrives as its value or as itself.
enum class lending : bool { handle, value };

/// What the function gets of something stored. `Stored&&` is a const lvalue, or an rvalue for a task that may consume.
template <lending mode, class Stored>
decltype(auto) borrow(Stored&& kept) noexcept {
  using plain = std::remove_cvref_t<Stored>;
  if constexpr (is_a<plain, lent> && mode == lending::value) {
    return kept.get();
  } else if constexpr (!is_a<plain, vouched>) {
    return std::forward<Stored>(kept);
  } else if constexpr (reference_holder<decltype(kept.value)>) {
    return kept.value.get();
  } else {
    return (std::forward<Stored>(kept).value);
  }
}

/// Whether a body runs once, and so may consume what it stores.
enum class runs : bool { repeatedly, once };

template <runs often, class Fn, class... Args>
class stored_call {
  template <class T>
  using access = std::conditional_t<often == runs::once, T&&, const T&>;
  template <lending mode, class T>
  using borrowed = decltype(detail::borrow<mode>(std::declval<access<T>>()));

  // A function without state is copied for each call, so that even a `mutable` one will do.
  using function = std::conditional_t<is_a<Fn, vouched>, borrowed<lending::value, Fn>, Fn>;

  template <lending mode>
  static constexpr bool callable_with =
      pausing_callable<function, borrowed<mode, Args>...> || std::is_invocable_v<function, borrowed<mode, Args>...>;

 public:
  // A handle converts to its value, so the second form serves any mixture of the two.
  static constexpr lending mode = callable_with<lending::value> ? lending::value : lending::handle;
  static constexpr bool pausing = pausing_callable<function, borrowed<mode, Args>...>;

  /// Whether the call is allowed. If not, it says why, and the caller should compile nothing further.
  static consteval bool check() {
    constexpr bool stateless = !std::is_class_v<Fn> || std::is_empty_v<Fn> || is_a<Fn, vouched>;
    static_assert(stateless,
                  "weft: a supervised task's function cannot have captures or other state. Pass them as arguments "
                  "after it; weft::unchecked(lambda) lets a const-callable one through on your word.");
    static_assert(!stateless || callable_with<mode>,
                  "weft: a supervised task cannot be called with its arguments lent as const T&, with or without a "
                  "weft::fiber& first. It must not change or consume them, nor be a mutable lambda: take const T&, "
                  "keep changing state in a weft::shared<T>, or use spawn_once to consume.");
    if constexpr (!stateless || !callable_with<mode>) {
      return false;
    } else if constexpr (often == runs::once) {
      return (check_owned<Args>() && ...) && check_task<function, borrowed<mode, Args>...>();
    } else {
      return (check_lendable<Args>() && ...) && check_task<function, borrowed<mode, Args>...>();
    }
  }

  [[gnu::always_inline]] static decltype(auto) call(fiber* f, access<Fn> fn, access<Args>... args) {
    return detail::invoke_task(f, static_cast<function>(detail::borrow<mode>(static_cast<access<Fn>>(fn))),
                               detail::borrow<mode>(static_cast<access<Args>>(args))...);
  }

  class body final : public child_body {
   public:
    template <class... Given>
    explicit body(Given&&... given) : child_body(stored_call::pausing), kept_(std::forward<Given>(given)...) {}

    void run(fiber* f) override { run(f, std::index_sequence_for<Fn, Args...>()); }

   private:
    template <std::size_t... index>
    [[gnu::always_inline]] void run(fiber* f, std::index_sequence<index...> /*all*/) {
      static_cast<void>(call(f, std::move(std::get<index>(kept_))...));
    }

    std::tuple<Fn, Args...> kept_;
  };

  static consteval bool returns_void() { return std::is_void_v<task_result<function, borrowed<mode, Args>...>>; }
};

template <runs often, class Fn, class... Args>
using stored_call_for = stored_call<often, std::decay_t<Fn>, stored<Args>...>;

/// Checks `fn` and `args`, and stores each once.
template <runs often, class Fn, class... Args>
[[nodiscard]] ref<child_body> make_body(Fn&& fn, Args&&... args) {
  using call = stored_call_for<often, Fn, Args...>;
  if constexpr (call::check()) {
    return make_ref<typename call::body>(std::forward<Fn>(fn), std::forward<Args>(args)...);
  } else {
    return nullptr;
  }
}

}  // namespace weft::detail
