#pragma once
// The one copy of the protocol that all programs share.

#include <memory>

#include <verbench/control/accept.hpp>
#include <verbench/control/framing.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// One whole run, as the client, the server or both. `run` keeps its rows after a failure.
void play_role(const benchmark_arguments& asked, variant_list variants, result& run);

/// A control connection to another verbench, just past the client's request.
struct open_line {
  std::unique_ptr<detail::channel> link;
  detail::frame_parser unread{};
};

/// Calls the host, or waits for a client, and runs nothing yet.
open_line meet_peer(const benchmark_arguments& asked, variant_list variants);

/// The machine and device of the `verbench serve` on the host. It answers while it is busy too.
host ask_who_serves(const benchmark_arguments& asked);

/// A lasting server's side of one run, of raw Ethernet too. The client hears of any failure.
void serve_one_run(detail::pending_client client, const options& own, variant_list variants,
                   result& run);

/// Ends a client's run before it has begun.
void tell_and_part(detail::pending_client client, const error& problem);

/// One whole run, as the client or the server, over a link that leads to the peer already.
void play_role_over(std::unique_ptr<detail::channel> link, const benchmark_arguments& asked,
                    variant_list variants, result& run);

}  // namespace verbench::tools
