#pragma once
// A whole run with no control connection: raw Ethernet, or a multicast group's listener.

#include <algorithm>
#include <cstdint>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include <verbench/kernel/mac_forward.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/run/measure_continuous.hpp>
#include <verbench/run/measure_local.hpp>
#include <verbench/session/raw/setup.hpp>
#include <verbench/session/run_context.hpp>
#include <verbench/setup/connect_manual.hpp>

namespace verbench::detail {

/// No news of the peer ever comes.
class solitude final : public vigil {
 public:
  explicit solitude(std::stop_token stop) : vigil(std::move(stop)) {}

 private:
  void listen(deadline until) override { std::this_thread::sleep_until(until); }

  std::jthread monitor_ = start_monitor();
};

/// Raw frames need no GID, and take an Ethernet port if the options leave one.
inline agreement deal_for_raw_ethernet(const station& here) {
  const auto ethernet = std::ranges::find_if(here.ports, &port::ethernet);
  const port& device = ethernet != here.ports.end() ? *ethernet : here.ports.front();
  const path_side end{0, offer_port(device, here.given), {}};
  return {here.variant.id,
          here.variant.fixed,
          here.run.side,
          here.given,
          device,
          {end, end, page_bytes(), cache_line_bytes()},
          {},
          dialect::none};
}

/// The NIC adds a frame's check sequence, and each flow has its frame ready.
inline void aim_frames(runner& link, std::uint32_t size) {
  link.aim_at(size);
  link.work().size = size - fcs_bytes;
  const cycle frames = link.layout().frame_ring;
  link.work().addresses = frames.span > frames.stride ? frames : cycle{};
}

/// Every message counts, as the other end expects, so there is no warm-up.
inline void measure_alone(station& here, runner& link, vigil& watch) {
  job& work = link.work();
  work.patient = link.deal().side == role::server || link.deal().reflects();
  work.follows = work.patient && work.receives && !link.deal().latency();
  std::optional<continuous_rows> rows;
  here.measure_rows(watch, [&](std::uint32_t size) {
    if (!rows) link.deal().over(connection_kind::raw) ? aim_frames(link, size) : link.aim_at(size);
    if (!link.chosen().endless) return measure_unaided(link, size, 0);
    if (!rows) rows.emplace(link, watch, nullptr, nullptr);
    return rows->next(size);
  });
}

inline void run_alone(role side, const compiled_variant& variant, const options& given,
                      result& run) {
  require(given.rounds || given.taper_bytes, "--repeat or --taper", "a control connection");
  const bool raw = variant.id.connection == connection_kind::raw;
  station here(side, variant, raw ? for_raw_ethernet(variant.id, side, given) : given, run);
  solitude peer(given.stop);
  run.exchange = "none";
  here.to_the_end(peer, [&] {
    endpoint& self = here.set_up(
        raw ? deal_for_raw_ethernet(here) : here.assume_a_twin(dialect::none, {}), peer);
    addressing mine;
    if (raw) {
      open_raw_lanes(self);
    } else {
      mine = publish(self, peer);
      addressing anyone = mine;
      anyone.multicast = false;
      join_by_hand(self, peer, mine, anyone);
    }
    here.describe_run(self, mine, {});
    runner link(self, peer, run, self.deal.reflects() ? reflect_frames : variant.run, 1);
    if (raw && self.deal.receives()) steer_frames(self);
    measure_alone(here, link, peer);
    peer.check();  // A short run may end before the device's events have been read.
  });
}

/// Both ends of raw Ethernet in this process. `given` is the client's.
inline void run_raw_loopback(const compiled_variant& variant, options given, result& run) {
  frame_options& near = given.frames;
  near.local_mac = near.local_mac.value_or(mac_address{2, 0, 0, 0, 0, 1});
  if (near.accepted != steering::multicast)
    near.remote_mac = near.remote_mac.value_or(mac_address{2, 0, 0, 0, 0, 2});
  options quiet = silent_twin(given);
  frame_options& far = quiet.frames;
  std::swap(far.local_ip, far.remote_ip);
  std::swap(far.local_port, far.remote_port);
  far.remote_mac = std::exchange(far.local_mac, near.remote_mac.value_or(mac_address{}));
  if (std::exchange(near.forwards, false)) given.bidirectional = true;  // The server forwards.

  std::promise<void> listening;
  result far_run;
  std::packaged_task<void(std::stop_token)> serve([&](std::stop_token stop) {
    quiet.stop = std::move(stop);
    quiet.on_connected = [&](const result&) { listening.set_value(); };
    run_alone(role::server, variant, quiet, far_run);
  });
  std::future<void> served = serve.get_future();
  const std::jthread server = start_thread(std::move(serve));
  for (const auto ready = listening.get_future();
       ready.wait_for(wait_slice) != std::future_status::ready;) {
    if (served.wait_for(std::chrono::seconds(0)) == std::future_status::ready) served.get();
  }
  run_alone(role::client, variant, given, run);
  if (given.endless) return;
  if (served.wait_for(std::chrono::seconds(3)) != std::future_status::ready)
    fail("no frame came back to this port",
         "not every NIC loops raw frames back, so use two hosts");
  served.get();
}

}  // namespace verbench::detail
