#pragma once

#include <cstdint>
#include <utility>

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// The base of state that handles share. Unlike `std::shared_ptr`'s, its count is visible to ThreadSanitizer when
/// the library is the one that lets go.
class counted {
 public:
  counted(const counted&) = delete;
  counted& operator=(const counted&) = delete;

  [[nodiscard]] std::uint32_t use_count() const noexcept { return references_.load(acquire); }

  friend void intrusive_ptr_add_ref(const counted* self) noexcept { self->references_.fetch_add(1, relaxed); }
  friend void intrusive_ptr_release(const counted* self) noexcept {
    // The only holder needs no read-modify-write, since nobody else can make a new reference.
    if (self->use_count() == 1 || self->references_.count_down()) delete self;
  }

 protected:
  explicit counted(std::uint32_t references = 0) noexcept : references_(references) {}
  virtual ~counted() = default;

 private:
  mutable atomic<std::uint32_t> references_;
};

template <class T>
using ref = boost::intrusive_ptr<T>;

template <class T, class... Args>
[[nodiscard]] ref<T> make_ref(Args&&... args) {
  return ref<T>(new T(std::forward<Args>(args)...));
}

}  // namespace weft::detail
