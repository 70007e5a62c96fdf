#pragma once
// A whole run with no control connection: raw Ethernet, or a receiver in a multicast group.

#include <algorithm>
#include <cstdint>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include <verbench/kernel/burst_latency.hpp>
#include <verbench/kernel/mac_forward.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/run/measure_continuous.hpp>
#include <verbench/run/measure_flow_rules.hpp>
#include <verbench/run/measure_local.hpp>
#include <verbench/session/raw/check_options.hpp>
#include <verbench/session/run_context.hpp>
#include <verbench/setup/transport/raw.hpp>

namespace verbench::detail {

/// Raw frames need no GID. They use the first Ethernet port that the options allow.
inline run_plan plan_raw_ethernet(const run_context& context) {
  const auto ethernet = std::ranges::find_if(context.ports, &port::ethernet);
  const port& device = ethernet != context.ports.end() ? *ethernet : context.ports.front();
  const path_side end{0, offer_port(device, context.opts), {}};
  run_plan plan = context.plan_for(device, {end, end, page_bytes(), cache_line_bytes()});
  plan.protocol = wire_protocol::none;
  return plan;
}

/// The NIC adds the FCS. The loop cycles through the frames that set-up has built.
inline void set_frame_size(loop_runner& runner, std::uint32_t size) {
  runner.set_size(size);
  runner.args().size = size - fcs_bytes;
  const address_ring frames = runner.layout().frame_ring;
  runner.args().addresses = frames.span > frames.stride ? frames : address_ring{};
}

/// Forwarding and bursts have loops of their own, which every variant shares.
inline loop loop_for(const run_plan& plan, const compiled_variant& variant) {
  if (plan.forwards()) return forward_frames;
  return plan.in_burst_test() ? run_bursts : variant.run;
}

/// The other end counts every message, so there is no warm-up.
inline void measure_standalone(run_context& context, loop_runner& runner, peer_monitor& watch) {
  loop_args& args = runner.args();
  args.no_start_timeout = runner.plan().side == role::server || runner.plan().forwards();
  args.waits_for_first_recv = args.no_start_timeout && args.receives && !runner.plan().latency();
  std::optional<continuous_rows> rows;
  context.measure_rows(watch, [&](std::uint32_t size) {
    if (!rows)
      runner.plan().variant.is_raw() ? set_frame_size(runner, size) : runner.set_size(size);
    if (!runner.settings().endless) return measure_local_only(runner, size, 0);
    if (!rows) rows.emplace(runner, watch, nullptr, nullptr);
    return rows->next(size);
  });
}

inline void run_standalone(role side, const session_args& args, result& run) {
  const compiled_variant& variant = args.variant;
  options opts = args.opts;
  if (!std::exchange(opts.token, {}).empty())
    notify(opts, "`token` has no effect without a control connection");
  if (const auto* option = unsupported_option(&protocol_set::standalone, opts))
    throw_usage(option->quoted_name() + " needs a control connection", "leave it out");
  const bool is_raw = variant.id.is_raw();
  if (is_raw) opts = for_raw_ethernet(variant.id, side, opts);
  run_context context(side, args.with(opts), run);
  no_peer_monitor peer(opts.stop);
  run.exchange = "none";
  context.run_and_finish(peer, [&] {
    context.prepare_memory(peer);
    endpoint& self =
        context.set_up(is_raw ? plan_raw_ethernet(context)
                              : context.plan_for_identical_peer(wire_protocol::none, {}),
                       peer);
    const addressing local = self.plan.setup.publish(self, peer);
    addressing any_sender = local;
    any_sender.multicast = false;
    self.plan.setup.connect(self, peer, local, any_sender);
    context.describe_run(self, local, {});
    if (opts.times_flow_rules) {
      run.settings.sizes = {0};  // There are no messages.
      return context.measure_rows(peer,
                                  [&](std::uint32_t) { return measure_flow_rules(self, peer); });
    }
    loop_runner runner(self, peer, run, loop_for(self.plan, variant), 1);
    if (is_raw && self.plan.receives()) raw::steer_frames(self);
    measure_standalone(context, runner, peer);
    peer.check();  // A short run may end before the device's events have been read.
  });
}

/// Both ends of raw Ethernet in this process. `args` has the client's options.
inline void run_raw_loopback(const session_args& args, result& run) {
  options opts = args.opts;
  frame_options& near = opts.frames;
  near.local_mac = near.local_mac.value_or(mac_address{2, 0, 0, 0, 0, 1});
  if (opts.times_flow_rules) return run_standalone(role::client, args.with(opts), run);
  if (near.accepted != steering::multicast)
    near.remote_mac = near.remote_mac.value_or(mac_address{2, 0, 0, 0, 0, 2});
  options server_opts = loopback_server_options(opts);
  frame_options& far = server_opts.frames;
  std::swap(far.local_ip, far.remote_ip);
  std::swap(far.local_port, far.remote_port);
  far.remote_mac = std::exchange(far.local_mac, near.remote_mac.value_or(mac_address{}));
  if (std::exchange(near.forwards, false)) opts.bidirectional = true;  // The server forwards.

  std::promise<void> listening;
  result server_run;
  std::packaged_task<void(std::stop_token)> serve([&](std::stop_token stop) {
    server_opts.stop = std::move(stop);
    server_opts.on_connected = [&](const result&) { listening.set_value(); };
    run_standalone(role::server, args.with(server_opts), server_run);
  });
  std::future<void> served = serve.get_future();
  const std::jthread server = start_thread(std::move(serve));
  for (const auto ready = listening.get_future();
       ready.wait_for(wait_slice) != std::future_status::ready;) {
    if (served.wait_for(std::chrono::seconds(0)) == std::future_status::ready) served.get();
  }
  run_standalone(role::client, args.with(opts), run);
  if (opts.endless) return;
  if (served.wait_for(std::chrono::seconds(3)) != std::future_status::ready)
    throw_failure("no frame came back to this port",
                  "not every NIC loops raw frames back, so use two hosts");
  served.get();
}

}  // namespace verbench::detail
