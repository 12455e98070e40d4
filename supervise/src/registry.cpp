#include "registry.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include <weft/actor.hpp>

#include "process.hpp"

namespace weft::detail {
namespace {

struct registry {
  struct entry {
    ref<mailbox> mail;
    const std::type_info* type;
    bool ends_with_attempt;
  };
  using names = std::map<std::string, entry, std::less<>>;

  std::mutex lock;
  names by_name;
  std::multimap<const mailbox*, names::iterator> by_mailbox;
};

}  // namespace

void publish_name(std::string_view name, const ref<mailbox>& mail, const std::type_info& type,
                  std::source_location site) {
  auto& all = per_process<registry>();
  const std::lock_guard hold(all.lock);
  const auto [at, is_new] =
      all.by_name.try_emplace(std::string(name), registry::entry{mail, &type, mail->is_own_actor()});
  if (is_new) all.by_mailbox.emplace(mail.get(), at);
  if (at->second.mail != mail)
    refuse("publish", "another actor has the name \"" + printable(name) + "\". Stop it first, or choose another.",
           site);
}

ref<mailbox> find_name(std::string_view name, const std::type_info& type) {
  auto& all = per_process<registry>();
  const std::lock_guard hold(all.lock);
  const auto found = all.by_name.find(name);
  return found != all.by_name.end() && *found->second.type == type ? found->second.mail : nullptr;
}

void release_names(const mailbox& mail, bool all) noexcept {
  auto& names = per_process<registry>();
  const std::lock_guard hold(names.lock);
  for (auto [at, last] = names.by_mailbox.equal_range(&mail); at != last;) {
    if (all || at->second->second.ends_with_attempt) {
      names.by_name.erase(at->second);
      at = names.by_mailbox.erase(at);
    } else {
      ++at;
    }
  }
}

}  // namespace weft::detail
