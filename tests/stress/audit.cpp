#include "audit.hpp"

#include <algorithm>
#include <charconv>
#include <span>

#include <weft/failure.hpp>

namespace weft::stress {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_supervisors_verdict(std::string_view text) {
  return text.starts_with("it returned") || text == "it was not ready in time";
}

bool tells_of(resource scarce, std::string_view text) {
  if (scarce == resource::threads) return contains(text, "weft: cannot create the thread");
  if (scarce == resource::stacks && contains(text, "weft: no stack for a pausing task")) return true;
  // A thread's stack of forks is mapped like the others, but counts as memory.
  return scarce != resource::none && text == "std::bad_alloc";
}

/// How many errands a report of dropped work stands for. One that was to be restarted has been answered for.
int errands_in(std::string_view text) {
  int count = contains(text, "restarted") ? 0 : 1;
  if (const std::size_t digits = text.find_first_of("123456789"); digits != std::string_view::npos)
    std::from_chars(&text[digits], text.data() + text.size(), count);
  return count;
}

}  // namespace

void findings::add_violation(std::string_view text) noexcept {
  const std::lock_guard hold(lock_);
  if (violation_.front() == '\0') text.copy(violation_.data(), violation_.size() - 1);
}

std::string findings::violation() const {
  const std::lock_guard hold(lock_);
  if (violation_.front() != '\0' || dropped.get() == reported_dropped_.get()) return violation_.data();
  return std::to_string(dropped.get()) + " errands were dropped, but " + std::to_string(reported_dropped_.get()) +
         " were reported";
}

std::function<void(const report&)> findings::sink() {
  return [this](const report& made) {
    if (made.kind == report_kind::restart) restarts.add();
    if (made.kind == report_kind::dropped && scarce == resource::none) reported_dropped_.add(errands_in(made.message));
    if (made.cause != nullptr) account_for(made.cause);
  };
}

void findings::account_for(const std::exception_ptr& thrown) noexcept {
  try {
    std::rethrow_exception(thrown);
  } catch (const booked_failure& failure) {
    failure.books->failures.settle(failure.number);
  } catch (const crashed& crash) {
    account_for(crash.cause());
    for (const crashed& other : crash.others()) account_for(other.cause());
  } catch (const escalated&) {  // NOLINT(bugprone-empty-catch): its last failure was reported as a give-up
  } catch (const std::exception& error) {
    const std::string_view text = error.what();
    if (!is_supervisors_verdict(text) && !tells_of(scarce, text)) add_violation(text);
  } catch (...) {
    add_violation("a cancellation escaped as if it were a failure");
  }
}

bool tally::any_settled(int least, int most) const {
  return std::ranges::any_of(std::span(settled_).first(static_cast<std::size_t>(issued())), [&](const auto& times) {
    const int count = times.load(std::memory_order_relaxed);
    return count >= least && count <= most;
  });
}

void audit::crash() { throw planted(*this); }

void audit::close() const {
  constexpr int many = 255;
  require(!captures.any_settled(0, 0), "a task's captures were never destroyed");
  require(!captures.any_settled(2, many), "a task's captures were destroyed twice");
  require(!items.any_settled(0, 0), "an item was lost");
  require(!items.any_settled(2, many), "an item was doubled");
  // Without memory `std::bad_alloc` may take a failure's place.
  require(found.scarce == resource::memory || !failures.any_settled(0, 0), "a failure was neither thrown nor reported");
  require(!failures.any_settled(2, many), "a failure was delivered twice");
  found.programs.add();
  found.tasks.add(captures.issued());
  found.crashes.add(failures.issued());
  found.items.add(items.issued());
}

}  // namespace weft::stress
