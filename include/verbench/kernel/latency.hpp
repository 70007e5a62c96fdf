#pragma once
// The latency loop.

#include <infiniband/verbs.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/timed_section.hpp>
#include <verbench/kernel/watchdog.hpp>
#include <verbench/measure/sampler.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

/// One message at a time, and the wait for what answers it: a receive, the last byte of the peer's
/// write, or a read's or atomic's own completion. Both ends of a ping-pong run this.
template <class Poster, class Features>
class latency_loop {
 public:
  latency_loop(const loop_args& args, loop_result& found)
      : args_(args),
        to_(args.qps.front()),
        found_(found),
        measured_(found.round_trips),
        poster_(to_, 0, args, storage_),
        receives_(args),
        features_(args, found, !is_read_or_atomic(verb),
                  is_read_or_atomic(verb) ? args.send_cq : args.receive_cq),
        watch_(args, found.problem),
        local_(to_.send_buffer),
        millisecond_(args.clock.to_ticks(std::chrono::milliseconds(1))) {
    poster_.signal(0, wr_id_fields{0, 1}.packed());
    if (args.observed != nullptr) args.observed->attach(found, sent_, received_, &measured_);
  }

  void run() {
    {
      const timed_section timed(args_, found_);
      run_iterations();
      if (!watch_.failed()) await_sends(0);
    }
    measured_.flush();
    found_.sent = sent_;
    found_.received = received_;
    if constexpr (verb == verb_kind::compare_swap) to_.next_request.wraps += posted_;
    to_.last_turn = static_cast<std::byte>(received_);
  }

 private:
  static constexpr verb_kind verb = Poster::verb;

  enum class poll_status : std::uint8_t { none, some, error };

  void run_iterations() noexcept {
    const std::uint64_t missed = args_.initiates ? 0 : 1;  // A responder starts half-way round.
    const std::uint64_t warm_turns = args_.warmup - std::min(args_.warmup, missed);
    if (missed != 0 && !await_answer()) return;
    stamp_ = features_.pause(now(), watch_);
    if (!post() || (missed != 0 && !repost_and_drain())) return;

    bool ok = iterate(warm_turns, never, unmeasured_);
    if (args_.timed()) {
      end_ = stamp_ + args_.duration;
      ok = ok && pass_first_margin();
      ok = ok && iterate(endless, end_ - args_.margin, measured_);
      ok = ok && iterate(endless, args_.initiates ? end_ : never, unmeasured_);
      if (ok) last_turn(unmeasured_);
    } else {
      ok = ok && iterate(args_.warmup + args_.count - 1 - warm_turns, never, measured_);
      if (ok && args_.initiates) last_turn(measured_);
    }
  }

  /// The round trip that is under way as the margin ends is the first sample, so no stall is
  /// missed.
  bool pass_first_margin() noexcept {
    if (args_.margin == 0) return iterate(1, never, measured_);
    if (!iterate(endless, stamp_ + args_.margin, unmeasured_)) return false;
    features_.record(unmeasured_.latest(), measured_);
    return true;
  }

  /// A sample runs from one post to the next. The bookkeeping follows the post, so that it
  /// overlaps the message's flight instead of adding to it.
  [[gnu::noinline, gnu::flatten]] bool iterate(std::uint64_t count, ticks until,
                                               sampler& samples) noexcept {
    if (stamp_ >= until) return true;
    for (ticks next_look = std::min(until, stamp_ + millisecond_); count != 0; --count) {
      if (!await_answer()) return false;
      const ticks time = now();
      const ticks sample = features_.sample(time - stamp_);
      stamp_ = features_.pause(time, watch_);
      if (!post()) return false;
      features_.record(sample, samples);
      if (!repost_and_drain()) return false;
      if (stamp_ >= next_look) [[unlikely]] {
        if (!slow_path()) return false;
        if (stamp_ >= until) break;
        next_look = std::min(until, stamp_ + millisecond_);
      }
    }
    return true;
  }

  /// Awaits the last answer, and gives none.
  void last_turn(sampler& samples) noexcept {
    if (!await_answer()) return;
    features_.record(features_.sample(now() - stamp_), samples);
    repost_and_drain();
  }

  bool post() noexcept {
    const ring_offset at = features_.place_for(posted_++);
    std::byte* source = local_;
    if constexpr (verb == verb_kind::write) {
      // The message before may not have completed, so two copies take turns.
      source += (posted_ & 1) * args_.second_buffer_offset;
      source[at.offset + poster_.size() - 1] = static_cast<std::byte>(posted_);
      poster_.send_from(source, to_);
    }
    poster_.start();
    poster_.add(0, {address_of(source) + at.offset, to_.next_request.wraps + at.wraps});
    const int code = poster_.submit(0);
    if (code != 0) [[unlikely]]
      return watch_.fail(loop_error::kind::post_send, code);
    return true;
  }

  bool await_answer() noexcept {
    poll_status status = poll_answer();
    for (; status == poll_status::none; status = poll_answer()) {
      features_.wait_for_event(watch_);
      if (watch_.due() && !slow_path()) [[unlikely]]
        return false;
    }
    return status == poll_status::some;
  }

  poll_status poll_answer() noexcept {
    if constexpr (consumes_recv(verb) && !Features::may_share_cq) {
      return poll(args_.receive_cq, true);
    } else if constexpr (consumes_recv(verb)) {
      // A poll for either kind of completion may bring the other.
      if (received_ == answered_ && poll(args_.receive_cq, true) == poll_status::error)
        return poll_status::error;
      if (received_ == answered_) return poll_status::none;
      ++answered_;
      return poll_status::some;
    } else if constexpr (verb == verb_kind::write) {
      const std::atomic_ref last_byte(
          to_.target_buffer[features_.slot_of(received_) + poster_.size() - 1]);
      const auto awaited = static_cast<std::byte>(received_ + 1);
      if (last_byte.load(std::memory_order_acquire) != awaited) return poll_status::none;
      ++received_;
      return poll_status::some;
    } else {
      return poll(args_.send_cq, false);
    }
  }

  /// Replaces the receive just used, and frees the slot of the message before the one in flight.
  bool repost_and_drain() noexcept {
    if constexpr (consumes_recv(verb)) {
      const int code = receives_.post(to_, 0);
      if (code != 0) [[unlikely]]
        return watch_.fail(loop_error::kind::post_receive, code);
    }
    return is_read_or_atomic(verb) || await_sends(1);
  }

  [[gnu::always_inline]] bool await_sends(std::uint64_t left_in_flight) noexcept {
    while (posted_ - sent_ > left_in_flight) {
      const poll_status status = poll(args_.send_cq, false);
      if (status == poll_status::error) return false;
      if (status == poll_status::none && watch_.due() && !watch_.check(sent_ + received_))
          [[unlikely]]
        return false;
    }
    return true;
  }

  poll_status poll(ibv_cq* cq, bool for_receive) noexcept {
    const int polled = ibv_poll_cq(cq, 1, &completion_);
    if (polled == 0) return poll_status::none;
    if (polled < 0 || completion_.status != IBV_WC_SUCCESS) [[unlikely]] {
      note_fault(polled, for_receive);
      return poll_status::error;
    }
    if constexpr (Features::may_share_cq) for_receive = (completion_.opcode & IBV_WC_RECV) != 0;
    ++(for_receive ? received_ : sent_);
    return poll_status::some;
  }

  [[gnu::always_inline]] void note_fault(int polled, bool for_receive) noexcept {
    if (polled < 0) {
      watch_.fail(loop_error::kind::poll, polled);
    } else {
      watch_.fail(
          for_receive ? loop_error::kind::receive_completion : loop_error::kind::send_completion,
          completion_);
    }
  }

  /// An answer never comes if our own message failed, or if the peer's time is up.
  [[gnu::cold, gnu::noinline]] bool slow_path() noexcept {
    if (!is_read_or_atomic(verb) && poll(args_.send_cq, false) == poll_status::error) return false;
    if (!watch_.check(sent_ + received_)) return false;
    if (args_.ends_by_local_clock) return now() < end_;
    return args_.initiates || !args_.timed() ||
           args_.shared->peer_sent.load(std::memory_order_relaxed) == loop_flags::unknown;
  }

  const loop_args args_;
  qp_context& to_;
  loop_result& found_;
  sampler measured_;
  sampler unmeasured_;
  typename Poster::storage storage_;
  Poster poster_;
  typename Features::latency_receives receives_;
  [[no_unique_address]] Features features_;
  watchdog watch_;
  std::byte* local_;
  ticks millisecond_;
  ibv_wc completion_{};
  std::uint64_t posted_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t answered_ = 0;
  ticks stamp_ = 0;
  ticks end_ = never;
};

}  // namespace verbench::detail
