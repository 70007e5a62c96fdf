#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/kernel/poller.hpp>
#include <verbench/kernel/rate_meter.hpp>
#include <verbench/kernel/recv_poster.hpp>

namespace verbench::detail {

/// The receiving half of a bandwidth test. It reposts every receive that completes.
template <recv_poster RecvPoster, batch_poller Poller>
class receiver {
 public:
  [[gnu::noinline]] receiver(const loop_args& args, loop_result& found)
      : args_(args),
        receives_(args),
        receive_cq_(args.receive_cq),
        batch_(completion_batch(args, args.qps.size() * args.receive_depth)),
        received_(found.received),
        goal_(args.receives ? expected(args) : 0),
        meter_(args, args.qps.size() - 1, found.receiving) {
    if (args.observed != nullptr) args.observed->attach_receiving(meter_);
  }

  /// The clock usually starts at the first message. In a timed or rate-limited run it starts now,
  /// because the wait for that message belongs to the rate. That needs a peer that starts with us.
  void start() noexcept {
    if (!args_.ends_by_local_clock && (args_.timed() || args_.in_bursts)) meter_.count(now(), 0);
  }

  [[gnu::noinline]] void finish(watchdog& watch) noexcept {
    meter_.finish();
    if (watch.failed()) return;
    if (const int code = receives_.flush(); code != 0)
      watch.fail(loop_error::kind::post_receive, code);
  }

  [[nodiscard]] bool finished() const noexcept { return received_ >= goal_; }

  bool poll(watchdog& watch, auto& features) noexcept {
    if (finished()) return true;
    const std::size_t wanted = std::min<std::uint64_t>(batch_.size(), goal_ - received_);
    const int polled = receive_cq_.poll({batch_.data(), wanted});
    if (polled <= 0) return polled == 0 || watch.fail(loop_error::kind::poll, polled);
    const ticks time = now();
    for (const ibv_wc& completion : std::span(batch_.data(), static_cast<std::size_t>(polled))) {
      if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
        received_ += static_cast<std::uint64_t>(&completion - batch_.data());
        return watch.fail(loop_error::kind::receive_completion, completion);
      }
      const wr_id_fields id = wr_id_fields::of(completion);
      qp_context& from = args_.qps[id.qp_index];
      from.last_arrival = id.count_or_offset;
      if (const int code = receives_.post(from, id.qp_index); code != 0) [[unlikely]] {
        return watch.fail(loop_error::kind::post_receive, code);
      }
      if (!features.receive_reposted(completion, watch)) return false;
    }
    received_ += static_cast<std::uint64_t>(polled);
    meter_.count(time, received_);
    watch.note_time(time);
    return true;
  }

  /// Ends a timed run, by the peer's count or by our clock. Gives up on lost messages.
  [[gnu::cold, gnu::noinline]] void slow_path() noexcept {
    if (finished() || args_.observed != nullptr) return;
    const std::uint64_t peer_sent = args_.shared->peer_sent.load(std::memory_order_relaxed);
    if (peer_sent != loop_flags::unknown) goal_ = peer_sent;
    if (args_.ends_by_local_clock && meter_.time_is_up()) goal_ = received_;

    const bool may_be_over =
        args_.ends_by_local_clock ? received_ != 0 : peer_sent != loop_flags::unknown;
    if (!args_.lossy || !may_be_over) return;
    if (quiet_since_ == never || received_ != received_when_quiet_) {
      quiet_since_ = now();
      received_when_quiet_ = received_;
    } else if (now() > quiet_since_ + args_.quiet_limit) {
      goal_ = received_;
    }
  }

 private:
  static std::uint64_t expected(const loop_args& args) noexcept {
    if (args.requests == nullptr || args.timed()) return args.count * args.qps.size();
    std::uint64_t sum = 0;
    for (const qp_context& each : args.qps) sum += each.expected_receives;
    return sum;
  }

  const loop_args args_;
  RecvPoster receives_;
  Poller receive_cq_;
  std::vector<ibv_wc> batch_;
  std::uint64_t& received_;
  std::uint64_t goal_;
  rate_meter meter_;
  ticks quiet_since_ = never;
  std::uint64_t received_when_quiet_ = 0;
};

}  // namespace verbench::detail
