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

inline row measure_frames(driver& link, std::uint32_t size) {
  aim_frames(link, size);
  const settings& chosen = link.chosen();
  const std::uint64_t warmup = link.warm_up(size, [] {});
  outcome found;
  link.run_loop(chosen.iterations == 0 ? endless : chosen.iterations, found);
  const account mine{link.tally_of(found), {}};
  const account theirs{link.swap_tallies(mine.counted), {}};
  return make_row(link.run(), size, warmup, mine, theirs, found, link.work().clock);
}

/// Each side chooses its own address, so a client cannot have the server take others' frames.
inline void converse_in_frames(station& here, control& peer) {
  here.run.exchange = peer.link().name();
  here.allow_for_set_up(peer);
  agreement deal = deal_for_raw_ethernet(here);
  const message::introduction mine{deal.local().port.identity,
                                   here.given.frames.local_mac.value_or(mac_of(deal.device)),
                                   own_features()};
  const message::introduction theirs = peer.trade(mine, "its MAC address");
  learn_features(here, peer, theirs.features);

  options& given = deal.given;
  given.frames = {
      .local_mac = mine.mac, .remote_mac = theirs.mac, .ethertype = experimental_ethertype};
  // These have served the control connection, or are a lasting server's for other tests.
  given.control_port = given.gid_index = {};
  given.control_end = {};
  given = for_raw_ethernet(deal.variant, deal.side, given);
  deal.spoken = dialect::own;

  endpoint& self = here.set_up(deal, peer);
  here.run.peer = theirs.identity;
  open_raw_lanes(self);
  here.describe_run(self, {}, {});
  driver link(self, peer, here.run, {}, here.variant.run);
  if (self.deal.receives()) steer_frames(self);
  if (link.runs_continuously()) {
    aim_frames(link, self.chosen.sizes.front());
    return measure_continuously(here, link, nullptr);
  }
  here.measure_rows(peer, [&](std::uint32_t size) { return measure_frames(link, size); });
}

}  // namespace verbench::detail
