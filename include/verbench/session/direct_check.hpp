#pragma once
// Whether direct posting can run this test, and whether it works on this NIC.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/merge_options.hpp>
#include <verbench/control/peer_monitor.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/run/payload.hpp>
#include <verbench/setup/direct_queues.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/loopback_qp.hpp>
#include <verbench/setup/transport/connected.hpp>

namespace verbench::detail {

inline void check_direct_support(const run_plan& plan) {
  const auto refuse_if = [](bool applies, std::string_view reason) {
    if (applies) refuse_direct_posting(reason);
  };
  refuse_if(!plan.transport().posts_directly,
            fmt::format("has no WQEs for {}", plan.transport().name));
  refuse_if(plan.opts.events, "cannot wait for `events`, because only libmlx5 can arm a CQ");
  refuse_if(plan.reads_timestamps(), "cannot go with `nic_timestamps`, which polls through verbs");
  refuse_if(plan.opts.on_demand_paging,
            "cannot use `on_demand_paging`, because libmlx5 handles some of its page faults");
  refuse_if(
      plan.protocol == wire_protocol::perftest && plan.transport().datagram() && plan.by_rdma_cm(),
      "cannot run UD over rdma_cm with perftest, whose first message goes through verbs");
  refuse_if(!mlx5::cpu_is_supported, "needs an x86-64 or a little-endian AArch64 processor");
  refuse_if(!mlx5::drives(plan.device.context.get()),
            fmt::format("needs an mlx5 device, such as a ConnectX, and {} is not one",
                        plan.device.device_name()));
  for (const char* const variable : {"MLX5_QP_SIGNATURE", "MLX5_SRQ_SIGNATURE"}) {
    refuse_if(std::getenv(variable) != nullptr,  // NOLINT(concurrency-mt-unsafe)
              fmt::format("does not write the checksums that {} asks for", variable));
  }
}

/// The same verb, connection type and inline size on one QP, which is connected to itself.
inline run_plan plan_for_one_message(run_plan plan) {
  plan.opts.on_notice = {};  // The test's own set-up gives the notices.
  const std::uint32_t size = resolve_settings(plan).sizes.front();
  const options full = std::exchange(plan.opts, {});
  plan.opts.size = plan.fixed.size == run_time ? std::min(size, 4096U) : size;
  // A small count would lower the depth, and with it a signal interval that is compiled in.
  plan.opts.iterations = descriptor_of(&options::tx_depth).range.most;
  plan.opts.bidirectional = !is_ping_pong(plan.variant);
  plan.opts.tx_depth = full.tx_depth;
  plan.opts.rx_depth = 2;
  plan.opts.inline_size = memory_of(full).kind == memory_kind::host ? full.inline_size : 0;
  plan.opts.timeout_s = 2;
  plan.opts.shared_receives = full.shared_receives;
  plan.opts.service_level = full.service_level;
  plan.opts.pkey_index = full.pkey_index;
  plan.opts.posting = posting_api::direct;
  plan.opts = with_knobs(plan.opts, plan.fixed);
  plan.route = loopback_path(plan);
  plan.side = role::client;
  plan.variant.rdma_cm = false;
  plan.protocol = wire_protocol::native;
  plan.second.reset();
  plan.gpu.reset();
  return plan;
}

/// Runs the test's own loop for one message, and checks every byte that arrives. The message goes
/// from this port to itself, because a perftest peer would count it as part of the test.
inline void check_one_direct_message(const run_plan& planned, loop timed_loop) {
  const run_plan plan = plan_for_one_message(planned);
  no_peer_monitor monitor(planned.opts.stop);
  endpoint self(plan, monitor);
  try {
    const addressing own = plan.setup.publish(self, monitor);
    plan.setup.connect(self, monitor, own, own);
    set_remote_addresses(self, own);
    result run;
    run.variant = plan.variant;
    run.local = plan.local().port.identity;
    run.settings = self.settings;
    loop_runner runner(self, monitor, run, timed_loop, 1);
    const payload memory(runner);
    memory.prepare();
    loop_result found;
    runner.run_now(1, found);
    const message::payload_check arrived = inspect_when_landed(runner, memory);
    if (arrived.intact_bytes != runner.args().size && arrived.atomic_counter != 1U)
      throw_failure("it completed, but its data did not arrive intact");
  } catch (const error& problem) {
    throw_if_stopped(planned.opts.stop);
    throw_failure(
        fmt::format("`posting` direct failed its check, one message from {} to itself: {}",
                    plan.device.device_name(), problem.cause()),
        "use `posting` auto, and report this with the file of verbench suite selftest");
  }
}

}  // namespace verbench::detail
