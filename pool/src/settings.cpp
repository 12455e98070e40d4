#include "settings.hpp"

#include <charconv>
#include <cstdlib>

#include <boost/algorithm/string/trim.hpp>

#include <weft/errors.hpp>

namespace weft::detail {

std::string setting(const char* name) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): weft never changes the environment
  return boost::algorithm::trim_copy(std::string(text != nullptr ? text : ""));
}

std::optional<std::uint64_t> numeric_setting(const char* name, std::uint64_t least, std::uint64_t most) {
  const std::string text = setting(name);
  if (text.empty()) return std::nullopt;
  std::uint64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) {
    refuse(name, "it is \"" + printable(text) + "\", but must be a whole number from " + std::to_string(least) +
                     " to " + std::to_string(most) + ".");
  }
  return value;
}

}  // namespace weft::detail
