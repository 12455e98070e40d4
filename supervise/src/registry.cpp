#include "registry.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include <weft/actor.hpp>

#include "process.hpp"

namespace weft::detail {
namespace {

/// A name that was published after its actor had stopped is listed, but counts as free while the mailbox is closed.
struct registry {
  struct entry {
    ref<mailbox> mail;
    const std::type_info* type;
    bool ends_with_attempt;
  };
  using names = std::map<std::string, entry, std::less<>>;

  void release(const mailbox& mail, bool all) noexcept {
    for (auto [at, last] = by_mailbox.equal_range(&mail); at != last;) {
      if (all || at->second->second.ends_with_attempt) {
        by_name.erase(at->second);
        at = by_mailbox.erase(at);
      } else {
        ++at;
      }
    }
  }

  std::mutex lock;
  names by_name;
  std::multimap<const mailbox*, names::iterator> by_mailbox;
};

}  // namespace

void publish_name(std::string_view name, const ref<mailbox>& mail, const std::type_info& type,
                  std::source_location site) {
  auto& all = per_process<registry>();
  const std::lock_guard hold(all.lock);
  if (const auto holder = all.by_name.find(name); holder != all.by_name.end()) {
    mailbox& other = *holder->second.mail;
    if (&other == mail.get()) return;
    if (!other.is_closed())
      refuse("publish", "another actor has the name \"" + printable(name) + "\". Stop it first, or choose another.",
             site);
    all.release(other, true);
  }
  const auto added = all.by_name.emplace(name, registry::entry{mail, &type, mail->is_own_actor()});
  all.by_mailbox.emplace(mail.get(), added.first);
}

ref<mailbox> find_name(std::string_view name, const std::type_info& type) {
  auto& all = per_process<registry>();
  const std::lock_guard hold(all.lock);
  const auto found = all.by_name.find(name);
  if (found == all.by_name.end() || *found->second.type != type) return nullptr;
  return found->second.mail->is_closed() ? nullptr : found->second.mail;
}

void release_names(const mailbox& mail, bool all) noexcept {
  auto& names = per_process<registry>();
  const std::lock_guard hold(names.lock);
  names.release(mail, all);
}

}  // namespace weft::detail
