// The steps that move items.

#include <array>
#include <memory>
#include <optional>

#include <weft/tasks.hpp>

#include "steps.hpp"

namespace weft::stress {
namespace {

/// Calls `send` with a new item, and consumes the item if it was not sent. One that is moved from all the same is lost.
template <class Send>
void offer(audit& books, Send send) {
  item fresh(books);
  bool sent = false;
  try {
    sent = send(fresh);
  } catch (...) {
    fresh.consume();
    throw;
  }
  if (!sent) fresh.consume();
}

bool consume(std::optional<item> received) {
  if (received) received->consume();
  return received.has_value();
}

using channel_pair = std::array<channel<item>, 2>;

/// A share in one end of the channels. They close when the last share of either end is gone, so nobody waits for ever.
std::shared_ptr<const channel_pair> end_of(const channel_pair& channels) {
  return {&channels, [](const channel_pair* both) {
            for (const channel<item>& each : *both) each.close();
          }};
}

void produce(fiber& f, part self, const std::shared_ptr<const channel_pair>& out) {
  const auto sent = [] { return true; };
  const auto send = [&](item& fresh) {
    if (self.one_in(2)) return (*out)[0].send(f, std::move(fresh)), true;
    // NOLINTNEXTLINE(bugprone-use-after-move): only the arm that happens moves it
    return select(f, on_send((*out)[0], std::move(fresh), sent), on_send((*out)[1], std::move(fresh), sent),
                  on_timeout(self.moment(), [] { return false; }));
  };
  try {
    for (int remaining = self.between(1, 12); remaining != 0; --remaining) offer(self.books(), send);
  } catch (const channel_closed&) {  // NOLINT(bugprone-empty-catch): every receiver has gone
  }
  perform(self.share(2), &f);
}

void receive(fiber& f, part self, const std::shared_ptr<const channel_pair>& in) {
  const auto take = [&] {
    if (self.one_in(2)) return consume((*in)[0].recv(f));
    return select(f, on_recv((*in)[0], consume), on_recv((*in)[1], consume));
  };
  for (bool open = true; open && !self.one_in(32);) {
    try {
      open = timeout(f, self.one_in(3) ? timespan(self.moment()) : unlimited, take);
    } catch (const timed_out&) {  // NOLINT(bugprone-empty-catch): nothing was taken, which the books will show
    }
  }
  perform(self.share(2), &f);
}

}  // namespace

void drain(const channel<item>& source) {
  while (consume(source.try_recv())) {
  }
}

void use_noticeboard(part self, fiber* f) {
  const channel<item>& board = self.whole->noticeboard;
  if (f != nullptr) {
    offer(self.books(), [&](item& fresh) {
      return select(*f, on_send(board, std::move(fresh), [] { return true; }),
                    on_recv(board, [](std::optional<item> taken) { return consume(std::move(taken)), false; }),
                    on_timeout(self.moment(), [] { return false; }));
    });
  } else if (self.one_in(2)) {
    offer(self.books(), [&](item& fresh) { return board.try_send(std::move(fresh)); });
  } else {
    consume(board.try_recv());
  }
}

void exchange_items(part self, fiber* f) {
  const channel_pair channels{channel<item>(self.between(0, 3)), channel<item>(self.between(0, 3))};
  const auto leftovers = finally([&] {
    for (const channel<item>& each : channels) drain(each);
  });
  std::vector<task<void>> roaming;
  // Tasks of the run can be on other threads. These borrow the channels, so they are awaited on every way out.
  const auto stop_roaming = finally([&] {
    for (const task<void>& each : roaming) each.cancel();
    for (const task<void>& each : roaming) {
      try {
        each.join(*f);
      } catch (const task_cancelled&) {  // NOLINT(bugprone-empty-catch): it has ended
      } catch (...) {
        self.books().found.account_for(std::current_exception());
      }
    }
  });
  const int count = self.between(2, 5);
  roaming.reserve(count);
  with_scope(*f, [&](scope& s) {
    const std::array ends{end_of(channels), end_of(channels)};
    for (int index = 0; index < count; ++index) {
      auto* const role = index % 2 == 0 ? produce : receive;
      // Waiting for a cancellation would hold its end open.
      const part work = self.share(count).with_doom(false);
      if (self.one_in(2)) {
        s.spawn(role, work, ends[index % 2]);
      } else {
        roaming.push_back(spawn(role, work, ends[index % 2]));
      }
    }
  });
}

}  // namespace weft::stress
