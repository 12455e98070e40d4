#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/detail/counted.hpp>

namespace weft {
namespace detail {

template <class T, template <class> class Template>
inline constexpr bool is_a = false;
template <class T, template <class> class Template>
inline constexpr bool is_a<Template<T>, Template> = true;

template <class T>
concept data_pointer = std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>;

template <class T>
concept reference_holder = !std::is_same_v<std::unwrap_reference_t<T>, T>;

template <class T>
concept view = std::ranges::enable_view<T> || std::ranges::enable_borrowed_range<T> || is_a<T, std::initializer_list>;

template <class T>
concept owner_of_changeable = requires(T pointer) { pointer.reset(); } && !std::is_const_v<typename T::element_type>;

struct with_call_operator {
  void operator()() const;
};

/// Its call operator is ambiguous exactly if `T` has one, be that a template.
template <class T>
struct call_probe : T, with_call_operator {};

/// Only a closure is a non-empty callable that is neither an aggregate nor assignable, short of a deliberate imitation.
template <class T>
concept capturing_lambda =
    std::is_class_v<T> && !std::is_final_v<T> && !std::is_polymorphic_v<T> && !std::is_empty_v<T> &&
    !std::is_aggregate_v<T> && !std::is_move_assignable_v<T> && !requires { &call_probe<T>::operator(); };

/// Refuses a `T` that points at something which might die before the task does.
template <class T>
consteval bool check_owned() {
  static_assert(!data_pointer<T>,
                "weft: a supervised task cannot take a pointer. Pass the value itself, weft::lend(value) to share it, "
                "or weft::shared<T> to change it; weft::unchecked(pointer) lets it through on your word.");
  static_assert(!reference_holder<T>,
                "weft: a supervised task cannot take std::ref or std::cref. Pass weft::lend(value) to share it, or "
                "weft::shared<T> to change it; weft::unchecked(std::ref(x)) lets it through on your word.");
  static_assert(!view<T>,
                "weft: a supervised task cannot take a view. Pass what owns the elements, such as a std::string or a "
                "std::vector; weft::unchecked(view) lets it through on your word.");
  static_assert(!capturing_lambda<T>,
                "weft: a supervised task cannot take a lambda with captures. Pass what it captures as arguments; "
                "weft::unchecked(lambda) lets it through on your word.");
  return true;
}

/// Refuses, as well, a `T` through which one attempt could leave changes for the next.
template <class T>
consteval bool check_lendable() {
  static_assert(!owner_of_changeable<T>,
                "weft: a task that may restart cannot take a smart pointer to non-const. Use a pointer to const, or "
                "weft::shared<T> to change the value; weft::unchecked(pointer) lets it through on your word.");
  return check_owned<T>();
}

}  // namespace detail

/// A counted handle to an immutable value. Given to a child, it arrives as `const T&`; a parameter of type
/// `lent<T>` gets the handle instead, to lend on. The value is never copied, and dies with its last borrower.
/// May be used from anywhere.
template <class T>
class lent {
 public:
  /// Builds the value in place from `args`.
  template <class... Args>
  explicit lent(std::in_place_t /*tag*/, Args&&... args) : box_(new box(std::in_place, std::forward<Args>(args)...)) {
    static_assert(detail::check_lendable<T>());
  }

  [[nodiscard]] const T& get() const noexcept { return box_->value; }
  const T& operator*() const noexcept { return get(); }
  const T* operator->() const noexcept { return std::addressof(get()); }
  operator const T&() const noexcept { return get(); }

  /// How many handles there are, those stored for children included.
  [[nodiscard]] std::size_t use_count() const noexcept { return box_->use_count(); }

 private:
  struct box final : detail::counted {
    template <class... Args>
    explicit box(std::in_place_t /*tag*/, Args&&... args) : value(std::forward<Args>(args)...) {}
    const T value;
  };

  detail::ref<const box> box_;
};

/// Moves or copies `value` into a new `lent`.
template <class T>
[[nodiscard]] lent<std::decay_t<T>> lend(T&& value) {
  return lent<std::decay_t<T>>(std::in_place, std::forward<T>(value));
}

/// An argument or a function that is exempt from the checks on what a supervised task may keep. See `unchecked`.
template <class T>
struct vouched {
  T value;
};

/// Lets one refused argument, or a lambda with captures, through on your word: that what it points at outlives the
/// task, is safe to use from another thread, and is fit for a new attempt after a crash.
template <class T>
[[nodiscard]] vouched<std::decay_t<T>> unchecked(T&& value) {
  return {std::forward<T>(value)};
}

}  // namespace weft
