#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include <verbench/run/synced_runner.hpp>
#include <verbench/run/validation_pattern.hpp>

namespace verbench::detail {

/// One side's memory for a burst of validated messages, each of which has a slot of its own.
class burst {
 public:
  /// Fills in what is to be sent, and clears where things will land. `first` is the number of the
  /// first message on each lane, counted from 1.
  burst(driver& link, std::uint64_t seed, std::uint64_t first, std::uint64_t count)
      : link_(link),
        work_(link.work()),
        verb_(link.deal().variant.verb),
        seed_(seed),
        first_(first),
        count_(count) {
    for (std::size_t index = 0; index < work_.lanes.size(); ++index) {
      lane& each = work_.lanes[index];
      receive_starts_.push_back(each.next_receive.offset);
      each.next_request = {.offset = 0, .lap = outgoing(index).word(first)};
      for (std::uint64_t i = 0; i < count; ++i) prepare(index, i);
      ++link.peer().shared().progress;
    }
  }

  /// Throws at the first wrong byte. Returns how many of the peer's requests left their mark.
  std::uint64_t check() {
    std::uint64_t arrived = 0;
    const deadline stragglers_due = after(straggler_wait);
    for (std::size_t index = 0; index < work_.lanes.size(); ++index) {
      if (fetches(verb_) && work_.sends) check_fetched(index);
      if (link_.deal().is_target()) arrived += check_arrivals(index, stragglers_due);
      ++link_.peer().shared().progress;
    }
    return arrived;
  }

 private:
  [[nodiscard]] seeded_pattern stream_of(role initiator, std::size_t index) const {
    return {seed_, (2 * index) + static_cast<std::size_t>(initiator), work_.lossy};
  }
  [[nodiscard]] seeded_pattern outgoing(std::size_t index) const {
    return stream_of(link_.deal().side, index);
  }
  [[nodiscard]] seeded_pattern incoming(std::size_t index) const {
    return stream_of(other(link_.deal().side), index);
  }

  [[nodiscard]] std::span<std::byte> slot(std::byte* base, std::uint64_t i) const {
    return {base + (i * work_.addresses.stride), work_.size};
  }

  [[nodiscard]] std::span<std::byte> receive_slot(std::size_t index, std::uint64_t i) const {
    const cycle& ring = work_.receive_addresses;
    return {work_.lanes[index].exposed + ((receive_starts_[index] + (i * ring.stride)) % ring.span),
            work_.size};
  }

  void prepare(std::size_t index, std::uint64_t i) const {
    const lane& each = work_.lanes[index];
    const auto clear = [](std::span<std::byte> memory) { std::ranges::fill(memory, std::byte{0}); };
    if (work_.sends)
      fetches(verb_) ? clear(slot(each.local, i))
                     : outgoing(index).write(first_ + i, slot(each.local, i));
    if (!link_.deal().is_target()) return;
    if (is_atomic(verb_)) {
      const std::uint64_t start = incoming(index).word(first_);
      std::memcpy(slot(each.exposed, i).data(), &start, sizeof start);
    } else if (verb_ == verb_kind::read) {
      incoming(index).write(first_ + i, slot(each.exposed, i));
    } else {
      clear(is_send(verb_) ? receive_slot(index, i) : slot(each.exposed, i));
    }
  }

  void check_fetched(std::size_t index) const {
    for (std::uint64_t i = 0; i < count_; ++i) {
      const std::span found = slot(work_.lanes[index].local, i);
      if (is_atomic(verb_)) {
        check_word(index, first_ + i, found, outgoing(index).word(first_));
      } else if (const auto wrong = outgoing(index).compare(first_ + i, work_.size, found)) {
        report(index, first_ + i, found, *wrong);
      }
    }
  }

  [[nodiscard]] std::uint64_t check_arrivals(std::size_t index, deadline stragglers_due) const {
    if (is_send(verb_)) return check_receives(index);
    if (verb_ == verb_kind::read) return count_;
    std::uint64_t arrived = 0;
    for (std::uint64_t i = 0; i < count_; ++i) {
      const std::span found = slot(work_.lanes[index].exposed, i);
      if (is_atomic(verb_)) check_word(index, first_ + i, found, incoming(index).word(first_) + 1);
      if (is_atomic(verb_) || check_write(index, first_ + i, found, stragglers_due)) ++arrived;
    }
    return arrived;
  }

  /// A burst is shorter than the ring of receives, so how far that has turned is what arrived.
  [[nodiscard]] std::uint64_t check_receives(std::size_t index) const {
    const cycle& ring = work_.receive_addresses;
    const std::uint64_t arrived =
        (work_.lanes[index].next_receive.offset + ring.span - receive_starts_[index]) % ring.span /
        ring.stride;
    for (std::uint64_t i = 0; i < arrived; ++i) {
      const std::span found = receive_slot(index, i);
      const std::uint64_t number =
          work_.lossy ? seeded_pattern::number_in(found, first_) : first_ + i;
      if (const auto wrong = incoming(index).compare(number, work_.size, found))
        report(index, number, found, *wrong);
    }
    return arrived;
  }

  /// False if it was lost: on UC, from some packet on, nothing of it came.
  [[nodiscard]] bool check_write(std::size_t index, std::uint64_t number,
                                 std::span<const std::byte> found, deadline stragglers_due) const {
    // A ping-pong has already seen the last byte, which carried its turn.
    if (link_.deal().latency() && verb_ == verb_kind::write) found = found.first(found.size() - 1);
    while (const auto wrong = incoming(index).compare(number, work_.size, found)) {
      if (!work_.lossy || !is_clear(found.subspan(wrong->offset)))
        report(index, number, found, *wrong);
      if (passed(stragglers_due)) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
  }

  void check_word(std::size_t index, std::uint64_t number, std::span<const std::byte> found,
                  std::uint64_t expected) const {
    const auto bytes = std::as_bytes(std::span(&expected, 1));
    const auto offset =
        static_cast<std::size_t>(std::ranges::mismatch(bytes, found).in1 - bytes.begin());
    if (offset != bytes.size()) report(index, number, found, {offset, bytes[offset]});
  }

  static bool is_clear(std::span<const std::byte> memory) {
    return std::ranges::all_of(memory, [](std::byte value) { return value == std::byte{0}; });
  }

  [[noreturn]] void report(std::size_t index, std::uint64_t number,
                           std::span<const std::byte> found, seeded_pattern::mismatch wrong) const {
    const bool vanished = found.size() > 1 && is_clear(found);
    fail(fmt::format("at {} bytes, message {} on queue pair {} {} offset {} holds {:#04x} in place "
                     "of {:#04x} [{}]",
                     work_.size, number, index + 1,
                     vanished ? "completed but never landed:" : "is corrupt:", wrong.offset,
                     static_cast<unsigned>(found[wrong.offset]),
                     static_cast<unsigned>(wrong.expected),
                     describe_ends(link_.run(), static_cast<std::uint32_t>(index))),
         "suspect the NIC's firmware, PCIe, the IOMMU or memory, and see dmesg on both hosts");
  }

  driver& link_;
  const job& work_;
  verb_kind verb_;
  std::uint64_t seed_;
  std::uint64_t first_;
  std::uint64_t count_;
  std::vector<std::uint64_t> receive_starts_;
};

}  // namespace verbench::detail
