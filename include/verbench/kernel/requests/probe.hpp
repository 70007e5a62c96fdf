#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>

#include <verbench/kernel/poller.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/requests/arrivals.hpp>
#include <verbench/kernel/requests/timer.hpp>

namespace verbench::detail {

/// A light Poisson stream of one request beside a mix, timed from when each was due. Like a credit
/// write, a probe's completion stands for 0 messages, so no figure of the mix includes it.
template <poster Poster>
class probe_stream {
 public:
  /// `args.qps` holds the mix's QPs, and a probe's own QP lies just behind them.
  probe_stream(const loop_args& args, loop_result& found)
      : request_(args.requests->probe.value()),
        state_(*(args.qps.data() + (args.requests->has_probe_qp ? args.qps.size() : 0)), 0,
               with_single_posts(args), verb_kind::mix),
        gaps_(args.requests->probe_gap, true, {~args.requests->seed, args.qps.front().ordinal}),
        timer_(1, probe_slots, args.requests->completes_in_any_order, found.latency_by_class),
        send_cq_(args.send_cq),
        waited_(found.load.probes_held_back) {}

  void start(ticks time) noexcept { due_ = time + static_cast<ticks>(gaps_.next()); }

  [[nodiscard]] bool is_idle() const noexcept { return in_flight_ == 0; }

  void post_if_due(ticks time, watchdog& watch) noexcept {
    if (time >= due_ && in_flight_ != probe_slots) [[unlikely]]
      post(watch);
  }

  /// Takes the first of `completions`.
  void record(std::span<const ibv_wc>& completions, ticks time) noexcept {
    std::span<const ibv_wc> first = completions.first(1);
    completions = completions.subspan(1);
    if (in_flight_-- == probe_slots && time >= due_) ++waited_;
    timer_.record_run(first, time);
  }

  /// Call this when nothing else is in flight.
  void drain(watchdog& watch) noexcept {
    while (!is_idle() && !watch.failed()) {
      if (send_cq_.poll_one(watch, loop_error::kind::send_completion) == poll_status::completed) {
        std::span completion(&send_cq_.latest(), 1);
        record(completion, now());
      } else if (!watch.failed() && watch.due()) {
        watch.check(in_flight_);
      }
    }
  }

 private:
  static loop_args with_single_posts(loop_args args) {
    args.post_list = 1;
    return args;
  }

  [[gnu::noinline]] void post(watchdog& watch) noexcept {
    Poster posting(state_);
    posting.signal(0, 0);
    posting.start();
    posting.add(0, {&request_, timer_.take_ticket(0, due_)});
    if (const int code = posting.submit(0, 1); code != 0) {
      watch.fail(loop_error::kind::post_send, code);
      return;
    }
    timer_.note_posted(0, 1);
    ++in_flight_;
    due_ += static_cast<ticks>(gaps_.next());
  }

  request request_;
  typename Poster::state state_;
  gap_source gaps_;
  request_timer timer_;
  poll_cq_poller send_cq_;
  std::uint64_t& waited_;
  ticks due_ = never;
  std::uint32_t in_flight_ = 0;
};

}  // namespace verbench::detail
