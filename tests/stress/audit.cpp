#include "audit.hpp"

#include <algorithm>
#include <new>
#include <span>

#include <weft/crashed.hpp>

namespace weft::stress {

void findings::add_violation(std::string_view text) noexcept {
  const std::lock_guard hold(lock_);
  if (violation_.front() == '\0') text.copy(violation_.data(), violation_.size() - 1);
}

std::string findings::violation() const {
  const std::lock_guard hold(lock_);
  return violation_.data();
}

std::function<void(const report&)> findings::sink() {
  return [this](const report& made) {
    if (made.kind == report_kind::restart) restarts.add();
    if (made.cause != nullptr) account_for(made.cause);
  };
}

void findings::account_for(const std::exception_ptr& thrown) noexcept {
  try {
    std::rethrow_exception(thrown);
  } catch (const planted& failure) {
    failure.books->failures.settle(failure.number);
  } catch (const crashed& crash) {
    account_for(crash.cause());
    for (const crashed& other : crash.others()) account_for(other.cause());
  } catch (const std::bad_alloc& error) {
    if (!memory_is_short) add_violation(error.what());
  } catch (const std::exception& error) {
    add_violation(error.what());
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

void audit::crash() { throw planted(*this, failures.issue()); }

void audit::close() const {
  constexpr int many = 255;
  require(!captures.any_settled(0, 0), "a task's captures were never destroyed");
  require(!captures.any_settled(2, many), "a task's captures were destroyed twice");
  require(!items.any_settled(0, 0), "an item was lost");
  require(!items.any_settled(2, many), "an item was doubled");
  require(found.memory_is_short || !failures.any_settled(0, 0), "a failure was neither thrown nor reported");
  require(!failures.any_settled(2, many), "a failure was delivered twice");
  found.programs.add();
  found.tasks.add(captures.issued());
  found.crashes.add(failures.issued());
  found.items.add(items.issued());
}

}  // namespace weft::stress
