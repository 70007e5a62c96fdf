#pragma once
// Nothing that a port says tells which fabric it is on, so where there is a choice, each pair of
// ports is tried.

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/control/connection.hpp>
#include <verbench/kernel/flush_read.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/qp_exchange.hpp>

namespace verbench::detail {

/// Connects one queue pair over the deal's path, and reads a word. Empty if that worked.
inline std::optional<std::string> probe_path(agreement deal, control& peer) {
  deal.is_probe = true;
  deal.variant = {test_kind::latency, verb_kind::read, connection_kind::rc, deal.variant.rdma_cm};
  deal.fixed = {};
  deal.second.reset();
  const options full = std::exchange(deal.given, {.use_old_post_send = true});
  deal.given.service_level = full.service_level;
  deal.given.pkey_index = full.pkey_index;
  std::optional<endpoint> self;
  message::verdict mine;
  try {
    join(self.emplace(deal, peer.shared().progress), peer);
    peer.barrier();
    if (deal.side == role::client) {
      job work = job_for(*self, peer.shared());
      work.stall_limit = work.clock.to_ticks(std::chrono::milliseconds(300));
      outcome found;
      touch_peer(work, found);
      if (found.problem.what != fault::kind::none) mine.objection = "no answer";
    }
  } catch (const error& problem) {
    mine.objection = problem.cause();
  }
  const message::verdict theirs = peer.swap_verdicts(mine);
  // Both sides give the client's reason, if it has one.
  const auto& client = deal.side == role::client ? mine.objection : theirs.objection;
  const auto& server = deal.side == role::client ? theirs.objection : mine.objection;
  return client ? client : server;
}

/// Control has crossed this path, or one process has both ends. TCP on Ethernet proves no RoCE.
inline bool is_proven(const agreement& deal, std::string_view exchange) {
  const bool carries_control = deal.local().port.on_route && deal.peer().port.on_route;
  return exchange == "in_process" ||
         (carries_control && (exchange == "rdma_cm" || !deal.local().port.identity.ethernet));
}

/// The first of the candidates that answers. If none does, the first gets a real run to explain.
inline const agreement& choose_path(std::span<const agreement> candidates, control& peer) {
  if (candidates.size() == 1 || is_proven(candidates.front(), peer.link().name()))
    return candidates.front();
  for (const agreement& deal : candidates) {
    const std::optional<std::string> objection = probe_path(deal, peer);
    if (!objection) return deal;
    notify(deal.given,
           fmt::format("skipped {} with the {}'s {}: {}", label(deal.local().port.identity),
                       name(other(deal.side)), label(deal.peer().port.identity), *objection));
  }
  return candidates.front();
}

}  // namespace verbench::detail
