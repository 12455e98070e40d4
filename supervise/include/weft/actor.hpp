#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <weft/child.hpp>
#include <weft/detail/mailbox.hpp>

namespace weft {

/// Thrown to a sender when the actor has stopped without handling its message.
class actor_stopped : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "weft: the actor has stopped"; }
};

template <class Actor>
class address;

namespace detail {

void publish_name(std::string_view name, const ref<mailbox>& mail, const std::type_info& type,
                  std::source_location site);
[[nodiscard]] ref<mailbox> find_name(std::string_view name, const std::type_info& type);

template <class Actor, class Message>
class letter_for final : public letter {
  static_assert(
      requires(Actor& actor, fiber& f) { actor.handle(f, std::declval<Message>()); },
      "weft: this actor cannot handle this message. Give it a member handle(weft::fiber&, Message).");

 public:
  using result =
      std::remove_cvref_t<decltype(std::declval<Actor&>().handle(std::declval<fiber&>(), std::declval<Message>()))>;

  template <class Given>
  letter_for(std::in_place_t /*tag*/, Given&& message) : message_(std::forward<Given>(message)) {}

  void hand_to(fiber& f, void* actor) override {
    reply_.emplace(invoke_for_value([&] { return static_cast<Actor*>(actor)->handle(f, std::move(message_)); }));
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the letter was handled
  result take_reply() { return static_cast<result>(std::move(*reply_)); }

 private:
  Message message_;
  std::optional<value_of<result>> reply_;
};

struct address_access {
  template <class Actor>
  static const ref<mailbox>& mail(const address<Actor>& to) noexcept {
    return to.mail_;
  }
  template <class Actor>
  static address<Actor> of(ref<mailbox> mail) noexcept {
    return {address_access{}, std::move(mail)};
  }
};

/// An attempt of an actor.
template <class Actor>
struct actor_main {
  template <class... Args>
    requires std::constructible_from<Actor, Args...> || std::constructible_from<Actor, fiber&, Args...>
  void operator()(fiber& f, const address<Actor>& self, Args&&... args) const {
    mailbox& mail = *address_access::mail(self);
    mail.begin_attempt();
    Actor actor = [&] {
      if constexpr (std::constructible_from<Actor, Args...>) {
        return Actor(std::forward<Args>(args)...);
      } else {
        return Actor(f, std::forward<Args>(args)...);
      }
    }();
    mail.serve(f, std::addressof(actor));
  }
};

}  // namespace detail

/// A copyable handle to an actor's mailbox. Messages are stored by value and handled one at a time, in the order they
/// came, by `Actor::handle(fiber&, Message)`. Mail waits until the actor starts, and through its restarts, but not
/// past the end of its supervisor. A sibling whose wait would hold up the actor's restart gets `actor_stopped`.
template <class Actor>
class address {
  template <class Message>
  using letter = detail::letter_for<Actor, detail::stored<Message>>;

 public:
  static constexpr int default_capacity = 64;

  address() : address(default_capacity) {}
  /// A capacity below 1 is a `usage_error`.
  explicit address(quantity capacity)
      : mail_(detail::make_ref<detail::mailbox>(capacity.at_least(1, "the capacity of a mailbox"))) {}
  // There is no move, so a handle is never empty.
  address(const address&) = default;
  address& operator=(const address&) = default;
  ~address() = default;

  /// Sends `message`, pausing while the mailbox is full. Throws `actor_stopped` or `cancelled` without having moved
  /// from it. An actor's waiting for room in its own mailbox is a `usage_error`.
  template <class Message>
  void send(fiber& f, Message&& message, std::source_location site = std::source_location::current()) const {
    mail_->send(f, writer<Message>(message), site);
  }

  /// Sends `message` if that needs no wait. Returns false, without having moved from it, if the mailbox is full or the
  /// actor has stopped. May be called anywhere.
  template <class Message>
  bool try_send(Message&& message) const {
    return mail_->try_send(writer<Message>(message));
  }

  /// Sends `message` and returns the handler's result. Throws `crashed` if the handler throws, and `actor_stopped` if
  /// the actor stops first. If it throws `cancelled`, a message that was already in the mailbox is still handled.
  /// From inside the actor it is a `usage_error`.
  template <class Message>
  auto call(fiber& f, Message&& message, std::source_location site = std::source_location::current()) const {
    return static_cast<letter<Message>&>(*mail_->call(f, writer<Message>(message), site)).take_reply();
  }

  /// Lets `whereis` find this address, in the whole process. A name that the actor publishes itself lasts as long as
  /// that attempt, and any other until the actor is stopped or gone for good. May be called anywhere.
  /// A name that another address has is a `usage_error`.
  void publish(std::string_view name, std::source_location site = std::source_location::current()) const {
    detail::publish_name(name, mail_, typeid(address), site);
  }

  /// Whether both are handles to one mailbox.
  friend bool operator==(const address&, const address&) = default;

 private:
  friend detail::address_access;

  address(detail::address_access /*tag*/, detail::ref<detail::mailbox> mail) noexcept : mail_(std::move(mail)) {}

  template <class Message>
  static auto writer(Message& message) {
    using kept = detail::stored<Message>;
    if constexpr (std::is_lvalue_reference_v<Message> && !std::is_trivially_copyable_v<kept>) {
      // Copied here, because the letter is written under the mailbox's lock.
      return [copy = kept(message)]() mutable { return new letter<Message>(std::in_place, std::move(copy)); };
    } else {
      return [&message] { return new letter<Message>(std::in_place, static_cast<Message&&>(message)); };
    }
  }

  detail::ref<detail::mailbox> mail_;
};

/// The address published as `name`, if there is one and it is an `Actor`'s. May be called anywhere.
template <class Actor>
[[nodiscard]] std::optional<address<Actor>> whereis(std::string_view name) {
  auto mail = detail::find_name(name, typeid(address<Actor>));
  if (mail == nullptr) return std::nullopt;
  return detail::address_access::of<Actor>(std::move(mail));
}

/// Describes a child that builds an `Actor` from `args` for each attempt, and hands it the mail of `self`.
/// The arguments are stored as a `child`'s are, and the constructor may take a `fiber&` before them. With
/// `awaits_ready` the child is ready once that has returned.
///
/// A stop takes effect between messages. A handler that has begun completes, unless it outlasts a `grace` that was
/// set, or the `stop_timeout` after a `kill`. The constructor is stopped as any child is.
template <class Actor, class... Args>
child_spec actor(detail::located_name&& name, const address<Actor>& self, Args&&... args) {
  return child_spec({.name = std::move(name.name),
                     .site = name.site,
                     .body = detail::make_body<detail::runs::repeatedly>(detail::actor_main<Actor>{}, self,
                                                                         std::forward<Args>(args)...),
                     .mail = detail::address_access::mail(self).get()});
}

}  // namespace weft
