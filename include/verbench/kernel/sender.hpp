#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/rate_meter.hpp>
#include <verbench/kernel/watchdog.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

/// The sending half of a bandwidth test: keeps every lane's send queue full.
///
/// A count that does not divide evenly makes the first group short, not the last. Then the last
/// message is signalled like any other, and the loop needs no special end. For 7 messages and a
/// signal every 3:    S . . S . . S    which complete 1, 3 and 3. Lists are cut the same way.
template <class Poster, knobs Fixed>
class sender {
 public:
  sender(const loop_args& args, loop_result& found)
      : args_(args),
        storage_(args.qps.size()),
        room_(args.qps.size(), depth()),
        batch_(completion_batch(args, args.qps.size() * (1 + (depth() / signal_interval())))),
        completed_(found.sent),
        goal_(args.sends ? args.count * args.qps.size() : 0),
        // By the time of a poll, each lane may be just short of its next signal.
        meter_(args, (args.qps.size() * signal_interval()) - 1, found.sending) {
    queues_.reserve(args.qps.size());
    for (std::uint32_t i = 0; i < args.qps.size(); ++i) {
      const std::uint32_t first_group = first_of(signal_interval());
      queues_.push_back({.poster = Poster(args.qps[i], i, args, storage_[i]),
                         .to = &args.qps[i],
                         .unposted = args.sends ? args.count : 0,
                         .next_list = first_of(post_list()),
                         .until_signal = first_group,
                         .next_id = wr_id_fields{i, first_group}.packed(),
                         .usual_id = wr_id_fields{i, signal_interval()}.packed()});
    }
    if (args.observed != nullptr) args.observed->attach_sending(meter_);
  }

  void start() noexcept { meter_.count(now(), 0); }
  void finish(watchdog& /*watch*/) noexcept { meter_.finish(); }
  [[nodiscard]] bool finished() const noexcept { return completed_ >= goal_; }

  bool post(watchdog& watch, auto& features) noexcept {
    for (std::size_t i = 0; i != args_.qps.size(); ++i) {
      queue& q = queues_[i];
      const std::uint32_t allowed = std::min(room_[i], features.allowance(i));
      auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(allowed, q.unposted));
      if (count < next_list(q)) continue;
      const int code = Fixed.post_list == 1 ? post_singly(q, count) : post_lists(q, count);
      if (code != 0) [[unlikely]]
        return watch.fail(loop_error::kind::post_send, code);
      room_[i] -= count;
      q.unposted -= count;
      features.spend(i, count);
    }
    return true;
  }

  bool poll(watchdog& watch, auto& features) noexcept {
    if (!features.polls_sends()) return true;
    const int polled = ibv_poll_cq(args_.send_cq, static_cast<int>(batch_.size()), batch_.data());
    if (polled <= 0) return polled == 0 || watch.fail(loop_error::kind::poll, polled);
    const ticks time = now();
    std::uint32_t* const room = room_.data();
    std::uint64_t messages = 0;
    for (const ibv_wc& completion : std::span(batch_.data(), static_cast<std::size_t>(polled))) {
      if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
        completed_ += messages;
        return watch.fail(loop_error::kind::send_completion, completion);
      }
      const wr_id_fields id = wr_id_fields::of(completion);
      room[id.qp_index] += id.number;
      messages += id.number;
      if (!features.send_completed(id, time, watch)) return false;
    }
    completed_ += messages;
    if (messages != 0) meter_.count(time, completed_);
    watch.note_time(time);
    return true;
  }

  /// Ends a timed run, and tells a peer that is waiting to hear how many messages to expect.
  [[gnu::cold, gnu::noinline]] void slow_path() noexcept {
    if (meter_.time_is_up()) {
      for (queue& q : queues_) {
        const std::uint64_t to_next_signal =
            args_.skips_drain ? 0 : q.until_signal % signal_interval();
        goal_ -= q.unposted - to_next_signal;
        q.unposted = to_next_signal;
      }
      if (args_.skips_drain) goal_ = completed_;
    }
    if (finished()) args_.shared->sent.store(completed_, std::memory_order_relaxed);
  }

 private:
  struct queue {
    Poster poster;
    qp_context* to;
    std::uint64_t unposted;
    std::uint32_t next_list;
    std::uint32_t until_signal;
    std::uint64_t next_id;
    std::uint64_t usual_id;
  };

  static constexpr bool counts_wraps = Poster::verb == verb_kind::compare_swap;

  // These two work on copies, which the calls into the provider cannot clobber and which
  // therefore stay in registers. Clang's flatten goes only one level deep, hence always_inline.

  [[gnu::always_inline]] int post_singly(queue& q, std::uint32_t count) noexcept {
    const Poster poster = q.poster;
    ring_address at(*q.to, args_.addresses);
    const auto post_run = [&](std::uint32_t messages) __attribute__((always_inline)) {
      for (; messages != 0; --messages) {
        poster.start();
        poster.add(0, at.context());
        at.advance<counts_wraps>();
        if (const int code = poster.submit(0); code != 0) [[unlikely]]
          return code;
      }
      return 0;
    };
    if (signal_interval() == 1) {
      poster.signal(0, q.usual_id);
    } else {
      // Through each signal that is in reach. What is left then goes unsignalled.
      std::uint32_t group = q.until_signal;
      for (; count >= group; count -= std::exchange(group, signal_interval())) {
        if (const int code = post_run(group - 1); code != 0) [[unlikely]]
          return code;
        poster.signal(0, std::exchange(q.next_id, q.usual_id));
        if (const int code = post_run(1); code != 0) [[unlikely]]
          return code;
        poster.unsignal(0);
      }
      q.until_signal = group - count;
    }
    const int code = post_run(count);
    q.to->next_request = at.as_offset();
    return code;
  }

  /// Posts whole lists only, and lowers `count` to what they held.
  [[gnu::always_inline]] int post_lists(queue& q, std::uint32_t& count) noexcept {
    const Poster poster = q.poster;
    ring_address at(*q.to, args_.addresses);
    std::uint32_t until_signal = q.until_signal;
    std::uint32_t left = count;
    for (; left >= q.next_list; left -= std::exchange(q.next_list, post_list())) {
      const std::uint32_t first_slot = post_list() - q.next_list;
      poster.start();
      for (std::uint32_t slot = first_slot; slot != post_list(); ++slot) {
        if (--until_signal != 0) {
          poster.unsignal(slot);
        } else {
          poster.signal(slot, std::exchange(q.next_id, q.usual_id));
          until_signal = signal_interval();
        }
        poster.add(slot, at.context());
        at.advance<counts_wraps>();
      }
      if (const int code = poster.submit(first_slot); code != 0) [[unlikely]]
        return code;
    }
    count -= left;
    q.until_signal = until_signal;
    q.to->next_request = at.as_offset();
    return 0;
  }

  [[nodiscard]] std::uint32_t depth() const noexcept { return knob<Fixed.depth>(args_.depth); }
  [[nodiscard]] std::uint32_t post_list() const noexcept {
    return knob<Fixed.post_list>(args_.post_list);
  }
  [[nodiscard]] std::uint32_t signal_interval() const noexcept {
    return knob<Fixed.signal_interval>(args_.signal_interval);
  }
  static std::uint32_t next_list(const queue& q) noexcept {
    return Fixed.post_list == 1 ? 1 : q.next_list;
  }
  [[nodiscard]] std::uint32_t first_of(std::uint32_t group) const noexcept {
    return args_.timed() ? group : static_cast<std::uint32_t>(((args_.count - 1) % group) + 1);
  }

  const loop_args args_;
  std::vector<typename Poster::storage> storage_;
  std::vector<std::uint32_t> room_;  ///< Each lane's free slots. Only a completion frees any.
  std::vector<queue> queues_;
  std::vector<ibv_wc> batch_;
  std::uint64_t& completed_;
  std::uint64_t goal_;
  rate_meter meter_;
};

}  // namespace verbench::detail
