#pragma once

namespace weft::detail {

/// Finds keys in a map in constant time while each is at or beside the one before, as when children start or stop in
/// turn. It belongs to one map, so a copy starts afresh. Call `reset` before erasing from the map.
template <class Map>
class map_finger {
 public:
  map_finger() = default;
  map_finger(const map_finger& /*other*/) noexcept {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment,cert-oop54-cpp): nothing is copied
  map_finger& operator=(const map_finger& /*other*/) noexcept { return reset(), *this; }
  ~map_finger() = default;

  void reset() noexcept { is_set_ = false; }

  /// The element with `key`, or null.
  [[nodiscard]] Map::value_type* find(Map& map, Map::key_type key) {
    if (is_set_ && at_->first < key) {
      ++at_;
    } else if (is_set_ && key < at_->first && at_ != map.begin()) {
      --at_;
    }
    if (!is_set_ || at_ == map.end() || at_->first != key) at_ = map.find(key);
    is_set_ = at_ != map.end();
    return is_set_ ? &*at_ : nullptr;
  }

 private:
  Map::iterator at_{};
  bool is_set_ = false;
};

}  // namespace weft::detail
