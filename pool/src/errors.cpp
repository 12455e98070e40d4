#include <weft/errors.hpp>

#include <array>
#include <cstdio>
#include <typeinfo>

#include <boost/core/demangle.hpp>

#include <weft/detail/context.hpp>
#include <weft/units.hpp>

namespace weft {

std::size_t quantity::at_least(std::size_t minimum, const char* what) const {
  if (std::cmp_less(value_, minimum))
    detail::refuse(what, "it is " + std::to_string(value_) + ", but must be at least " + std::to_string(minimum) + ".");
  return static_cast<std::size_t>(value_);
}

std::chrono::nanoseconds timespan::not_negative(const char* what) const {
  if (value_ < nanoseconds::zero())
    detail::refuse(what, "it is " + std::to_string(value_.count()) + " ns, but must not be negative.");
  return value_;
}

namespace detail {

// This is C++26's exception_ptr_cast. In libstdc++ an exception_ptr is the address of the thrown object.
const void* exception_object(const std::exception_ptr& failure, const std::type_info& wanted) noexcept {
  static_assert(sizeof failure == sizeof(void*));
  if (failure == nullptr) return nullptr;
  void* const thrown = *reinterpret_cast<void* const*>(&failure);
  if (wanted == *failure.__cxa_exception_type()) return thrown;
  void* base = thrown;
  return !wanted.__is_pointer_p() && wanted.__do_catch(failure.__cxa_exception_type(), &base, 1) ? base : nullptr;
}

void refuse(std::string_view operation, std::string_view problem, std::source_location site) {
  std::string message = "weft: " + std::string(operation);
  if (const region* const here = this_thread.current) message += " in task \"" + here->task->display_name() + "\"";
  if (site.line() != 0) message += " (" + describe(site) + ")";
  throw usage_error(message + ": " + std::string(problem));
}

std::string describe(const std::exception_ptr& failure) {
  if (failure == nullptr) return "an exception from another language";
  if (const auto* const error = exception_cast<std::exception>(failure)) return error->what();
  if (const auto* const text = exception_cast<std::string>(failure)) return *text;
  if (const auto* const text = exception_cast<const char*>(failure); text != nullptr && *text != nullptr) return *text;
  if (exception_cast<killed>(failure) != nullptr) return "a supervisor was killed";
  if (is_cancellation(failure)) return "weft::cancelled escaped";
  return "an exception of type " + boost::core::demangle(failure.__cxa_exception_type()->name());
}

std::string describe(std::source_location site) {
  if (site.line() == 0) return {};
  const std::string_view path = site.file_name();
  return std::string(path.substr(path.rfind('/') + 1)) + ':' + std::to_string(site.line());
}

std::string printable(std::string_view text) {
  // In UTF-8 the second set of control characters is C2 80 to C2 9F.
  const auto starts_c1_control = [&](std::size_t at) {
    return text[at] == '\xc2' && at + 1 < text.size() && (static_cast<unsigned char>(text[at + 1]) & 0xe0U) == 0x80;
  };
  std::string result;
  result.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '\n') {
      result += "\\n";
    } else if (byte < 0x20 || byte == 0x7f || starts_c1_control(at) || (at > 0 && starts_c1_control(at - 1))) {
      std::array<char, 5> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x", byte);
      result += escape.data();
    } else {
      result += text[at];
    }
  }
  return result;
}

}  // namespace detail
}  // namespace weft
