#pragma once
// Raw Ethernet between two of ours, with a control connection beside the frames.

#include <algorithm>
#include <cstdint>
#include <random>

#include <verbench/control/connection.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/synced_runner.hpp>
#include <verbench/session/native.hpp>
#include <verbench/session/standalone.hpp>

namespace verbench::detail {

/// IEEE 802 keeps this type for experiments. A rule that asks for it leaves the host's own traffic
/// alone, though that comes to the same address.
inline constexpr std::uint64_t experimental_ethertype = 0x88b5;

/// The port's own address, of which Linux makes its first GID (RFC 4291, appendix A). A port with
/// no such GID gets a locally administered one.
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
  mac_address made_up{2};
  std::random_device noise;
  std::generate(made_up.begin() + 1, made_up.end(),
                [&] { return static_cast<std::uint8_t>(noise()); });
  return made_up;
}

inline row measure_frames(synced_runner& link, std::uint32_t size) {
  set_frame_size(link, size);
  const settings& chosen = link.chosen();
  const std::uint64_t warmup = link.warm_up(size, [] {});
  loop_result found;
  link.run_loop(chosen.iterations == 0 ? endless : chosen.iterations, found);
  const side_counts mine{link.counts_of(found), {}};
  const side_counts theirs{link.swap_counts(mine.counted), {}};
  return make_row(link.run(), size, warmup, mine, theirs, found, link.args().clock);
}

/// Each side chooses its own address, so a client cannot have the server take others' frames.
inline void run_raw(run_context& context, control_connection& peer) {
  context.run.exchange = peer.link().name();
  context.allow_for_set_up(peer);
  run_plan plan = plan_raw_ethernet(context);
  const message::server_info mine{plan.local().port.identity,
                                  context.opts.frames.local_mac.value_or(mac_of(plan.device)),
                                  own_features()};
  const message::server_info theirs = peer.swap_with_peer(mine, "its MAC address");
  learn_features(context, peer, theirs.features);

  options& opts = plan.opts;
  opts.frames = {
      .local_mac = mine.mac, .remote_mac = theirs.mac, .ethertype = experimental_ethertype};
  // These have served the control connection, or are a lasting server's for other tests.
  opts.control_port = opts.gid_index = {};
  opts.control_end = {};
  opts = for_raw_ethernet(plan.variant, plan.side, opts);
  plan.protocol = wire_protocol::native;

  endpoint& self = context.set_up(plan, peer);
  context.run.peer = theirs.identity;
  open_raw_qps(self);
  context.describe_run(self, {}, {});
  synced_runner link(self, peer, context.run, {}, context.variant.run);
  if (self.plan.receives()) steer_frames(self);
  if (link.runs_continuously()) {
    set_frame_size(link, self.chosen.sizes.front());
    return measure_continuously(context, link, nullptr);
  }
  context.measure_rows(peer, [&](std::uint32_t size) { return measure_frames(link, size); });
}

}  // namespace verbench::detail
