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

/// One side's memory for a batch of validated messages. Each message has its own slot.
class validation_buffers {
 public:
  /// Fills the messages to send, and clears the slots to receive into. `first` is the number of the
  /// first message on each QP, counted from 1.
  validation_buffers(synced_runner& runner, std::uint64_t seed, std::uint64_t first,
                     std::uint64_t count)
      : runner_(runner),
        args_(runner.args()),
        memory_(runner.memory()),
        verb_(runner.plan().variant.verb),
        unordered_(runner.plan().unordered()),
        seed_(seed),
        first_(first),
        count_(count) {
    for (std::size_t index = 0; index < args_.qps.size(); ++index) {
      qp_context& each = args_.qps[index];
      receive_starts_.push_back(each.next_receive.offset);
      each.next_request = {.offset = 0, .wraps = outgoing(index).word(first)};
      for (std::uint64_t i = 0; i < count; ++i) prepare(index, i);
      ++runner.peer().shared().progress;
    }
  }

  /// Throws at the first wrong byte. Returns how many of the peer's requests arrived.
  std::uint64_t check() {
    std::uint64_t arrived = 0;
    const deadline late_arrival_deadline = after(late_message_wait);
    for (std::size_t index = 0; index < args_.qps.size(); ++index) {
      if (is_read_or_atomic(verb_) && args_.sends) check_fetched(index);
      if (runner_.plan().is_target()) arrived += check_arrivals(index, late_arrival_deadline);
      ++runner_.peer().shared().progress;
    }
    return arrived;
  }

 private:
  [[nodiscard]] validation_pattern stream_of(role initiator, std::size_t index) const {
    return {seed_, (2 * index) + static_cast<std::size_t>(initiator),
            args_.lossy || (unordered_ && is_send(verb_))};
  }
  [[nodiscard]] validation_pattern outgoing(std::size_t index) const {
    return stream_of(runner_.plan().side, index);
  }
  [[nodiscard]] validation_pattern incoming(std::size_t index) const {
    return stream_of(other(runner_.plan().side), index);
  }

  [[nodiscard]] buffer::range slot(std::byte* base, std::uint64_t i) const {
    return {base + (i * args_.addresses.stride), args_.size};
  }

  [[nodiscard]] buffer::range receive_slot(std::size_t index, std::uint64_t i) const {
    const address_ring& ring = args_.receive_addresses;
    return {
        args_.qps[index].target_buffer + ((receive_starts_[index] + (i * ring.stride)) % ring.span),
        args_.size};
  }

  void prepare(std::size_t index, std::uint64_t i) const {
    const auto write = [&](buffer::range where, const validation_pattern& stream) {
      memory_.fill(where, [&](std::span<std::byte> message) { stream.write(first_ + i, message); });
    };
    const qp_context& each = args_.qps[index];
    if (args_.sends && is_read_or_atomic(verb_)) {
      memory_.clear(slot(each.send_buffer, i));
    } else if (args_.sends) {
      write(slot(each.send_buffer, i), outgoing(index));
    }
    if (!runner_.plan().is_target()) return;
    if (is_atomic(verb_)) {
      const std::uint64_t start = incoming(index).word(first_);
      memory_.fill(slot(each.target_buffer, i), [&](std::span<std::byte> counter) {
        std::memcpy(counter.data(), &start, sizeof start);
      });
    } else if (verb_ == verb_kind::read) {
      write(slot(each.target_buffer, i), incoming(index));
    } else {
      memory_.clear(is_send(verb_) ? receive_slot(index, i) : slot(each.target_buffer, i));
    }
  }

  void check_fetched(std::size_t index) const {
    for (std::uint64_t i = 0; i < count_; ++i) {
      const std::span found = memory_.read(slot(args_.qps[index].send_buffer, i));
      if (is_atomic(verb_)) {
        check_word(index, first_ + i, found, outgoing(index).word(first_));
      } else if (const auto wrong = outgoing(index).compare(first_ + i, args_.size, found)) {
        report(index, first_ + i, found, *wrong);
      }
    }
  }

  [[nodiscard]] std::uint64_t check_arrivals(std::size_t index,
                                             deadline late_arrival_deadline) const {
    if (is_send(verb_)) return check_receives(index);
    if (verb_ == verb_kind::read) return count_;
    std::uint64_t arrived = 0;
    for (std::uint64_t i = 0; i < count_; ++i) {
      const buffer::range target = slot(args_.qps[index].target_buffer, i);
      if (is_atomic(verb_))
        check_word(index, first_ + i, memory_.read(target), incoming(index).word(first_) + 1);
      if (is_atomic(verb_) || check_write(index, first_ + i, target, late_arrival_deadline))
        ++arrived;
    }
    return arrived;
  }

  /// A batch is shorter than the ring of receives, so the ring's advance counts the arrivals.
  [[nodiscard]] std::uint64_t check_receives(std::size_t index) const {
    const address_ring& ring = args_.receive_addresses;
    const std::uint64_t arrived =
        (args_.qps[index].next_receive.offset + ring.span - receive_starts_[index]) % ring.span /
        ring.stride;
    std::vector<bool> seen(count_);
    for (std::uint64_t i = 0; i < arrived; ++i) {
      const std::span found = memory_.read(receive_slot(index, i));
      const std::uint64_t number =
          args_.lossy || unordered_ ? validation_pattern::number_in(found, first_) : first_ + i;
      if (const auto wrong = incoming(index).compare(number, args_.size, found))
        report(index, number, found, *wrong);
      // A message of one byte has no room for its number.
      if (unordered_ && args_.size > 1) check_first_copy(index, number, seen);
    }
    return arrived;
  }

  /// As many messages arrived as were sent. So if none came twice, none is missing.
  void check_first_copy(std::size_t index, std::uint64_t number, std::vector<bool>& seen) const {
    if (number - first_ >= count_ || seen[number - first_])
      fail(index, number, "arrived twice, in place of another");
    seen[number - first_] = true;
  }

  /// Returns false for a lost UC write: one that is intact up to some packet, and zero after it.
  [[nodiscard]] bool check_write(std::size_t index, std::uint64_t number, buffer::range target,
                                 deadline late_arrival_deadline) const {
    // A ping-pong's last byte holds the number of the round trip, which the loop has checked.
    if (runner_.plan().polls_last_byte()) target = target.first(target.size() - 1);
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      const std::span found = memory_.read(target);
      const auto wrong = incoming(index).compare(number, args_.size, found);
      if (!wrong) return true;
      // Without order, a write's completion may also overtake some of its bytes.
      if (unordered_ && !expired(late_arrival_deadline)) continue;
      if (!args_.lossy || !is_clear(found.subspan(wrong->offset)))
        report(index, number, found, *wrong);
      if (expired(late_arrival_deadline)) return false;
    }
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
                           std::span<const std::byte> found,
                           validation_pattern::mismatch wrong) const {
    const bool vanished = found.size() > 1 && is_clear(found);
    fail(index, number,
         fmt::format("{} offset {} holds {:#04x} in place of {:#04x}",
                     vanished ? "completed but never landed:" : "is corrupt:", wrong.offset,
                     static_cast<unsigned>(found[wrong.offset]),
                     static_cast<unsigned>(wrong.expected)));
  }

  [[noreturn]] void fail(std::size_t index, std::uint64_t number, std::string_view what) const {
    const result& run = runner_.run();
    throw_failure(
        fmt::format("at {} bytes, message {} on queue pair {} {} [{}]", args_.size, number,
                    index + 1, what, describe_ends(run, static_cast<std::uint32_t>(index))),
        uses_gpu_path(run.local)
            ? lost_gpu_writes_remedy(run, run.side)
            : "suspect the NIC's firmware, PCIe, the IOMMU or memory, and see dmesg on both hosts");
  }

  synced_runner& runner_;
  const loop_args& args_;
  const buffer& memory_;
  verb_kind verb_;
  bool unordered_;
  std::uint64_t seed_;
  std::uint64_t first_;
  std::uint64_t count_;
  std::vector<std::uint64_t> receive_starts_;
};

}  // namespace verbench::detail
