#pragma once
// The latency loop.

#include <infiniband/verbs.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <verbench/kernel/features/loopback_reader.hpp>
#include <verbench/kernel/poller.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/recv_poster.hpp>
#include <verbench/kernel/timed_section.hpp>
#include <verbench/measure/sampler.hpp>

namespace verbench::detail {

/// The data of a `latency_loop` that is the same in every instantiation, so they share its code.
class latency_base {
 protected:
  [[gnu::noinline]] latency_base(const loop_args& args, loop_result& found)
      : args_(args),
        to_(args.qps.front()),
        found_(found),
        measured_(found.round_trips),
        send_buffer_(to_.send_buffer),
        millisecond_(args.clock.to_ticks(std::chrono::milliseconds(1))) {
    if (args.observed != nullptr) args.observed->attach(found, sent_, received_, &measured_);
  }
  [[gnu::noinline]] ~latency_base() = default;

  [[gnu::noinline]] void write_result(verb_kind verb) noexcept {
    measured_.flush();
    found_.sent = sent_ - args_.first_number;
    found_.received = received_ - args_.first_number;
    if (verb == verb_kind::compare_swap) to_.next_request.wraps += posted_;
    to_.last_byte = static_cast<std::byte>(received_);
  }

  const loop_args args_;
  qp_context& to_;
  loop_result& found_;
  sampler measured_;
  sampler unmeasured_;
  std::byte* send_buffer_;
  ticks millisecond_;
  std::uint64_t posted_ = args_.first_number;
  std::uint64_t sent_ = posted_;
  std::uint64_t received_ = posted_;
  std::uint64_t answered_ = 0;  ///< With one CQ for both directions: the receives acted on.
  ticks posted_at_ = 0;         ///< When the current sample began.
  ticks end_ = never;
};

/// Posts one message at a time, and waits for its answer. The answer is a receive completion, the
/// last byte of the peer's write, or the completion of a read or an atomic. Both ends of a
/// ping-pong run this loop. `Poster` is a `poster` of one verb, or `requests_in_turn`.
template <class Poster, recv_poster RecvPoster, poller Poller, class Features>
class latency_loop : latency_base {
 public:
  latency_loop(const loop_args& args, loop_result& found)
      : latency_base(args, found),
        poster_state_(to_, 0, args, verb),
        poster_(poster_state_),
        receives_(args),
        send_cq_(args.send_cq),
        receive_cq_(args.receive_cq),
        features_(args, found, verb),
        watch_(args, found.problem) {
    if constexpr (takes_addresses<Poster>) poster_.signal(0, wr_id_fields{0, 1}.packed());
  }

  void run() {
    {
      const timed_section timed(args_, found_);
      run_phases();
      if (!watch_.failed()) await_sends(0);
    }
    write_result(verb);
  }

 private:
  static constexpr verb_kind verb = Poster::verb;

  void run_phases() noexcept {
    // The responder's first round trip is only the second half of one.
    const std::uint64_t missed = args_.initiates ? 0 : 1;
    const std::uint64_t warmup = args_.warmup - std::min(args_.warmup, missed);
    if (!prepare_next_write() || (missed != 0 && !await_answer())) return;
    posted_at_ = features_.pause(now(), watch_);
    if (!post() || !(missed != 0 ? repost_and_drain() : prepare_next_write())) return;

    bool ok = iterate(warmup, never, unmeasured_);
    if (args_.timed()) {
      end_ = posted_at_ + args_.duration;
      ok = ok && pass_first_margin();
      ok = ok && iterate(endless, end_ - args_.margin, measured_);
      ok = ok && iterate(endless, args_.initiates ? end_ : never, unmeasured_);
    } else {
      ok = ok && iterate(args_.warmup + args_.count - 1 - warmup, never, measured_);
      ok = ok && args_.initiates;
    }
    if (ok) await_last_answer(args_.timed() ? unmeasured_ : measured_);
  }

  /// The round trip that spans the end of the margin is the first sample, so no stall is missed.
  bool pass_first_margin() noexcept {
    if (args_.margin == 0) return iterate(1, never, measured_);
    if (!iterate(endless, posted_at_ + args_.margin, unmeasured_)) return false;
    features_.record(unmeasured_.latest(), measured_);
    return true;
  }

  /// The timed loop. A sample lasts from one post to the next. The bookkeeping comes after the
  /// post, so that it runs while the message is in flight and adds nothing to the sample.
  [[gnu::noinline, gnu::flatten]] bool iterate(std::uint64_t count, ticks until,
                                               sampler& samples) noexcept {
    if (posted_at_ >= until) return true;
    for (ticks next_check = std::min(until, posted_at_ + millisecond_); count != 0; --count) {
      if (!await_answer()) return false;
      const ticks time = now();
      const ticks sample = features_.sample(time - posted_at_);
      posted_at_ = features_.pause(time, watch_);
      if (!post()) return false;
      features_.record(sample, samples);
      if (!repost_and_drain()) return false;
      if (posted_at_ >= next_check) [[unlikely]] {
        if (!slow_path()) return false;
        if (posted_at_ >= until) break;
        next_check = std::min(until, posted_at_ + millisecond_);
      }
    }
    return true;
  }

  void await_last_answer(sampler& samples) noexcept {
    if (!await_answer()) return;
    features_.record(features_.sample(now() - posted_at_), samples);
    repost_and_drain();
  }

  bool post() noexcept {
    int code = 0;
    if constexpr (takes_addresses<Poster>) {
      code = post_from_buffer();
    } else {
      ++posted_;
      code = poster_.post_next();
    }
    if (code != 0) [[unlikely]]
      return watch_.fail(loop_error::kind::post_send, code);
    return true;
  }

  [[gnu::always_inline]] int post_from_buffer() noexcept {
    const ring_offset at = features_.next_offset(posted_++);
    std::byte* source = send_buffer_;
    if constexpr (verb == verb_kind::write) {
      // The message before may not have completed, so two buffers alternate.
      source += (posted_ & 1) * args_.second_buffer_offset;
      if (!polls_through_nic())
        source[at.offset + poster_.size() - 1] = static_cast<std::byte>(posted_);
      poster_.send_from(source, to_);
    }
    poster_.start();
    poster_.add(0, {address_of(source) + at.offset, to_.next_request.wraps + at.wraps});
    return poster_.submit(0, 1);
  }

  bool await_answer() noexcept {
    poll_status status = poll_answer();
    for (; status == poll_status::empty; status = poll_answer()) {
      features_.wait_for_event(watch_);
      if (watch_.due() && !slow_path()) [[unlikely]]
        return false;
    }
    return status == poll_status::completed;
  }

  poll_status poll_answer() noexcept {
    if constexpr (consumes_recv(verb) && !Features::may_share_cq) {
      return poll(receive_cq_, true);
    } else if constexpr (consumes_recv(verb)) {
      // With one CQ, a poll for a send may already have taken this receive, and the reverse.
      if (received_ == answered_ && poll(receive_cq_, true) == poll_status::failed)
        return poll_status::failed;
      if (received_ == answered_) return poll_status::empty;
      ++answered_;
      return poll_status::completed;
    } else if constexpr (verb == verb_kind::write && !takes_addresses<Poster>) {
      const poll_status status = poster_.poll_last_byte(watch_, sent_ + received_);
      if (status == poll_status::completed) ++received_;
      return status;
    } else if constexpr (verb == verb_kind::write) {
      std::byte* const last_byte =
          to_.target_buffer + features_.target_offset(received_) + poster_.size() - 1;
      const auto awaited = static_cast<std::byte>(received_ + 1);
      if (polls_through_nic()) {
        const auto found = to_.last_bytes->load(last_byte, watch_, sent_ + received_);
        watch_.note_slow_poll();
        if (found != awaited) return found ? poll_status::empty : poll_status::failed;
      } else if (std::atomic_ref(*last_byte).load(std::memory_order_acquire) != awaited) {
        return poll_status::empty;
      }
      ++received_;
      return poll_status::completed;
    } else {
      return poll(send_cq_, false);
    }
  }

  /// Reposts the receive just used, and waits for all sends but the latest to complete.
  bool repost_and_drain() noexcept {
    if constexpr (consumes_recv(verb)) {
      std::uint32_t qp_index = 0;
      if constexpr (!takes_addresses<Poster>) qp_index = poster_.note_receive(receive_cq_.latest());
      const int code = receives_.post((&to_)[qp_index], qp_index);
      if (code != 0) [[unlikely]]
        return watch_.fail(loop_error::kind::post_receive, code);
    }
    return is_read_or_atomic(verb) || (await_sends(1) && prepare_next_write());
  }

  [[nodiscard]] bool polls_through_nic() const noexcept {
    return Features::may_poll_through_nic && args_.features.polls_through_nic;
  }

  /// Runs while the latest write is in flight. On device memory, the NIC sets the last byte of the
  /// next one. With a ring, the last byte of the latest arrival is cleared instead.
  bool prepare_next_write() noexcept {
    if constexpr (verb == verb_kind::write && !takes_addresses<Poster>) {
      return poster_.clear_last_byte(watch_, sent_ + received_);
    } else if constexpr (verb == verb_kind::write && Features::may_poll_through_nic) {
      if (!polls_through_nic()) return true;
      const std::uint64_t next = posted_ + 1;
      std::byte* const message =
          send_buffer_ + ((next & 1) * args_.second_buffer_offset) + features_.coming_offset();
      return to_.last_bytes->store(message + poster_.size() - 1, static_cast<std::byte>(next),
                                   watch_, sent_ + received_);
    } else {
      return true;
    }
  }

  [[gnu::always_inline]] bool await_sends(std::uint64_t left_in_flight) noexcept {
    while (posted_ - sent_ > left_in_flight) {
      const poll_status status = poll(send_cq_, false);
      if (status == poll_status::failed) return false;
      if (status == poll_status::empty && watch_.due() && !watch_.check(sent_ + received_))
          [[unlikely]]
        return false;
    }
    return true;
  }

  [[gnu::always_inline]] poll_status poll(Poller& cq, bool for_receive) noexcept {
    using enum loop_error::kind;
    if constexpr (Features::may_log_timestamps) {
      if (features_.timestamps().enabled()) {
        const poll_status status = features_.timestamps().poll_one(for_receive, watch_);
        if (status == poll_status::completed) ++(for_receive ? received_ : sent_);
        return status;
      }
    }
    const poll_status status =
        cq.poll_one(watch_, for_receive ? receive_completion : send_completion);
    if (status != poll_status::completed) return status;
    if constexpr (Features::may_share_cq) for_receive = (cq.latest().opcode & IBV_WC_RECV) != 0;
    ++(for_receive ? received_ : sent_);
    return status;
  }

  /// Stops the wait for an answer that cannot come: our own send failed, or the peer's time is up.
  [[gnu::cold, gnu::noinline]] bool slow_path() noexcept {
    if (!is_read_or_atomic(verb) && poll(send_cq_, false) == poll_status::failed) return false;
    if (!watch_.check(sent_ + received_)) return false;
    if (args_.ends_by_local_clock) return now() < end_;
    return args_.initiates || !args_.timed() ||
           args_.shared->peer_sent.load(std::memory_order_relaxed) == loop_flags::unknown;
  }

  typename Poster::state poster_state_;
  Poster poster_;
  RecvPoster receives_;
  Poller send_cq_;
  Poller receive_cq_;
  [[no_unique_address]] Features features_;
  watchdog watch_;
};

}  // namespace verbench::detail
