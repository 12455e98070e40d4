#include "trace.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <system_error>
#include <utility>

#include <boost/nowide/utf/convert.hpp>

#include <weft/detail/context.hpp>

#include "settings.hpp"
#include "trace_file.hpp"

namespace weft::detail {
namespace {

/// Longer names and messages are cut, so that an event has a bounded size.
constexpr std::size_t longest_text = 512;

struct trace {
  trace_file* file;
  pid_t process;
  std::int64_t began;
};
constinit atomic<const trace*> the_trace{nullptr};

/// A JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string quoted(std::string_view text) {
  text = text.substr(0, longest_text);
  std::string json = "\"";
  for (const char16_t unit : boost::nowide::utf::convert_string<char16_t>(text.data(), text.data() + text.size())) {
    if (unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\') {
      json += static_cast<char>(unit);
    } else {
      std::array<char, 7> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", unit);
      json += escape.data();
    }
  }
  return json += '"';
}

struct event {
  char phase;
  std::string_view category;
  std::string_view name;
  std::string_view detail_name;
  std::string_view detail;

  [[nodiscard]] std::string json(pid_t process, pid_t thread, std::int64_t nanoseconds) const {
    std::array<char, 128> head{};
    std::snprintf(head.data(), head.size(), R"({"ph":"%c","pid":%d,"tid":%d,"ts":%lld.%03lld)", phase, process, thread,
                  static_cast<long long>(nanoseconds / 1000), static_cast<long long>(nanoseconds % 1000));
    std::string text = head.data();
    if (!category.empty()) (text += R"(,"cat":)") += quoted(category);
    if (phase != 'E') (text += R"(,"name":)") += quoted(name);
    if (!detail_name.empty()) text += R"(,"args":{)" + quoted(detail_name) + ':' + quoted(detail) + '}';
    return text += '}';
  }
};

void emit(const event& happened) {
  const trace& open = *the_trace.load(acquire);
  thread_local constinit pid_t thread = 0;
  if (thread == 0) {
    thread = gettid();
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    emit({'M', {}, "thread_name", "name", name.data()});
  }
  open.file->add(thread, ",\n" + happened.json(open.process, thread, steady_nanoseconds() - open.began));
}

/// Tracing must not change the program: it leaves `errno` alone, and drops an event that it has no memory for.
void unnoticed(function_ref<void()> record) noexcept {
  const scoped_value<int> keep_errno(errno, 0);
  try {
    record();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

bool open_trace(const std::string& path) {
  if (path.empty()) return false;
  try {
    const event first{'M', {}, "process_name", "name", program_invocation_short_name};
    auto* const file = new trace_file(path, first.json(getpid(), getpid(), 0));
    the_trace.store(new trace{file, getpid(), steady_nanoseconds()}, release);
  } catch (const std::system_error& error) {
    refuse("WEFT_TRACE", "cannot write \"" + printable(path) + "\": " + error.code().message() +
                             ". Name a regular file in a folder that you may write to.");
  }
  // The file and its locks are the parent's.
  pthread_atfork(nullptr, nullptr, [] { trace_is_open.store(false); });
  trace_is_open.store(true);
  return true;
}

// The library's destructors run after those of the program's static objects, which may still run tasks.
[[gnu::destructor]] void flush_at_exit() { flush_trace(); }

}  // namespace

constinit atomic<bool> trace_is_open{false};

void start_tracing() { [[maybe_unused]] static const bool opened = open_trace(setting("WEFT_TRACE")); }

void flush_trace() noexcept {
  if (trace_is_open.load(acquire)) the_trace.load(acquire)->file->flush();
}

void trace_begin(std::string_view category, const task_info& task) noexcept {
  unnoticed([&] { emit({'B', category, task.display_name(), "site", describe(task.site)}); });
}

void trace_end(std::string_view ending) noexcept {
  unnoticed([&] { emit({'E', {}, {}, "then", ending}); });
}

void trace_pause(const char* what) noexcept {
  unnoticed([&] { emit({'i', "pause", what != nullptr ? what : "yield", {}, {}}); });
  trace_end("paused");
}

void trace_report(const report& item) noexcept {
  unnoticed([&] { emit({'i', to_string(item.kind), item.task, "message", item.message}); });
}

}  // namespace weft::detail
