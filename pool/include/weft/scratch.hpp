#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/detail/call.hpp>

namespace weft {
namespace detail {

/// Objects that nobody holds, on a shelf for each thread so that threads share no cache line.
class spare_objects {
 public:
  struct spare {
    virtual ~spare() = default;
    spare* next = nullptr;
  };

  spare_objects();
  spare_objects(const spare_objects&) = delete;
  spare_objects& operator=(const spare_objects&) = delete;
  ~spare_objects();

  /// The last object that this thread put back, else any other, else null.
  [[nodiscard]] spare* take() noexcept;
  void put_back(spare* object) noexcept;
  void for_each(function_ref<void(spare&)> visit);

 private:
  struct shelf;
  std::vector<shelf> shelves_;
};

}  // namespace detail

/// A stock of reusable objects, such as buffers, for parallel bodies. Unlike a `thread_local`, an object stays
/// exclusive while its holder forks or pauses. Objects are made as needed, keep their contents between holders, and
/// are destroyed with the stock, which must outlive every lease.
///
///     weft::scratch<std::string> lines;
///     weft::parallel_for(0, n, [&](int i) { auto line = lines.take(); line->clear(); render(i, *line); });
template <class T>
class scratch {
  struct box final : detail::spare_objects::spare {
    explicit box(const std::function<T()>& make) : value(make()) {}
    T value;
  };

  struct returner {
    detail::spare_objects* stock;
    void operator()(box* object) const noexcept { stock->put_back(object); }
  };

 public:
  /// Exclusive use of one object, until it is destroyed. It can be moved, to another thread too.
  class [[nodiscard]] lease {
   public:
    /// The object.
    [[nodiscard]] T& operator*() const noexcept { return held_->value; }
    [[nodiscard]] T* operator->() const noexcept { return get(); }
    [[nodiscard]] T* get() const noexcept { return std::addressof(held_->value); }

   private:
    friend scratch;
    lease(box* object, detail::spare_objects& stock) noexcept : held_(object, {&stock}) {}

    std::unique_ptr<box, returner> held_;
  };

  /// A stock of value-initialised objects.
  scratch() : make_([] { return T(); }) {}

  /// A stock of what `make` returns. It may be called on several threads at once.
  template <class Make>
    requires std::is_invocable_r_v<T, Make&>
  explicit scratch(Make make) : make_(std::move(make)) {}

  /// Lends an object that nobody holds, making one if there is none. May be called anywhere, and never waits.
  /// Throws what making an object throws.
  lease take() const {
    auto* const spare = static_cast<box*>(spares_.take());
    return {spare != nullptr ? spare : new box(make_), spares_};
  }

  /// Calls `visit(object)` on each object that nobody holds, to gather partial results after a loop.
  /// Nothing else may use the stock meanwhile.
  template <std::invocable<T&> Visit>
  void for_each(Visit&& visit) {
    spares_.for_each([&](detail::spare_objects::spare& each) { visit(static_cast<box&>(each).value); });
  }

 private:
  std::function<T()> make_;
  mutable detail::spare_objects spares_;
};

template <std::invocable Make>
scratch(Make) -> scratch<std::invoke_result_t<Make&>>;

}  // namespace weft
