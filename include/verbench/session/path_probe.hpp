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
inline std::optional<std::string> probe_path(run_plan plan, control_connection& peer) {
  plan.is_probe = true;
  plan.variant = {test_kind::latency, verb_kind::read, connection_kind::rc, plan.variant.rdma_cm};
  plan.fixed = {};
  plan.second.reset();
  const options full = std::exchange(plan.opts, {.use_old_post_send = true});
  plan.opts.service_level = full.service_level;
  plan.opts.pkey_index = full.pkey_index;
  std::optional<endpoint> self;
  message::probe_result mine;
  try {
    connect_qps(self.emplace(plan, peer.shared().progress), peer);
    peer.barrier();
    if (plan.side == role::client) {
      loop_args args = loop_args_for(*self, peer.shared());
      args.stall_limit = args.clock.to_ticks(std::chrono::milliseconds(300));
      loop_result found;
      flush_with_read(args, found);
      if (found.problem.what != loop_error::kind::none) mine.objection = "no answer";
    }
  } catch (const error& problem) {
    mine.objection = problem.cause();
  }
  const message::probe_result theirs = peer.swap_probe_results(mine);
  // Both sides give the client's reason, if it has one.
  const auto& client = plan.side == role::client ? mine.objection : theirs.objection;
  const auto& server = plan.side == role::client ? theirs.objection : mine.objection;
  return client ? client : server;
}

/// Control has crossed this path, or one process has both ends. TCP on Ethernet proves no RoCE.
inline bool is_proven(const run_plan& plan, std::string_view exchange) {
  const bool carries_control = plan.local().port.on_route && plan.peer().port.on_route;
  return exchange == "in_process" ||
         (carries_control && (exchange == "rdma_cm" || !plan.local().port.identity.ethernet));
}

/// The first of the candidates that answers. If none does, the first gets a real run to explain.
inline const run_plan& choose_path(std::span<const run_plan> candidates, control_connection& peer) {
  if (candidates.size() == 1 || is_proven(candidates.front(), peer.link().name()))
    return candidates.front();
  for (const run_plan& plan : candidates) {
    const std::optional<std::string> objection = probe_path(plan, peer);
    if (!objection) return plan;
    notify(plan.opts,
           fmt::format("skipped {} with the {}'s {}: {}", label(plan.local().port.identity),
                       name(other(plan.side)), label(plan.peer().port.identity), *objection));
  }
  return candidates.front();
}

}  // namespace verbench::detail
