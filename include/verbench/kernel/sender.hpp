#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <verbench/kernel/poller.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/rate_meter.hpp>
#include <verbench/kernel/requests/request.hpp>
#include <verbench/variant/knobs.hpp>

namespace verbench::detail {

/// The data and the untimed code of a `sender`. All loops with one posting API share it.
///
/// A group is the WRs up to and including a signalled one. If the signal interval does not divide
/// the count, the first group is short, not the last. So the last WR is signalled, and the loop
/// needs no special end. For 7 messages and a signal every 3, the WRs are S . . S . . S, and their
/// completions stand for 1, 3 and 3 messages. Likewise the first list is the short one.
template <class PosterState>
class sender_base {
 public:
  [[gnu::noinline]] sender_base(const loop_args& args, loop_result& found, verb_kind verb,
                                knobs fixed)
      : args_(as_used(args, verb, fixed)),
        room_(args.qps.size(), args_.depth),
        batch_(
            completion_batch(args, args.qps.size() * (1 + (args_.depth / args_.signal_interval)))),
        completed_(found.sent),
        load_(found.load),
        goal_(args.sends ? args.count * args.qps.size() : 0),
        // At a poll, each QP may have finished all but the last WR of a group without our knowing.
        meter_(args, (args.qps.size() * args_.signal_interval) - 1, found.sending) {
    const std::uint32_t first_group = args.first_batch(args_.signal_interval);
    queues_.reserve(args.qps.size());
    for (std::uint32_t i = 0; i < args.qps.size(); ++i) {
      queues_.push_back({.poster_state = PosterState(args.qps[i], i, args, verb),
                         .to = &args.qps[i],
                         .unposted = args.sends ? args.count : 0,
                         .next_list = args.first_batch(args_.post_list),
                         .until_signal = first_group,
                         .next_id = wr_id_fields{i, first_group}.packed(),
                         .usual_id = wr_id_fields{i, args_.signal_interval}.packed()});
    }
    if (args.observed != nullptr) args.observed->attach_sending(meter_);
  }
  [[gnu::noinline]] ~sender_base() = default;

  void start() noexcept { meter_.count(now(), 0); }
  void finish(watchdog& /*watch*/) noexcept { meter_.finish(); }
  [[nodiscard]] bool finished() const noexcept { return completed_ >= goal_; }

  /// Ends a timed run, and publishes the count of messages, for which the peer may be waiting.
  [[gnu::cold, gnu::noinline]] void slow_path() noexcept {
    if (meter_.time_is_up() || load_.has_ended) {
      for (queue& q : queues_) {
        const std::uint64_t to_next_signal =
            args_.skips_drain ? 0 : q.until_signal % args_.signal_interval;
        goal_ -= q.unposted - to_next_signal;
        q.unposted = to_next_signal;
      }
      if (args_.skips_drain) goal_ = completed_;
    }
    // The peer of a mix waits for only some of the messages, which are counted after the loop.
    const bool sends_mix = args_.sends && args_.requests != nullptr && args_.requests->is_mix;
    if (finished() && !sends_mix) args_.shared->sent.store(completed_, std::memory_order_relaxed);
  }

 protected:
  struct queue {
    PosterState poster_state;
    qp_context* to;
    std::uint64_t unposted;
    std::uint32_t next_list;     ///< The length of the next list.
    std::uint32_t until_signal;  ///< The WRs that are left of the current group.
    std::uint64_t next_id;       ///< The wr_id that ends the current group.
    std::uint64_t usual_id;      ///< The wr_id that ends a full group.
    bool list_is_final = false;  ///< The poster's list can be posted again as it is.
  };

  /// As in perftest, every full list has the same addresses, unless something depends on them.
  static bool repeats_lists(const loop_args& args, verb_kind verb) noexcept {
    return args.post_list > 1 && verb != verb_kind::compare_swap && !args.needs_every_address;
  }

  static loop_args as_used(loop_args args, verb_kind verb, knobs fixed) {
    if (fixed.depth != run_time) args.depth = fixed.depth;
    if (fixed.post_list != run_time) args.post_list = fixed.post_list;
    if (fixed.signal_interval != run_time) args.signal_interval = fixed.signal_interval;
    address_ring& ring = args.addresses;
    if (repeats_lists(args, verb)) ring.span = std::min(ring.span, args.post_list * ring.stride);
    return args;
  }

  const loop_args args_;
  std::vector<std::uint32_t> room_;  ///< The free slots of each send queue.
  std::vector<queue> queues_;
  std::vector<ibv_wc> batch_;
  std::uint64_t& completed_;
  const load_outcome& load_;
  std::uint64_t goal_;
  rate_meter meter_;
};

/// The sending half of a bandwidth test. It keeps every send queue full.
template <poster Poster, batch_poller Poller, knobs Fixed>
class sender : public sender_base<typename Poster::state> {
  using base = sender_base<typename Poster::state>;
  using base::args_, base::room_, base::queues_, base::batch_, base::completed_, base::meter_;
  using typename base::queue;

 public:
  sender(const loop_args& args, loop_result& found)
      : base(args, found, Poster::verb, Fixed), send_cq_(args.send_cq) {}

  bool post(watchdog& watch, auto& features) noexcept {
    for (std::size_t i = 0; i != args_.qps.size(); ++i) {
      queue& q = queues_[i];
      const std::uint32_t allowed = std::min(room_[i], features.allowance(i));
      auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(allowed, q.unposted));
      if (count < (Fixed.post_list == 1 ? 1 : q.next_list)) continue;
      int code = 0;
      if constexpr (Fixed.post_list == 1) {
        code = post_singly(q, count, next_messages(i, q, features));
      } else {
        code = post_lists<std::remove_reference_t<decltype(features)>::may_post_singly>(
            q, count, next_messages(i, q, features));
      }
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
    const int polled = send_cq_.poll(batch_);
    if (polled <= 0) return polled == 0 || watch.fail(loop_error::kind::poll, polled);
    const ticks time = now();
    std::uint32_t* const room = room_.data();
    std::uint64_t messages = 0;
    const std::span<const ibv_wc> completions(batch_.data(), static_cast<std::size_t>(polled));
    for (const ibv_wc& completion : completions) {
      if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
        completed_ += messages;
        return watch.fail(loop_error::kind::send_completion, completion);
      }
      const wr_id_fields id = id_of(completion);
      room[id.qp_index] += id.count_or_offset;
      messages += id.count_or_offset;
      if (!features.send_completed(id, time, watch)) return false;
    }
    completed_ += messages;
    if constexpr (!takes_addresses<Poster>) features.time_completions(completions, time);
    if (messages != 0) meter_.count(time, completed_);
    watch.note_time(time);
    return true;
  }

 private:
  static constexpr bool counts_wraps = Poster::verb == verb_kind::compare_swap;

  [[gnu::always_inline]] auto next_messages(std::size_t qp_index, const queue& q,
                                            auto& features) const noexcept {
    if constexpr (takes_addresses<Poster>) {
      return ring_address(*q.to, args_.addresses);
    } else {
      return features.next_requests(qp_index, *q.to);
    }
  }

  static wr_id_fields id_of(const ibv_wc& completion) noexcept {
    if constexpr (takes_addresses<Poster>) return wr_id_fields::of(completion);
    return {request_id::read(request_id::qp_index, completion.wr_id),
            request_id::read(request_id::count, completion.wr_id)};
  }

  // These two functions work on local copies. A call into the provider cannot change those, so they
  // stay in registers. They are always_inline because Clang's flatten goes only one level deep.

  [[gnu::always_inline]] int post_singly(queue& q, std::uint32_t count, auto at) noexcept {
    Poster posting(q.poster_state);
    const auto post_each = [&](std::uint32_t messages) __attribute__((always_inline)) {
      for (; messages != 0; --messages) {
        posting.start();
        posting.add(0, at.current());
        at.template advance<counts_wraps>();
        if (const int code = posting.submit(0, 1); code != 0) [[unlikely]]
          return code;
      }
      return 0;
    };
    if (signal_interval() == 1) {
      posting.signal(0, q.usual_id);
    } else {
      // Posts each group that ends within `count`. The rest, below, is unsignalled.
      std::uint32_t group = q.until_signal;
      for (; count >= group; count -= std::exchange(group, signal_interval())) {
        if (const int code = post_each(group - 1); code != 0) [[unlikely]]
          return code;
        posting.signal(0, std::exchange(q.next_id, q.usual_id));
        if (const int code = post_each(1); code != 0) [[unlikely]]
          return code;
        posting.unsignal(0);
      }
      q.until_signal = group - count;
    }
    const int code = post_each(count);
    q.to->next_request = at.as_offset();
    return code;
  }

  /// Posts whole lists only, and lowers `count` to the number of WRs in them.
  template <bool MayBeSingle>
  [[gnu::always_inline]] int post_lists(queue& q, std::uint32_t& count, auto at) noexcept {
    Poster posting(q.poster_state);
    std::uint32_t left = count;
    for (std::uint32_t length = q.next_list; left >= length; length = post_list()) {
      left -= length;
      const std::uint32_t first_slot = post_list() - length;
      posting.start();
      if (!Poster::keeps_list || !q.list_is_final) {
        build_list<MayBeSingle>(q, posting, first_slot, at);
        if constexpr (Poster::keeps_list)
          q.list_is_final = first_slot == 0 && base::repeats_lists(args_, Poster::verb);
      }
      if (const int code = posting.submit(first_slot, length); code != 0) [[unlikely]]
        return code;
    }
    count -= left;
    q.next_list = post_list();
    q.to->next_request = at.as_offset();
    return 0;
  }

  /// A list consists of whole groups, unless it is a single WR.
  template <bool MayBeSingle>
  [[gnu::always_inline]] void build_list(queue& q, Poster& posting, std::uint32_t slot,
                                         auto& at) const noexcept {
    do {
      const std::uint32_t length = MayBeSingle && post_list() == 1 ? 1 : q.until_signal;
      const std::uint32_t last = slot + length - 1;
      // With `<`, GCC steps a pointer through the WRs. That pays only where each is written anew.
      for (; takes_addresses<Poster> ? slot != last : slot < last; ++slot) {
        posting.unsignal(slot);
        posting.add(slot, at.current());
        at.template advance<counts_wraps>();
      }
      if (MayBeSingle && length != q.until_signal) {
        --q.until_signal;
        posting.unsignal(slot);
      } else {
        // A whole group's length is its count. Not storing the wr_id lets a direct loop drop it.
        const auto qp_index = static_cast<std::uint32_t>(q.usual_id);
        posting.signal(slot, MayBeSingle ? std::exchange(q.next_id, q.usual_id)
                                         : wr_id_fields{qp_index, length}.packed());
        q.until_signal = signal_interval();
      }
      posting.add(slot, at.current());
      at.template advance<counts_wraps>();
    } while (++slot != post_list());
  }

  [[nodiscard]] std::uint32_t post_list() const noexcept {
    return knob<Fixed.post_list>(args_.post_list);
  }
  [[nodiscard]] std::uint32_t signal_interval() const noexcept {
    return knob<Fixed.signal_interval>(args_.signal_interval);
  }

  Poller send_cq_;
};

}  // namespace verbench::detail
