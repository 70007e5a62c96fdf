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
template <class Poster, class Extras>
class latency_loop {
 public:
  latency_loop(const job& work, outcome& found)
      : work_(work),
        to_(work.lanes.front()),
        found_(found),
        measured_(found.round_trips),
        poster_(to_, 0, work, storage_),
        receives_(work),
        extras_(work, found, !fetches(verb), fetches(verb) ? work.send_cq : work.receive_cq),
        watch_(work, found.problem),
        local_(to_.local),
        millisecond_(work.clock.to_ticks(std::chrono::milliseconds(1))) {
    poster_.signal(0, request_id{0, 1}.packed());
    if (work.observed != nullptr) work.observed->attach(found, sent_, received_, &measured_);
  }

  void run() {
    {
      const shift on_duty(work_, found_);
      take_all_turns();
      if (!watch_.failed()) await_sends(0);
    }
    measured_.flush();
    found_.sent = sent_;
    found_.received = received_;
    if constexpr (verb == verb_kind::compare_swap) to_.next_request.lap += posted_;
    to_.last_turn = static_cast<std::byte>(received_);
  }

 private:
  static constexpr verb_kind verb = Poster::verb;

  enum class news : std::uint8_t { none, some, fault };

  void take_all_turns() noexcept {
    const std::uint64_t missed = work_.initiates ? 0 : 1;  // A responder starts half-way round.
    const std::uint64_t warm_turns = work_.warmup - std::min(work_.warmup, missed);
    if (missed != 0 && !await_answer()) return;
    stamp_ = extras_.pause(now(), watch_);
    if (!post() || (missed != 0 && !tidy_up())) return;

    bool ok = turns(warm_turns, never, unmeasured_);
    if (work_.timed()) {
      end_ = stamp_ + work_.duration;
      ok = ok && pass_first_margin();
      ok = ok && turns(endless, end_ - work_.margin, measured_);
      ok = ok && turns(endless, work_.initiates ? end_ : never, unmeasured_);
      if (ok) last_turn(unmeasured_);
    } else {
      ok = ok && turns(work_.warmup + work_.count - 1 - warm_turns, never, measured_);
      if (ok && work_.initiates) last_turn(measured_);
    }
  }

  /// The round trip that is under way as the margin ends is the first sample, so no stall is
  /// missed.
  bool pass_first_margin() noexcept {
    if (work_.margin == 0) return turns(1, never, measured_);
    if (!turns(endless, stamp_ + work_.margin, unmeasured_)) return false;
    extras_.record(unmeasured_.latest(), measured_);
    return true;
  }

  /// A sample runs from one post to the next. The bookkeeping follows the post, so that it
  /// overlaps the message's flight instead of adding to it.
  [[gnu::noinline, gnu::flatten]] bool turns(std::uint64_t count, ticks until,
                                             sampler& samples) noexcept {
    if (stamp_ >= until) return true;
    for (ticks next_look = std::min(until, stamp_ + millisecond_); count != 0; --count) {
      if (!await_answer()) return false;
      const ticks time = now();
      const ticks sample = extras_.sample(time - stamp_);
      stamp_ = extras_.pause(time, watch_);
      if (!post()) return false;
      extras_.record(sample, samples);
      if (!tidy_up()) return false;
      if (stamp_ >= next_look) [[unlikely]] {
        if (!attend()) return false;
        if (stamp_ >= until) break;
        next_look = std::min(until, stamp_ + millisecond_);
      }
    }
    return true;
  }

  /// Awaits the last answer, and gives none.
  void last_turn(sampler& samples) noexcept {
    if (!await_answer()) return;
    extras_.record(extras_.sample(now() - stamp_), samples);
    tidy_up();
  }

  bool post() noexcept {
    const cursor at = extras_.place_for(posted_++);
    std::byte* source = local_;
    if constexpr (verb == verb_kind::write) {
      // The message before may not have completed, so two copies take turns.
      source += (posted_ & 1) * work_.twin_offset;
      source[at.offset + poster_.size() - 1] = static_cast<std::byte>(posted_);
      poster_.send_from(source, to_);
    }
    poster_.open();
    poster_.add(0, {address_of(source) + at.offset, to_.next_request.lap + at.lap});
    const int code = poster_.ring(0);
    if (code != 0) [[unlikely]]
      return watch_.fail(fault::kind::post_send, code);
    return true;
  }

  bool await_answer() noexcept {
    news heard = poll_answer();
    for (; heard == news::none; heard = poll_answer()) {
      extras_.rest(watch_);
      if (watch_.due() && !attend()) [[unlikely]]
        return false;
    }
    return heard == news::some;
  }

  news poll_answer() noexcept {
    if constexpr (takes_receive(verb) && !Extras::may_share_cq) {
      return poll(work_.receive_cq, true);
    } else if constexpr (takes_receive(verb)) {
      // A poll for either kind of completion may bring the other.
      if (received_ == answered_ && poll(work_.receive_cq, true) == news::fault) return news::fault;
      if (received_ == answered_) return news::none;
      ++answered_;
      return news::some;
    } else if constexpr (verb == verb_kind::write) {
      const std::atomic_ref last_byte(to_.exposed[extras_.slot_of(received_) + poster_.size() - 1]);
      const auto awaited = static_cast<std::byte>(received_ + 1);
      if (last_byte.load(std::memory_order_acquire) != awaited) return news::none;
      ++received_;
      return news::some;
    } else {
      return poll(work_.send_cq, false);
    }
  }

  /// Replaces the receive just used, and frees the slot of the message before the one in flight.
  bool tidy_up() noexcept {
    if constexpr (takes_receive(verb)) {
      const int code = receives_.post(to_, 0);
      if (code != 0) [[unlikely]]
        return watch_.fail(fault::kind::post_receive, code);
    }
    return fetches(verb) || await_sends(1);
  }

  [[gnu::always_inline]] bool await_sends(std::uint64_t left_in_flight) noexcept {
    while (posted_ - sent_ > left_in_flight) {
      const news heard = poll(work_.send_cq, false);
      if (heard == news::fault) return false;
      if (heard == news::none && watch_.due() && !watch_.check(sent_ + received_)) [[unlikely]]
        return false;
    }
    return true;
  }

  news poll(ibv_cq* cq, bool for_receive) noexcept {
    const int polled = ibv_poll_cq(cq, 1, &completion_);
    if (polled == 0) return news::none;
    if (polled < 0 || completion_.status != IBV_WC_SUCCESS) [[unlikely]] {
      note_fault(polled, for_receive);
      return news::fault;
    }
    if constexpr (Extras::may_share_cq) for_receive = (completion_.opcode & IBV_WC_RECV) != 0;
    ++(for_receive ? received_ : sent_);
    return news::some;
  }

  [[gnu::always_inline]] void note_fault(int polled, bool for_receive) noexcept {
    if (polled < 0) {
      watch_.fail(fault::kind::poll, polled);
    } else {
      watch_.fail(for_receive ? fault::kind::receive_completion : fault::kind::send_completion,
                  completion_);
    }
  }

  /// An answer never comes if our own message failed, or if the peer's time is up.
  [[gnu::cold, gnu::noinline]] bool attend() noexcept {
    if (!fetches(verb) && poll(work_.send_cq, false) == news::fault) return false;
    if (!watch_.check(sent_ + received_)) return false;
    if (work_.own_timer) return now() < end_;
    return work_.initiates || !work_.timed() ||
           work_.shared->peer_sent.load(std::memory_order_relaxed) == signals::unknown;
  }

  const job work_;
  lane& to_;
  outcome& found_;
  sampler measured_;
  sampler unmeasured_;
  typename Poster::storage storage_;
  Poster poster_;
  typename Extras::latency_receives receives_;
  [[no_unique_address]] Extras extras_;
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
