#pragma once
// Makes the control connection, even for a side that can only tell its peer why it will not run.

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include <verbench/control/accept.hpp>
#include <verbench/session/entry.hpp>
#include <verbench/session/run_context.hpp>

namespace verbench::detail {

/// Opens the client's control connection. With a problem in its memory, the client only tries
/// briefly, to tell a server that is waiting.
inline std::unique_ptr<channel> connect_client(const run_context& context,
                                               const connector& connect) {
  options opts = context.opts;
  if (context.memory().problem(std::chrono::seconds(1))) opts.connect_timeout_s = 1;
  try {
    return connect(opts);
  } catch (const error&) {
    if (const std::optional<error> problem = context.memory().problem({})) throw error(*problem);
    throw;
  }
}

/// With a problem in its memory, the server only listens briefly, to tell a client that is
/// starting.
inline pending_client accept_client(const run_context& context, any_listener listener,
                                    accepted_peers accepted) {
  std::optional<deadline> give_up;
  listener.accept = [&, accept = std::move(listener.accept)](deadline until) {
    if (const std::optional<error> problem = context.memory().problem({})) {
      if (!give_up) give_up = after(std::chrono::seconds(2));
      if (expired(*give_up)) throw error(*problem);
    }
    return accept(until);
  };
  return await_client(std::move(listener), context.opts, accepted);
}

}  // namespace verbench::detail
