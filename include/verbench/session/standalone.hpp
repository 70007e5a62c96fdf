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
#include <verbench/session/raw/check_options.hpp>
#include <verbench/session/run_context.hpp>
#include <verbench/setup/transport/connected.hpp>

namespace verbench::detail {

/// No news of the peer ever comes.
class no_peer_monitor final : public peer_monitor {
 public:
  explicit no_peer_monitor(std::stop_token stop) : peer_monitor(std::move(stop)) {}

 private:
  void listen(deadline until) override { std::this_thread::sleep_until(until); }

  std::jthread monitor_ = start_monitor();
};

/// Raw frames need no GID, and take an Ethernet port if the options leave one.
inline run_plan plan_raw_ethernet(const run_context& context) {
  const auto ethernet = std::ranges::find_if(context.ports, &port::ethernet);
  const port& device = ethernet != context.ports.end() ? *ethernet : context.ports.front();
  const path_side end{0, offer_port(device, context.opts), {}};
  return {context.variant.id,
          context.variant.fixed,
          context.run.side,
          context.opts,
          device,
          {end, end, page_bytes(), cache_line_bytes()},
          {},
          wire_protocol::none};
}

/// The NIC adds a frame's check sequence, and each flow has its frame ready.
inline void set_frame_size(loop_runner& link, std::uint32_t size) {
  link.set_size(size);
  link.args().size = size - fcs_bytes;
  const address_ring frames = link.layout().frame_ring;
  link.args().addresses = frames.span > frames.stride ? frames : address_ring{};
}

/// Every message counts, as the other end expects, so there is no warm-up.
inline void measure_standalone(run_context& context, loop_runner& link, peer_monitor& watch) {
  loop_args& args = link.args();
  args.no_start_timeout = link.plan().side == role::server || link.plan().forwards();
  args.waits_for_first_recv = args.no_start_timeout && args.receives && !link.plan().latency();
  std::optional<continuous_rows> rows;
  context.measure_rows(watch, [&](std::uint32_t size) {
    if (!rows)
      link.plan().over(connection_kind::raw) ? set_frame_size(link, size) : link.set_size(size);
    if (!link.chosen().endless) return measure_local_only(link, size, 0);
    if (!rows) rows.emplace(link, watch, nullptr, nullptr);
    return rows->next(size);
  });
}

inline void run_standalone(role side, const compiled_variant& variant, const options& opts,
                           result& run) {
  reject_if_missing(opts.rounds || opts.taper_bytes, "--repeat or --taper", "a control connection");
  const bool raw = variant.id.connection == connection_kind::raw;
  run_context context(side, variant, raw ? for_raw_ethernet(variant.id, side, opts) : opts, run);
  no_peer_monitor peer(opts.stop);
  run.exchange = "none";
  context.run_and_finish(peer, [&] {
    endpoint& self = context.set_up(
        raw ? plan_raw_ethernet(context) : context.plan_for_identical_peer(wire_protocol::none, {}),
        peer);
    addressing mine;
    if (raw) {
      open_raw_qps(self);
    } else {
      mine = publish(self, peer);
      addressing anyone = mine;
      anyone.multicast = false;
      connect_manually(self, peer, mine, anyone);
    }
    context.describe_run(self, mine, {});
    loop_runner link(self, peer, run, self.plan.forwards() ? forward_frames : variant.run, 1);
    if (raw && self.plan.receives()) steer_frames(self);
    measure_standalone(context, link, peer);
    peer.check();  // A short run may end before the device's events have been read.
  });
}

/// Both ends of raw Ethernet in this process. `given` is the client's.
inline void run_raw_loopback(const compiled_variant& variant, options opts, result& run) {
  frame_options& near = opts.frames;
  near.local_mac = near.local_mac.value_or(mac_address{2, 0, 0, 0, 0, 1});
  if (near.accepted != steering::multicast)
    near.remote_mac = near.remote_mac.value_or(mac_address{2, 0, 0, 0, 0, 2});
  options quiet = loopback_server_options(opts);
  frame_options& far = quiet.frames;
  std::swap(far.local_ip, far.remote_ip);
  std::swap(far.local_port, far.remote_port);
  far.remote_mac = std::exchange(far.local_mac, near.remote_mac.value_or(mac_address{}));
  if (std::exchange(near.forwards, false)) opts.bidirectional = true;  // The server forwards.

  std::promise<void> listening;
  result far_run;
  std::packaged_task<void(std::stop_token)> serve([&](std::stop_token stop) {
    quiet.stop = std::move(stop);
    quiet.on_connected = [&](const result&) { listening.set_value(); };
    run_standalone(role::server, variant, quiet, far_run);
  });
  std::future<void> served = serve.get_future();
  const std::jthread server = start_thread(std::move(serve));
  for (const auto ready = listening.get_future();
       ready.wait_for(wait_slice) != std::future_status::ready;) {
    if (served.wait_for(std::chrono::seconds(0)) == std::future_status::ready) served.get();
  }
  run_standalone(role::client, variant, opts, run);
  if (opts.endless) return;
  if (served.wait_for(std::chrono::seconds(3)) != std::future_status::ready)
    throw_failure("no frame came back to this port",
                  "not every NIC loops raw frames back, so use two hosts");
  served.get();
}

}  // namespace verbench::detail
