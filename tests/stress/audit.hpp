#pragma once

// The books of one random program. Every counter is relaxed, so that it orders nothing that weft should have.

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include <weft/report.hpp>

namespace weft::stress {

class counter {
 public:
  std::int64_t add(std::int64_t amount = 1) noexcept { return value_.fetch_add(amount, std::memory_order_relaxed); }
  [[nodiscard]] std::int64_t get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_{0};
};

enum class resource : std::uint8_t { none, memory, stacks, threads };

/// What many programs did, and the first promise that one of them saw broken.
class findings {
 public:
  void add_violation(std::string_view text) noexcept;
  /// Empty if there was none. No program may be running.
  [[nodiscard]] std::string violation() const;

  /// The `on_report` of the runtime that runs the programs.
  [[nodiscard]] std::function<void(const report&)> sink();
  /// Settles every booked failure that `thrown` stands for. An error that no program should meet is a violation.
  void account_for(const std::exception_ptr& thrown) noexcept;

  /// What is being refused. Its error may then be met anywhere, and `std::bad_alloc` may replace any failure.
  std::atomic<resource> scarce{resource::none};
  counter programs, tasks, crashes, restarts, items, bytes;
  counter dropped;  ///< Errands that were accepted and never answered for.

 private:
  counter reported_dropped_;
  mutable std::mutex lock_;
  std::array<char, 1024> violation_{};  // so that noting one needs no memory
};

/// Numbers things as they begin, each of which must be settled exactly once.
class tally {
 public:
  [[nodiscard]] std::size_t issue() noexcept { return static_cast<std::size_t>(issued_.add()); }
  void settle(std::size_t number) { settled_.at(number).fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] std::int64_t issued() const noexcept { return issued_.get(); }
  [[nodiscard]] bool any_settled(int least, int most) const;

 private:
  counter issued_;
  std::array<std::atomic<std::uint8_t>, 1 << 14> settled_{};
};

class audit {
 public:
  explicit audit(findings& shared) noexcept : found(shared) {}

  void require(bool kept, std::string_view violation) const noexcept {
    if (!kept) found.add_violation(violation);
  }
  /// Throws a `planted` failure.
  [[noreturn]] void crash();
  /// Checks the books, once the program has ended.
  void close() const;

  findings& found;
  tally captures, failures, items;
};

/// The base of the exceptions that must be delivered exactly once.
struct booked_failure {
  explicit booked_failure(audit& owner) noexcept : books(&owner), number(owner.failures.issue()) {}

  audit* books;
  std::size_t number;
};

/// A failure that a program throws on purpose.
struct planted : std::exception, booked_failure {
  using booked_failure::booked_failure;
  [[nodiscard]] const char* what() const noexcept override { return "planted"; }
};

/// What a task captures. It is counted in `alive`, which belongs to the task's owner, until it is destroyed.
class capture {
 public:
  capture(audit& books, counter& alive) noexcept : books_(&books), alive_(&alive), number_(books.captures.issue()) {
    alive.add();
  }
  capture(capture&& other) noexcept
      : books_(other.books_), alive_(std::exchange(other.alive_, nullptr)), number_(other.number_) {}
  capture& operator=(capture&&) = delete;
  ~capture() {
    if (alive_ == nullptr) return;
    books_->captures.settle(number_);
    alive_->add(-1);
  }

 private:
  audit* books_;
  counter* alive_;
  std::size_t number_;
};

/// What travels through channels. Whoever is left holding it must `consume` it.
class item {
 public:
  explicit item(audit& books) noexcept : books_(&books), number_(books.items.issue()) {}
  item(item&& other) noexcept : books_(std::exchange(other.books_, nullptr)), number_(other.number_) {}
  item& operator=(item&&) = delete;
  ~item() = default;

  [[nodiscard]] bool was_moved_from() const noexcept { return books_ == nullptr; }
  void consume() const {
    if (!was_moved_from()) books_->items.settle(number_);
  }

 private:
  audit* books_;
  std::size_t number_;
};

}  // namespace weft::stress
