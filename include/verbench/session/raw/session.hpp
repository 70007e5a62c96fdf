#pragma once
// A raw Ethernet run between two verbench peers that also have a control connection.

#include <algorithm>
#include <cstdint>

#include <verbench/control/connection.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/synced_runner.hpp>
#include <verbench/session/native.hpp>
#include <verbench/session/standalone.hpp>

namespace verbench::detail {

/// IEEE 802 reserves this EtherType for experiments. A flow rule that matches it does not capture
/// the host's own traffic to the same MAC address.
inline constexpr std::uint64_t experimental_ethertype = 0x88b5;

/// The port's MAC address, recovered from its first GID (RFC 4291, appendix A). A port with no such
/// GID gets a random, locally administered address.
inline mac_address mac_of(const port& device) {
  const gid first = device.gid_at(0).value_or(gid_entry{}).value;
  if (device.ethernet() && is_link_local(first) && first[11] == 0xff && first[12] == 0xfe) {
    return {static_cast<std::uint8_t>(first[8] ^ 2U),
            first[9],
            first[10],
            first[13],
            first[14],
            first[15]};
  }
  mac_address random_mac{2};
  std::generate(random_mac.begin() + 1, random_mac.end(),
                [] { return static_cast<std::uint8_t>(random_word()); });
  return random_mac;
}

/// Sends one untimed burst, and returns the number of frames.
inline std::uint64_t warm_up_bursts(synced_runner& runner) {
  const settings& settings = runner.settings();
  // The sides may have different depths, and so different defaults for `burst_size`.
  const std::uint64_t frames =
      std::min(settings.iterations, runner.plan().opts.burst_size.value_or(128));
  loop_result unmeasured;
  runner.run_loop(frames, unmeasured);
  runner.swap_counts({});
  return frames;
}

inline row measure_frames(synced_runner& runner, std::uint32_t size) {
  set_frame_size(runner, size);
  const settings& settings = runner.settings();
  const bool in_bursts = runner.plan().in_burst_test();
  const std::uint64_t warmup = in_bursts ? warm_up_bursts(runner) : runner.warm_up(size, [] {});
  loop_result found;
  runner.run_loop(settings.iterations == 0 ? endless : settings.iterations, found);
  const side_counts mine{runner.counts_of(found), {}};
  const side_counts theirs{runner.swap_counts(mine.counted), {}};
  return make_row(runner.run(), size, warmup, mine, theirs, found, runner.args().clock);
}

/// Each side chooses its own MAC address, so a client cannot make the server capture other traffic.
inline void run_raw(run_context& context, control_connection& peer) {
  reject_if_both(context.opts.times_flow_rules, "`times_flow_rules`", "a control connection");
  context.run.exchange = peer.link().name();
  context.allow_for_set_up(peer);
  context.prepare_memory(peer);
  run_plan plan = plan_raw_ethernet(context);
  const message::server_info mine{plan.local().port.identity,
                                  context.opts.frames.local_mac.value_or(mac_of(plan.device)),
                                  own_features()};
  const message::server_info theirs = peer.swap_with_peer(mine, "its MAC address");
  learn_features(context, peer, theirs.features);

  options& opts = plan.opts;
  opts.frames = {
      .local_mac = mine.mac, .remote_mac = theirs.mac, .ethertype = experimental_ethertype};
  // Raw Ethernet refuses these, but they were for the control connection or for other tests.
  opts.control_port = opts.gid_index = {};
  opts.control_end = {};
  opts = for_raw_ethernet(plan.variant, plan.side, opts);
  plan.protocol = wire_protocol::native;

  endpoint& self = context.set_up(plan, peer);
  context.run.peer = theirs.identity;
  if (peer.peer_has(feature::peer_memory)) {
    const message::qp_info own{.memory = context.run.local.memory};
    context.run.peer.memory = peer.swap_with_peer(own, "its kind of memory").memory;
  }
  self.plan.setup.connect(self, peer, {}, {});
  context.describe_run(self, {}, {});
  synced_runner runner(self, peer, context.run, {}, loop_for(self.plan, context.variant));
  if (self.plan.receives()) raw::steer_frames(self);
  if (runner.runs_continuously()) {
    set_frame_size(runner, self.settings.sizes.front());
    return measure_continuously(context, runner, nullptr);
  }
  context.measure_rows(peer, [&](std::uint32_t size) { return measure_frames(runner, size); });
}

}  // namespace verbench::detail
