#pragma once
// The steps that device memory adds to a run.

#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <verbench/gpu/nearest.hpp>
#include <verbench/run/explain_gpu.hpp>
#include <verbench/run/landing_check.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/run/payload.hpp>
#include <verbench/setup/loopback_qp.hpp>

namespace verbench::detail {

/// One side's device memory during a run. It must be destroyed before its endpoint.
class device_side {
 public:
  /// Call this before the peer can send.
  device_side(endpoint& self, peer_monitor& peer, result& run)
      : self_(self), run_(run), landing_(self) {
    memory_info& info = run.local.memory;
    info.path = path_between(self.plan.device, info.pci_address, self.plan.opts.data_direct);
    landing_.mark();
    if (!self.plan.polls_last_byte()) return;
    // A thread's QPs take turns, so they share the reader of its first.
    for (std::size_t i = 0; i < self.qps.size(); i += self.settings.queue_pairs_per_thread())
      loopback_qps_.emplace_back(self, i, peer);
    info.loopback_read_us = time_loopback_read(peer);
  }

  /// Call this just after traffic, because an idle GPU lowers the speed of its link.
  void read_link_speed() const {
    memory_info& info = run_.local.memory;
    info.path.loaded_link =
        slowest_link_now(self_.plan.device, info.pci_address, self_.plan.opts.data_direct);
  }

  /// Call this just before a load that never pauses between rows.
  void expect_continuous_load() {
    landing_.mark();
    continuous_ = true;
  }

  /// Call this when messages have arrived since the last row, or since the start.
  void check_arrivals(std::uint32_t size) const {
    if (skips_data_check(run_) || !landing_.vanished(size)) return;
    if (size > 1) throw_unchanged_gpu(run_, size);
    notify(self_.plan.opts,
           "the GPU's memory is unchanged, so the data did not arrive, unless the peer's 1-byte "
           "messages hold the very byte that was there");
  }

  void check_row(const row& done) {
    if (run_.settings.endless) return check_endless_row(done);
    check_arrivals(done.size);
    // Unless the sides meet between rows, the next row's messages may have landed already.
    if (self_.plan.protocol != wire_protocol::none) landing_.mark();
  }

 private:
  void check_endless_row(const row& done) {
    const run_plan& plan = self_.plan;
    const bool native = plan.protocol == wire_protocol::native;
    if (native && !continuous_) return;  // Such rows have the checks of ordinary ones.
    // perftest does not count its one-sided requests for us, so it may have paused since a mark.
    if (!native && plan.is_target() && !plan.receives()) return check_arrivals(done.size);
    // The row after a mark may count messages that landed before it.
    if (std::exchange(just_marked_, false) || !moved_each_way(done)) return;
    check_arrivals(done.size);
    landing_.mark();
    just_marked_ = true;
  }

  [[nodiscard]] bool moved_each_way(const row& done) const {
    const auto moved = [&](role sender, const traffic& flow) {
      return !sends(run_.variant, sender, run_.settings) || flow.delivered.value_or(0) != 0;
    };
    return moved(role::client, done.from_client) &&
           moved(role::server, done.from_server.value_or(traffic{}));
  }

  /// The median, in microseconds.
  [[nodiscard]] double time_loopback_read(peer_monitor& peer) const {
    loop_args args = loop_args_for(self_, peer.shared());
    args.stall_limit = args.clock.to_ticks(stall_limit_for(self_.plan.opts, 0));
    loop_error problem;
    watchdog watch(args, problem);
    const qp_context& first = self_.qps.front();
    std::array<ticks, 15> times{};
    std::uint64_t done = 0;
    for (ticks& time : times) {
      const ticks began = now();
      if (!first.last_bytes->load(first.target_buffer, watch, ++done)) {
        if (problem.what == loop_error::kind::stopped) peer.check();
        throw_unreadable(problem);
      }
      time = now() - began;
    }
    std::ranges::sort(times);
    return static_cast<double>(args.clock.to_ns(times[times.size() / 2])) / 1000;
  }

  [[noreturn]] void throw_unreadable(const loop_error& problem) const {
    std::string reason = describe_errno(problem.code);
    if (problem.what == loop_error::kind::stalled) reason = "it never completed";
    if (problem.is_completion()) {
      reason = fmt::format("status {} ({})", problem.code,
                           ibv_wc_status_str(static_cast<ibv_wc_status>(problem.code)));
    }
    throw_failure(fmt::format("{} cannot read the GPU's memory over a loopback queue pair: {}",
                              run_.local.device, reason),
                  gpu_access_remedy(run_, run_.side));
  }

  endpoint& self_;
  result& run_;
  landing_check landing_;
  bool continuous_ = false;
  bool just_marked_ = false;
  std::list<loopback_qp> loopback_qps_;
};

}  // namespace verbench::detail
