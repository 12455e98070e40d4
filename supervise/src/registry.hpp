#pragma once

#include <weft/detail/mailbox.hpp>

namespace weft::detail {

/// Frees the names that the actor of `mail` published itself, and with `all` the others too.
void release_names(const mailbox& mail, bool all) noexcept;

}  // namespace weft::detail
