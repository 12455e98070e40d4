#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/event.hpp>
#include <weft/scope.hpp>

namespace weft {

/// A stage of a `pipeline` that takes one item at a time, in the source's order. Made by `in_order`.
template <class Stage>
struct ordered_stage {
  Stage stage;
};

/// Makes a stage of a `pipeline` serial, so that it may keep state without a lock.
template <class Stage>
[[nodiscard]] ordered_stage<Stage> in_order(Stage stage) {
  return {std::move(stage)};
}

namespace detail {

template <class Stage>
Stage& callable_of(Stage& stage) noexcept {
  return stage;  // NOLINT(bugprone-return-const-ref-from-parameter): it is given only the caller's own stages
}
template <class Stage>
Stage& callable_of(ordered_stage<Stage>& ordered) noexcept {
  return ordered.stage;
}
template <class Stage>
const Stage& callable_of(const ordered_stage<Stage>& ordered) noexcept {
  return ordered.stage;
}

/// Takes items through the stages, the last of which is the sink. Each item has a pausing task of its own.
template <class... Stages>
class conveyor {
 public:
  /// Which stages an item has passed. Its successor waits for these.
  struct progress final : counted, block_allocated {
    std::array<event, sizeof...(Stages)> passed;
  };

  conveyor(std::source_location site, Stages&... stages) noexcept : site_(site), stages_(stages...) {}

  template <std::size_t at = 0, class Item>
  void carry(fiber& f, Item item, const progress* previous, const progress& own) const {
    if constexpr (runs_freely<at, Item>()) {
      // Neighbouring sync stages share one trip to the pool.
      auto [next, result] = weft::compute(f, [&] { return run_free_stages<at>(std::move(item)); }, site_);
      carry<decltype(next)::value>(f, std::move(result), previous, own);
    } else {
      if (is_ordered<at> && previous != nullptr) previous->passed[at].wait(f, site_);
      if constexpr (at == sink) {
        invoke_within(f, site_, callable<at>(), std::move(item));
        own.passed[at].set();
      } else {
        auto result = invoke_within(f, site_, callable<at>(), std::move(item));
        if constexpr (is_ordered<at>) own.passed[at].set();
        carry<at + 1>(f, std::move(result), previous, own);
      }
    }
  }

 private:
  static constexpr std::size_t sink = sizeof...(Stages) - 1;

  template <std::size_t at>
  using stage_type = std::tuple_element_t<at, std::tuple<Stages&...>>;
  template <std::size_t at>
  using callable_type = decltype(callable_of(std::declval<stage_type<at>>()));
  template <std::size_t at>
  static constexpr bool is_ordered = at == sink || !std::same_as<stage_type<at>, callable_type<at>>;

  template <std::size_t at>
  [[nodiscard]] auto& callable() const noexcept {
    return callable_of(std::get<at>(stages_));
  }

  template <std::size_t at, class Item>
  static consteval bool runs_freely() {
    if constexpr (at != sink && check_task<callable_type<at>, Item>()) {
      static_assert(!std::is_void_v<task_result<callable_type<at>, Item>>,
                    "weft: every stage of a pipeline but the last must return the item for the next.");
    }
    return !is_ordered<at> && !pausing_callable<callable_type<at>, Item>;
  }

  /// Returns the index of the first stage that it did not run, and the item for it.
  template <std::size_t at, class Item>
  auto run_free_stages(Item item) const {
    if constexpr (runs_freely<at, Item>()) {
      check_cancel();
      return run_free_stages<at + 1>(std::invoke(callable<at>(), std::move(item)));
    } else {
      return std::pair(std::integral_constant<std::size_t, at>(), std::move(item));
    }
  }

  std::source_location site_;
  std::tuple<Stages&...> stages_;
};

}  // namespace detail

/// Calls `source` until it returns nullopt, and passes each item through `stages`, the last of which is the sink.
/// At most `in_flight` items exist at once. Each callable may be sync or pausing. The source, the sink and `in_order`
/// stages take one item at a time in the source's order; other stages are called for several items at once.
///
/// The first exception cancels the rest and, once all has ended, passes unchanged; later ones are reported.
/// It is a cancellation point.
template <class Source, class... Stages>
  requires(sizeof...(Stages) != 0)
void pipeline(detail::located_fiber caller, quantity in_flight, Source&& source, Stages&&... stages) {
  using conveyor = detail::conveyor<std::remove_reference_t<Stages>...>;
  const conveyor belt(caller.site, stages...);
  const auto feed = [&](scope& s) {
    for (detail::ref<typename conveyor::progress> previous;;) {
      detail::slot_reservation slot(detail::state_of(s), caller.f, caller.site);
      auto item = detail::invoke_within(caller.f, caller.site, source);
      if (!item) return;
      auto own = detail::make_ref<typename conveyor::progress>();
      auto journey = [&belt, previous, own, item = std::move(*item)](fiber& f) mutable {
        belt.carry(f, std::move(item), previous.get(), *own);
      };
      detail::start_task([&](auto record) { slot.fill(std::move(record)); }, caller.site, std::move(journey));
      previous = std::move(own);
    }
  };
  detail::run_scope(&caller.f, in_flight.at_least(1, "the number of items in a pipeline"),
                    detail::crash_rule::pass_first, feed, caller.site);
}

}  // namespace weft
