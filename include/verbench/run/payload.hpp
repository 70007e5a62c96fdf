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
  explicit pattern(std::span<const std::uint8_t> given) {
    std::vector<std::uint8_t> usual(251);
    std::iota(usual.begin(), usual.end(), std::uint8_t{1});
    const auto period = std::as_bytes(given.empty() ? std::span<const std::uint8_t>(usual) : given);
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
  payload(const agreement& deal, const settings& chosen, const job& work,
          std::span<const std::uint8_t> peer_pattern = {})
      : ours_(deal.given.pattern),
        theirs_(peer_pattern),
        lanes_(work.lanes),
        work_(work),
        verb_(deal.variant.verb),
        // A read's data starts at its target. Everything else travels the way of its request.
        origin_(verb_ == verb_kind::read ? &lane::exposed : &lane::local),
        landing_(verb_ == verb_kind::read ? &lane::local : &lane::exposed),
        has_origin_(verb_ == verb_kind::read ? deal.is_target() : deal.sends()),
        has_landing_(verb_ == verb_kind::read ? deal.sends() : deal.is_target()),
        extent_(std::max<std::size_t>(work.size, work.addresses.span)),
        landing_bytes_(is_send(verb_) ? extent_ + chosen.cycle_bytes : extent_),
        lanes_per_landing_(is_send(verb_) && work.srq != nullptr ? chosen.queue_pairs_per_thread()
                                                                 : 1) {}

  void fill_sources() const {
    for (const lane& each : lanes_) {
      if (!has_origin_ || is_atomic(verb_)) break;
      cursor at;
      do {
        ours_.write({each.*origin_ + at.offset, work_.size});
        at.advance(work_.addresses);
      } while (at.offset != 0);
      if (work_.twin_offset != 0) ours_.write({each.local + work_.twin_offset, work_.size});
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

  [[nodiscard]] message::inspection inspect() const {
    message::inspection found;
    if (!has_landing_) return found;
    for (std::size_t index = 0; index < lanes_.size(); index += lanes_per_landing_) {
      const lane& each = lanes_[index];
      if (is_atomic(verb_)) {
        found.atomic_counter = found.atomic_counter.value_or(0) + sum_of_counters(each);
      } else {
        found.intact_bytes = std::min(found.intact_bytes.value_or(work_.size), intact_bytes(each));
      }
    }
    return found;
  }

  /// Whether the next two may be called beside a loop: messages land here, in places that are known
  /// beforehand, and the loop does not wait on this memory.
  [[nodiscard]] bool can_clear_while_running() const {
    return has_landing_ && (is_write(verb_) || verb_ == verb_kind::read) && work_.twin_offset == 0;
  }

  void clear_arrivals() const {
    if (!has_landing_) return;
    for (const lane& each : lanes_) std::memset(each.*landing_, 0, landing_bytes_);
  }

  /// Of the best message on any queue pair.
  [[nodiscard]] std::uint32_t best_intact_bytes() const {
    std::uint32_t best = 0;
    for (const lane& each : lanes_) best = std::max(best, best_in_cycle(each));
    return best;
  }

 private:
  void start_afresh() const {
    for (lane& each : lanes_) each.next_request = {};
    clear_arrivals();
  }

  [[nodiscard]] std::uint32_t best_in_cycle(const lane& each) const {
    std::size_t best = 0;
    cursor at;
    do {
      best = std::max(best, theirs_.intact_prefix({each.*landing_ + at.offset, work_.size}));
      at.advance(work_.addresses);
    } while (at.offset != 0);
    return static_cast<std::uint32_t>(best);
  }

  [[nodiscard]] std::uint64_t sum_of_counters(const lane& each) const {
    std::uint64_t sum = 0;
    for (std::size_t offset = 0; offset < extent_; offset += atomic_bytes) {
      std::uint64_t word = 0;
      std::memcpy(&word, each.exposed + offset, sizeof word);
      sum += word;
    }
    return sum;
  }

  [[nodiscard]] std::uint32_t intact_bytes(const lane& each) const {
    // Any one of the cycle's slots may have been missed.
    if (work_.lossy && is_write(verb_) && work_.addresses.span != 0) return best_in_cycle(each);
    const std::span message(each.*landing_ + each.last_arrival, work_.size);
    std::size_t intact = theirs_.intact_prefix(message);
    if (work_.twin_offset != 0 && intact >= message.size() - 1) {
      intact = message.size() - (message.back() == each.last_turn ? 0 : 1);
    }
    return static_cast<std::uint32_t>(intact);
  }

  pattern ours_;
  pattern theirs_;
  std::span<lane> lanes_;
  const job& work_;
  verb_kind verb_;
  std::byte* lane::* origin_;
  std::byte* lane::* landing_;
  bool has_origin_;
  bool has_landing_;
  std::size_t extent_;
  std::size_t landing_bytes_;
  std::size_t
      lanes_per_landing_;  ///< Shared receives go to the first of the lanes that share them.
};

}  // namespace verbench::detail
