#pragma once
// The latency loop.

#include <infiniband/verbs.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/shift.hpp>
#include <verbench/kernel/watchdog.hpp>
#include <verbench/measure/histogram.hpp>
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
        poster_(to_, 0, work, storage_),
        receives_(work),
        extras_(work, found, !fetches(verb), fetches(verb) ? work.send_cq : work.receive_cq),
        watch_(work, found.problem),
        to_post_(work.warmup + work.count) {
    poster_.signal(0, request_id{0, 1}.packed());
  }

  void run() {
    const shift on_duty(work_, found_);
    const std::uint64_t missed = work_.initiates ? 0 : 1;  // A responder starts half-way round.
    const std::uint64_t warm_turns = work_.warmup - std::min(work_.warmup, missed);
    if (missed != 0 && !await_answer()) return;
    stamp_ = extras_.pause(now(), watch_);
    if (!post() || (missed != 0 && !tidy_up())) return;

    bool ok = turns(warm_turns, never, unmeasured_);
    if (work_.timed()) {
      end_ = stamp_ + work_.duration;
      ok = ok && turns(endless, stamp_ + work_.margin, unmeasured_);
      ok = ok && turns(1, never, found_.round_trips);
      ok = ok && turns(endless, end_ - work_.margin, found_.round_trips);
      ok = ok && turns(endless, work_.initiates ? end_ : never, unmeasured_);
      to_post_ = posted_;
      if (ok) turns(1, never, unmeasured_);
    } else if (ok) {
      turns(to_post_ - missed - warm_turns, never, found_.round_trips);
    }
    to_.last_turn = static_cast<std::byte>(found_.received);
    if (!watch_.failed()) await_sends(0);
  }

 private:
  static constexpr verb_kind verb = Poster::verb;

  /// A sample runs from one post to the next. The bookkeeping follows the post, so that it
  /// overlaps the message's flight instead of adding to it.
  [[gnu::noinline, gnu::flatten]] bool turns(std::uint64_t count, ticks until,
                                             histogram& samples) noexcept {
    for (; count != 0 && stamp_ < until; --count) {
      if (!await_answer()) return false;
      const ticks time = now();
      const ticks sample = extras_.sample(time - stamp_);
      if (posted_ != to_post_) {
        stamp_ = extras_.pause(time, watch_);
        if (!post()) return false;
      }
      extras_.record(sample, samples);
      watch_.note_time(time);
      if (!tidy_up()) return false;
    }
    return true;
  }

  bool post() noexcept {
    cursor at = extras_.place_for(posted_++);
    at.lap += to_.next_request.lap;
    if constexpr (verb == verb_kind::write) {
      // The message before may not have completed, so two copies take turns.
      std::byte* const copy = to_.local + ((posted_ & 1) * work_.twin_offset);
      copy[at.offset + work_.size - 1] = static_cast<std::byte>(posted_);
      poster_.send_from(copy);
    }
    poster_.open();
    poster_.add(0, at);
    const int code = poster_.ring(0);
    return code == 0 || watch_.fail(fault::kind::post_send, code);
  }

  bool await_answer() noexcept {
    for (const std::uint64_t before = answered_++; answers() == before;) {
      if (watch_.due() && !attend()) [[unlikely]]
        return false;
      if (!poll_answer()) return false;
      if (answers() == before) extras_.rest(watch_);
    }
    return true;
  }

  [[nodiscard]] std::uint64_t answers() const noexcept {
    return fetches(verb) ? found_.sent : found_.received;
  }

  bool poll_answer() noexcept {
    if constexpr (takes_receive(verb)) {
      return poll(work_.receive_cq, found_.received, fault::kind::receive_completion);
    } else if constexpr (verb == verb_kind::write) {
      const std::atomic_ref last_byte(
          to_.exposed[extras_.slot_of(found_.received) + work_.size - 1]);
      const auto awaited = static_cast<std::byte>(found_.received + 1);
      if (last_byte.load(std::memory_order_acquire) == awaited) ++found_.received;
      return true;
    } else {
      return poll_sends();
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

  bool await_sends(std::uint64_t left_in_flight) noexcept {
    while (posted_ - found_.sent > left_in_flight) {
      if (!poll_sends()) return false;
      if (watch_.due() && !watch_.check(found_.sent + found_.received)) [[unlikely]]
        return false;
    }
    return true;
  }

  bool poll_sends() noexcept {
    return poll(work_.send_cq, found_.sent, fault::kind::send_completion);
  }

  bool poll(ibv_cq* cq, std::uint64_t& completed, fault::kind on_error) noexcept {
    const int polled = ibv_poll_cq(cq, 1, &completion_);
    if (polled <= 0) return polled == 0 || watch_.fail(fault::kind::poll, polled);
    if (completion_.status != IBV_WC_SUCCESS) [[unlikely]]
      return watch_.fail(on_error, completion_);
    ++extras_.count_for(completion_, completed);
    return true;
  }

  /// An answer never comes if our own message failed, or if the peer's time is up.
  [[gnu::cold, gnu::noinline]] bool attend() noexcept {
    if (!fetches(verb) && !poll_sends()) return false;
    if (!watch_.check(found_.sent + found_.received)) return false;
    if (work_.own_timer) return now() < end_;
    return work_.initiates || !work_.timed() ||
           work_.shared->peer_sent.load(std::memory_order_relaxed) == signals::unknown;
  }

  const job work_;
  lane& to_;
  outcome& found_;
  histogram unmeasured_;
  typename Poster::storage storage_;
  Poster poster_;
  typename Extras::receives receives_;
  [[no_unique_address]] Extras extras_;
  watchdog watch_;
  ibv_wc completion_{};
  std::uint64_t posted_ = 0;
  std::uint64_t answered_ = 0;
  std::uint64_t to_post_;
  ticks stamp_ = 0;
  ticks end_ = never;
};

}  // namespace verbench::detail
