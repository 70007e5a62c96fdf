#pragma once
// Latency under load on raw Ethernet: the client sends bursts, and the server replies to every Nth
// frame. Both sides run the bandwidth loop, with a policy that decides when a frame may be posted.
//
// A reply does not say which frame it answers, so the client matches them by counting. One lost
// frame would shift every later match, and so the run fails unless every reply arrives.

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <verbench/kernel/bandwidth.hpp>
#include <verbench/kernel/features/token_bucket.hpp>
#include <verbench/kernel/receiver.hpp>
#include <verbench/kernel/sender.hpp>

namespace verbench::detail {

/// The part of a bandwidth loop's feature policy that neither side uses.
struct burst_policy {
  static constexpr bool may_post_singly = true;
  static bool polls_sends() noexcept { return true; }
  static bool send_completed(wr_id_fields /*id*/, ticks /*time*/, watchdog& /*watch*/) noexcept {
    return true;
  }
};

/// The server's policy. It allows one reply for each `reply_every` frames that have arrived.
class burst_responder : public burst_policy {
 public:
  explicit burst_responder(const loop_args& args) noexcept : every_(args.reply_every) {}

  [[nodiscard]] std::uint32_t allowance(std::size_t /*qp_index*/) const noexcept { return owed_; }
  void spend(std::size_t /*qp_index*/, std::uint32_t replies) noexcept { owed_ -= replies; }

  bool receive_reposted(const ibv_wc& /*used*/, watchdog& /*watch*/) noexcept {
    if (++unanswered_ == every_) {
      unanswered_ = 0;
      ++owed_;
    }
    return true;
  }

  static void end_iteration(watchdog& /*watch*/) noexcept {}

 private:
  std::uint32_t every_;
  std::uint32_t unanswered_ = 0;
  std::uint32_t owed_ = 0;
};

/// The client's policy. It allows one post list at a time, so that the loop polls for replies
/// within a burst too. A sample lasts from the post of a frame to the poll that finds its reply.
class burst_initiator : public burst_policy {
 public:
  burst_initiator(const loop_args& args, loop_result& found)
      : bucket_(args),
        found_(found),
        every_(args.reply_every),
        list_(args.post_list),
        burst_(args.features.burst),
        paced_(args.features.burst_period != 0),
        window_(args.receive_depth + 1 - args.features.receive_list),
        posted_at_(std::bit_ceil(((window_ + list_) / every_) + 2)) {
    // Resizing touches every page now, so that the loop takes no page faults.
    if (args.features.keeps_samples) found.samples.resize(args.count / every_);
  }

  std::uint32_t allowance(std::size_t qp_index) noexcept {
    const bool awaits_reply = asked_ != answered_;
    // More frames in flight could overrun the server's receive queue.
    if (awaits_reply && ((asked_ - answered_) * every_) + since_asked_ + list_ > window_) return 0;
    // With no rate limit, a burst begins when the one before has been answered.
    if (!paced_ && left_of_burst_ < list_ && !awaits_reply) left_of_burst_ += burst_;
    posting_at_ = now();
    return std::min(list_, paced_ ? bucket_.allowance_at(posting_at_, qp_index) : left_of_burst_);
  }

  void spend(std::size_t qp_index, std::uint32_t frames) noexcept {
    if (paced_) {
      bucket_.spend(qp_index, frames);
    } else {
      left_of_burst_ -= frames;
    }
    for (since_asked_ += frames; since_asked_ >= every_; since_asked_ -= every_)
      posted_at_[asked_++ & (posted_at_.size() - 1)] = posting_at_;
  }

  bool receive_reposted(const ibv_wc& /*used*/, watchdog& watch) noexcept {
    if (answered_ == asked_) [[unlikely]]
      return watch.fail(loop_error::kind::surplus_reply);
    if (polled_at_ == 0) polled_at_ = now();
    const ticks sample = polled_at_ - posted_at_[answered_ & (posted_at_.size() - 1)];
    found_.round_trips.record(sample);
    if (answered_ < found_.samples.size()) found_.samples[answered_] = sample;
    ++answered_;
    return true;
  }

  void end_iteration(watchdog& /*watch*/) noexcept { polled_at_ = 0; }

 private:
  token_bucket bucket_;
  loop_result& found_;
  std::uint32_t every_;
  std::uint32_t list_;
  std::uint32_t burst_;
  bool paced_;
  std::uint32_t window_;          ///< The most frames in flight, unless a reply needs more.
  std::vector<ticks> posted_at_;  ///< A ring, with an entry for each awaited reply.
  std::uint64_t asked_ = 0;       ///< The replies that the posted frames call for.
  std::uint64_t answered_ = 0;
  std::uint32_t since_asked_ = 0;  ///< Frames posted since the last that calls for a reply.
  std::uint32_t left_of_burst_ = 0;
  ticks posting_at_ = 0;
  ticks polled_at_ = 0;  ///< The replies of one poll share one reading of the clock.
};

/// Sends and receives exactly so many frames, with the classic verbs. Adds them to `found`.
void exchange_frames(loop_args args, std::uint64_t to_send, std::uint64_t to_receive, auto& policy,
                     loop_result& found) {
  watchdog watch(args, found.problem);
  loop_flags no_peer;  // Neither the peer's count nor silence may end the loop early.
  args.shared = &no_peer;
  args.lossy = args.ends_by_local_clock = false;
  loop_result part;
  args.count = to_send;
  sender<post_send_poster<verb_kind::send>, poll_cq_poller, knobs{}> out(args, part);
  args.count = to_receive;
  receiver<list_recv_poster<>, poll_cq_poller> in(args, part);
  bandwidth_loop(out, in, policy, watch, part);
  in.finish(watch);
  found.sent += part.sent;
  found.received += part.received;
}

/// A server that replies more often than the client expects would have its replies mismatched.
inline void check_no_more_replies(const loop_args& args, loop_result& found) {
  watchdog watch(args, found.problem);
  poll_cq_poller receive_cq(args.receive_cq);
  const ticks until = now() + args.clock.to_ticks(std::chrono::milliseconds(10));
  while (!watch.failed() && now() < until) {
    if (receive_cq.poll_one(watch, loop_error::kind::receive_completion) == poll_status::completed)
      watch.fail(loop_error::kind::surplus_reply);
  }
}

inline void send_bursts(loop_args args, loop_result& found) {
  const auto succeeded = [&] { return found.problem.what == loop_error::kind::none; };
  const auto send = [&](std::uint64_t frames, loop_result& samples) {
    args.count = frames;
    burst_initiator policy(args, samples);
    exchange_frames(args, frames, frames / args.reply_every, policy, found);
  };
  // The frames that call for no reply go last. Sent earlier, they could hide the loss of others.
  const std::uint64_t remainder = args.count % args.reply_every;
  const ticks began = now();
  send(args.count - remainder, found);
  found.sampled_time = now() - began;
  loop_result no_samples;
  if (succeeded() && remainder != 0) send(remainder, no_samples);
  if (succeeded() && args.ends_by_local_clock) check_no_more_replies(args, found);
}

inline void answer_bursts(loop_args args, loop_result& found) {
  args.post_list = 1;
  burst_responder policy(args);
  exchange_frames(args, args.count / args.reply_every, args.count, policy, found);
}

inline void run_bursts(const loop_args& args, loop_result& found) {
  const timed_section timed(args, found);
  args.initiates ? send_bursts(args, found) : answer_bursts(args, found);
}

}  // namespace verbench::detail
