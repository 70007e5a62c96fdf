#pragma once
// No query tells which fabric a port is on. So if there are several pairs of ports, each is tried.

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/control/connection.hpp>
#include <verbench/kernel/queue_control.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/qp_exchange.hpp>

namespace verbench::detail {

/// Connects one RC QP over the plan's path, and reads a word. Returns the problem, if any.
inline std::optional<std::string> probe_path(run_plan plan, control_connection& peer) {
  // iWARP needs rdma_cm, whose set-up a program may lack if its type cannot run on iWARP.
  const bool can_connect = plan.transport().on_iwarp || !plan.device.iwarp();
  const std::string_view type = plan.transport().name;
  plan.is_probe = true;
  plan.setup = {create_qps, publish_qps, connect_each_qp, plan.setup.connect_by_rdma_cm, nullptr};
  plan.variant = {test_kind::latency, verb_kind::read, connection_kind::rc, plan.variant.rdma_cm};
  plan.fixed = {};
  plan.second.reset();
  const options full = std::exchange(plan.opts, {.use_old_post_send = true});
  plan.opts.service_level = full.service_level;
  plan.opts.pkey_index = full.pkey_index;
  std::optional<endpoint> self;
  message::probe_result mine;
  try {
    if (!can_connect) throw_unsupported(fmt::format("iWARP has no {}", type));
    connect_qps(self.emplace(plan, peer), peer);
    peer.barrier();
    if (plan.side == role::client) {
      loop_args args = loop_args_for(*self, peer.shared());
      args.stall_limit = args.clock.to_ticks(std::chrono::milliseconds(300));
      loop_result found;
      flush_with_read(args, found);
      if (found.problem.what != loop_error::kind::none) mine.problem = "no answer";
    }
  } catch (const error& problem) {
    mine.problem = problem.cause();
  }
  const message::probe_result theirs = peer.swap_probe_results(mine);
  // Both sides give the client's reason, if it has one.
  const auto& client = plan.side == role::client ? mine.problem : theirs.problem;
  const auto& server = plan.side == role::client ? theirs.problem : mine.problem;
  return client ? client : server;
}

/// A path needs no probe if the control connection crossed it, or one process has both ends. TCP
/// over an Ethernet port does not prove that RoCE works there.
inline bool is_proven(const run_plan& plan, std::string_view exchange) {
  const bool carries_control = plan.local().port.on_route && plan.peer().port.on_route;
  return exchange == "in_process" ||
         (carries_control && (exchange == "rdma_cm" || !plan.local().port.identity.ethernet));
}

/// A probe needs RC, which EFA lacks. The first release does not say that its port is EFA, and
/// probes all the same.
inline bool cannot_be_probed(const run_plan& plan) {
  return plan.local().port.identity.efa && plan.peer().port.identity.efa;
}

/// Returns the first candidate that works. If none does, returns the first candidate, whose real
/// run will then fail with a full explanation.
inline const run_plan& choose_path(std::span<const run_plan> candidates, control_connection& peer) {
  if (candidates.size() == 1 || is_proven(candidates.front(), peer.link().name()) ||
      cannot_be_probed(candidates.front()))
    return candidates.front();
  for (const run_plan& plan : candidates) {
    const std::optional<std::string> problem = probe_path(plan, peer);
    if (!problem) return plan;
    notify(plan.opts,
           fmt::format("skipped {} with the {}'s {}: {}", label(plan.local().port.identity),
                       name(other(plan.side)), label(plan.peer().port.identity), *problem));
  }
  return candidates.front();
}

}  // namespace verbench::detail
