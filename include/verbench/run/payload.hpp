#pragma once
// What the messages hold, and a look at what arrived. Both happen outside the timed loops.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include <verbench/control/messages.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/setup/resolve_settings.hpp>

namespace verbench::detail {

/// What every message repeats.
class pattern {
 public:
  /// The usual one has no zeros, and a prime period shows misplaced packets.
  explicit pattern(std::span<const std::uint8_t> opts) {
    std::vector<std::uint8_t> usual(251);
    std::iota(usual.begin(), usual.end(), std::uint8_t{1});
    const auto period = std::as_bytes(opts.empty() ? std::span<const std::uint8_t>(usual) : opts);
    while (tile_.size() < 2048) tile_.insert(tile_.end(), period.begin(), period.end());
  }

  void write(std::span<std::byte> message) const {
    for (std::size_t done = 0; done < message.size(); done += tile_.size())
      std::memcpy(&message[done], tile_.data(), std::min(tile_.size(), message.size() - done));
  }

  /// The bytes before the first one that differs.
  [[nodiscard]] std::size_t intact_prefix(std::span<const std::byte> message) const {
    for (std::size_t done = 0; done < message.size(); done += tile_.size()) {
      const auto part = message.subspan(done, std::min(tile_.size(), message.size() - done));
      if (std::memcmp(part.data(), tile_.data(), part.size()) == 0) continue;
      return done + static_cast<std::size_t>(std::ranges::mismatch(part, tile_).in1 - part.begin());
    }
    return message.size();
  }

 private:
  std::vector<std::byte> tile_;
};

/// One side's payload memory, for the messages of one size.
class payload {
 public:
  payload(const run_plan& plan, const settings& chosen, const loop_args& args,
          std::span<const std::uint8_t> peer_pattern = {})
      : ours_(plan.opts.pattern),
        theirs_(peer_pattern),
        qps_(args.qps),
        args_(args),
        verb_(plan.variant.verb),
        // A read's data starts at its target. Everything else travels the way of its request.
        origin_(verb_ == verb_kind::read ? &qp_context::target_buffer : &qp_context::send_buffer),
        landing_(verb_ == verb_kind::read ? &qp_context::send_buffer : &qp_context::target_buffer),
        has_origin_(verb_ == verb_kind::read ? plan.is_target() : plan.sends()),
        has_landing_(verb_ == verb_kind::read ? plan.sends() : plan.is_target()),
        extent_(std::max<std::size_t>(args.size, args.addresses.span)),
        landing_bytes_(is_send(verb_) ? extent_ + chosen.cycle_bytes : extent_),
        qps_per_buffer_(is_send(verb_) && args.srq != nullptr ? chosen.queue_pairs_per_thread()
                                                              : 1) {}

  void fill_sources() const {
    for (const qp_context& each : qps_) {
      if (!has_origin_ || is_atomic(verb_)) break;
      ring_offset at;
      do {
        ours_.write({each.*origin_ + at.offset, args_.size});
        at.advance(args_.addresses);
      } while (at.offset != 0);
      if (args_.second_buffer_offset != 0)
        ours_.write({each.send_buffer + args_.second_buffer_offset, args_.size});
    }
  }

  void prepare() const {
    fill_sources();
    start_afresh();
  }

  /// After this, what is found in memory came later. Atomics keep counting instead.
  void forget_arrivals() const {
    if (!is_atomic(verb_)) start_afresh();
  }

  [[nodiscard]] message::payload_check inspect() const {
    message::payload_check found;
    if (!has_landing_) return found;
    for (std::size_t index = 0; index < qps_.size(); index += qps_per_buffer_) {
      const qp_context& each = qps_[index];
      if (is_atomic(verb_)) {
        found.atomic_counter = found.atomic_counter.value_or(0) + sum_of_counters(each);
      } else {
        found.intact_bytes = std::min(found.intact_bytes.value_or(args_.size), intact_bytes(each));
      }
    }
    return found;
  }

  /// Whether the next two may be called beside a loop: messages land here, in places that are known
  /// beforehand, and the loop does not wait on this memory.
  [[nodiscard]] bool can_clear_while_running() const {
    return has_landing_ && (is_write(verb_) || verb_ == verb_kind::read) &&
           args_.second_buffer_offset == 0;
  }

  void clear_arrivals() const {
    if (!has_landing_) return;
    for (const qp_context& each : qps_) std::memset(each.*landing_, 0, landing_bytes_);
  }

  /// Of the best message on any queue pair.
  [[nodiscard]] std::uint32_t best_intact_bytes() const {
    std::uint32_t best = 0;
    for (const qp_context& each : qps_) best = std::max(best, best_in_cycle(each));
    return best;
  }

 private:
  void start_afresh() const {
    for (qp_context& each : qps_) each.next_request = {};
    clear_arrivals();
  }

  [[nodiscard]] std::uint32_t best_in_cycle(const qp_context& each) const {
    std::size_t best = 0;
    ring_offset at;
    do {
      best = std::max(best, theirs_.intact_prefix({each.*landing_ + at.offset, args_.size}));
      at.advance(args_.addresses);
    } while (at.offset != 0);
    return static_cast<std::uint32_t>(best);
  }

  [[nodiscard]] std::uint64_t sum_of_counters(const qp_context& each) const {
    std::uint64_t sum = 0;
    for (std::size_t offset = 0; offset < extent_; offset += atomic_bytes) {
      std::uint64_t word = 0;
      std::memcpy(&word, each.target_buffer + offset, sizeof word);
      sum += word;
    }
    return sum;
  }

  [[nodiscard]] std::uint32_t intact_bytes(const qp_context& each) const {
    // Any one of the cycle's slots may have been missed.
    if (args_.lossy && is_write(verb_) && args_.addresses.span != 0) return best_in_cycle(each);
    const std::span message(each.*landing_ + each.last_arrival, args_.size);
    std::size_t intact = theirs_.intact_prefix(message);
    if (args_.second_buffer_offset != 0 && intact >= message.size() - 1) {
      intact = message.size() - (message.back() == each.last_turn ? 0 : 1);
    }
    return static_cast<std::uint32_t>(intact);
  }

  pattern ours_;
  pattern theirs_;
  std::span<qp_context> qps_;
  const loop_args& args_;
  verb_kind verb_;
  std::byte* qp_context::* origin_;
  std::byte* qp_context::* landing_;
  bool has_origin_;
  bool has_landing_;
  std::size_t extent_;
  std::size_t landing_bytes_;
  std::size_t qps_per_buffer_;  ///< Shared receives go to the first of the lanes that share them.
};

}  // namespace verbench::detail
