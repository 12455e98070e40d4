#pragma once

#include <source_location>
#include <utility>

namespace weft::detail {

/// The caller's line, in a type that no argument of the caller's is mistaken for.
struct call_site {
  call_site(std::source_location at) noexcept : site(at) {}
  std::source_location site;
};

}  // namespace weft::detail

#define WEFT_DETAIL_PARENS(...) __VA_ARGS__
#define WEFT_DETAIL_OVERLOAD(name, qualifier, target, types, parameters, arguments)                          \
  template <WEFT_DETAIL_PARENS types>                                                                        \
  auto name(WEFT_DETAIL_PARENS parameters, ::weft::detail::call_site at = ::std::source_location::current()) \
      qualifier {                                                                                            \
    return target(at.site, WEFT_DETAIL_PARENS arguments);                                                    \
  }
#define WEFT_DETAIL_PASS(x) static_cast<decltype(x)>(x)

// clang-format off
/// Declares `name(args...)`, which returns `target(site, args...)`. A defaulted parameter cannot follow a pack, so
/// there is an overload for each count up to eight; with more arguments the site is empty.
#define WEFT_DETAIL_WITH_CALL_SITE(name, qualifier, target)                                                         \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (class A), (A&& a), (WEFT_DETAIL_PASS(a)))                          \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (class A, class B), (A&& a, B&& b),                                 \
                       (WEFT_DETAIL_PASS(a), WEFT_DETAIL_PASS(b)))                                                  \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (class A, class B, class C), (A&& a, B&& b, C&& c),                 \
                       (WEFT_DETAIL_PASS(a), WEFT_DETAIL_PASS(b), WEFT_DETAIL_PASS(c)))                             \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (WEFT_DETAIL_TYPES_4), (WEFT_DETAIL_PARAMETERS_4),                  \
                       (WEFT_DETAIL_PASS_4))                                                                        \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (WEFT_DETAIL_TYPES_4, class E), (WEFT_DETAIL_PARAMETERS_4, E&& e),  \
                       (WEFT_DETAIL_PASS_4, WEFT_DETAIL_PASS(e)))                                                   \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (WEFT_DETAIL_TYPES_4, class E, class F),                            \
                       (WEFT_DETAIL_PARAMETERS_4, E&& e, F&& f),                                                    \
                       (WEFT_DETAIL_PASS_4, WEFT_DETAIL_PASS(e), WEFT_DETAIL_PASS(f)))                              \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (WEFT_DETAIL_TYPES_4, class E, class F, class G),                   \
                       (WEFT_DETAIL_PARAMETERS_4, E&& e, F&& f, G&& g),                                             \
                       (WEFT_DETAIL_PASS_4, WEFT_DETAIL_PASS(e), WEFT_DETAIL_PASS(f), WEFT_DETAIL_PASS(g)))         \
  WEFT_DETAIL_OVERLOAD(name, qualifier, target, (WEFT_DETAIL_TYPES_4, class E, class F, class G, class H),          \
                       (WEFT_DETAIL_PARAMETERS_4, E&& e, F&& f, G&& g, H&& h),                                      \
                       (WEFT_DETAIL_PASS_4, WEFT_DETAIL_PASS(e), WEFT_DETAIL_PASS(f), WEFT_DETAIL_PASS(g),          \
                        WEFT_DETAIL_PASS(h)))                                                                       \
  template <class... Many>                                                                                          \
    requires(sizeof...(Many) > 8)                                                                                   \
  auto name(Many&&... many) qualifier {                                                                             \
    return target(::std::source_location(), WEFT_DETAIL_PASS(many)...);                                             \
  }
#define WEFT_DETAIL_TYPES_4 class A, class B, class C, class D
#define WEFT_DETAIL_PARAMETERS_4 A&& a, B&& b, C&& c, D&& d
#define WEFT_DETAIL_PASS_4 WEFT_DETAIL_PASS(a), WEFT_DETAIL_PASS(b), WEFT_DETAIL_PASS(c), WEFT_DETAIL_PASS(d)
// clang-format on
