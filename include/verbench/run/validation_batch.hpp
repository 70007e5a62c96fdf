#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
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
  /// first message on each QP, counted from 1. `only_class` asks for the single message with which
  /// a row of an unvalidated run ends, whose receive may be any of those that are posted.
  validation_buffers(synced_runner& runner, std::uint64_t seed, std::uint64_t first,
                     std::uint64_t count, std::optional<std::uint8_t> only_class = {})
      : runner_(runner),
        args_(runner.args()),
        memory_(runner.memory()),
        rings_(runner.settings().uses_rings() ? &runner.rings() : nullptr),
        unordered_(runner.plan().unordered()),
        takes_any_receive_(only_class.has_value()),
        seed_(seed),
        first_(first),
        count_(count) {
    if (rings_ != nullptr) rings_->use_batch(first - 1, count, only_class);
    for (std::size_t i = 0; i < args_.qps.size(); ++i) {
      if (!runner.settings().is_probe_qp(i)) qps_.push_back(&args_.qps[i]);
    }
    for (std::size_t index = 0; index < qps_.size(); ++index) {
      qp_context& each = *qps_[index];
      receive_starts_.push_back(each.next_receive.offset);
      each.next_request = {.offset = 0,
                           .wraps = outgoing(index, verb_kind::compare_swap).word(first)};
      for (std::uint64_t i = 0, receives = 0; i < count; ++i)
        prepare(message_at(index, i), receives);
      ++runner.peer().shared().progress;
    }
  }

  /// Throws at the first wrong byte. Returns how many of the peer's requests arrived. The loop has
  /// counted `received` of them.
  std::uint64_t check(std::uint64_t received) {
    std::uint64_t arrived = 0;
    const deadline late_arrival_deadline = after(late_message_wait);
    const bool is_target = runner_.plan().is_target();
    for (std::size_t index = 0; index < qps_.size(); ++index) {
      std::vector<message> to_receive;
      for (std::uint64_t i = 0; i < count_; ++i) {
        const message each = message_at(index, i);
        if (is_read_or_atomic(each.shape.verb) && args_.sends) check_fetched(each);
        if (consumes_recv(each.shape.verb)) to_receive.push_back(each);
        if (is_target && !is_send(each.shape.verb) && check_target(each, late_arrival_deadline))
          ++arrived;
      }
      const bool has_sends = std::ranges::any_of(
          to_receive, [](const message& each) { return is_send(each.shape.verb); });
      if (is_target && has_sends && !takes_any_receive_)
        arrived += check_receives(index, to_receive);
      if (is_target && has_sends && takes_any_receive_)
        arrived += check_latest_receive(to_receive.front(), received);
      ++runner_.peer().shared().progress;
    }
    return arrived;
  }

 private:
  struct message {
    std::size_t index;  ///< Of its QP.
    std::uint64_t number;
    class_shape shape;
    std::uint64_t offset;  ///< In the send buffer of its sender, and in the target buffer of RDMA.
  };

  [[nodiscard]] message message_at(std::size_t index, std::uint64_t i) const {
    if (rings_ == nullptr)
      return {
          index, first_ + i, {runner_.plan().variant.verb, args_.size}, i * args_.addresses.stride};
    const drawn_request drawn = rings_->in_batch(index, i);
    return {index, first_ + i, args_.requests->classes[drawn.class_index()], drawn.offset};
  }

  /// An SRQ's receive does not show which QP its message came from.
  [[nodiscard]] validation_pattern stream_of(role initiator, std::size_t index,
                                             verb_kind verb) const {
    if (takes_any_receive_ && is_send(verb)) index = 0;
    return {seed_, (2 * index) + static_cast<std::size_t>(initiator),
            args_.lossy || (unordered_ && is_send(verb))};
  }
  [[nodiscard]] validation_pattern outgoing(std::size_t index, verb_kind verb) const {
    return stream_of(runner_.plan().side, index, verb);
  }
  [[nodiscard]] validation_pattern outgoing(const message& each) const {
    return outgoing(each.index, each.shape.verb);
  }
  [[nodiscard]] validation_pattern incoming(const message& each) const {
    return stream_of(other(runner_.plan().side), each.index, each.shape.verb);
  }

  [[nodiscard]] buffer::range local_piece(const message& each, std::uint32_t piece) const {
    return {qps_[each.index]->send_buffer + each.offset + each.shape.piece_offset(piece),
            each.shape.piece_length(piece)};
  }

  [[nodiscard]] buffer::range target_of(const message& each) const {
    return {qps_[each.index]->target_buffer + each.offset, each.shape.size};
  }

  /// `place` is a position in `loop_args::receive_addresses`.
  [[nodiscard]] buffer::range receive_at(std::size_t index, std::uint64_t place,
                                         std::uint32_t size) const {
    const qp_context& qp = *qps_[index];
    if (rings_ == nullptr) return {qp.target_buffer + place, size};
    return {qp.target_buffer + (qp.arrivals[place].local.addr - address_of(qp.target_buffer)),
            size};
  }

  /// The buffer of the `i`th receive that this batch consumes on a QP.
  [[nodiscard]] buffer::range receive_slot(std::size_t index, std::uint64_t i,
                                           std::uint32_t size) const {
    const address_ring& ring = args_.receive_addresses;
    // The receives that are posted already may go round a working set's ring in part.
    const std::uint64_t posted = rings_ != nullptr ? args_.receive_depth % ring.span : 0;
    const std::uint64_t first = receive_starts_[index] + ring.span - posted;
    return receive_at(index, (first + (i * ring.stride)) % ring.span, size);
  }

  /// What an atomic finds. See `begin_wr_of` for a ring's compare-and-swap.
  [[nodiscard]] std::uint64_t first_word(const message& each, bool is_own) const {
    const qp_context& qp = *qps_[each.index];
    if (rings_ == nullptr) return (is_own ? outgoing(each) : incoming(each)).word(first_);
    return (is_own ? qp.remote.address : address_of(qp.target_buffer)) + each.offset;
  }

  void prepare_local(const message& each) {
    gathered_.assign(each.shape.size, std::byte{0});
    if (!is_read_or_atomic(each.shape.verb)) outgoing(each).write(each.number, gathered_);
    if (runner_.plan().polls_last_byte()) gathered_.back() |= std::byte{1};
    for (std::uint32_t piece = 0; piece < each.shape.sges; ++piece) {
      memory_.fill(local_piece(each, piece), [&](std::span<std::byte> into) {
        std::memcpy(into.data(), &gathered_[std::size_t{piece} * each.shape.piece_bytes],
                    into.size());
      });
    }
  }

  /// `receives` counts those that the earlier messages of this QP consume.
  void prepare(const message& each, std::uint64_t& receives) {
    const verb_kind verb = each.shape.verb;
    if (args_.sends) prepare_local(each);
    if (!runner_.plan().is_target()) return;
    if (consumes_recv(verb) && runner_.plan().any_verb(is_send) && !takes_any_receive_) {
      memory_.clear(receive_slot(each.index, receives++,
                                 rings_ != nullptr ? args_.receive_length : args_.size));
    }
    if (is_atomic(verb)) {
      const std::uint64_t start = first_word(each, false);
      memory_.fill(target_of(each), [&](std::span<std::byte> counter) {
        std::memcpy(counter.data(), &start, sizeof start);
      });
    } else if (verb == verb_kind::read) {
      memory_.fill(target_of(each),
                   [&](std::span<std::byte> into) { incoming(each).write(each.number, into); });
    } else if (is_write(verb)) {
      memory_.clear(target_of(each));
    }
  }

  void check_fetched(const message& each) {
    gathered_.clear();
    for (std::uint32_t piece = 0; piece < each.shape.sges; ++piece) {
      const std::span found = memory_.read(local_piece(each, piece));
      gathered_.insert(gathered_.end(), found.begin(), found.end());
    }
    if (is_atomic(each.shape.verb)) return check_word(each, gathered_, first_word(each, true));
    if (const auto wrong = outgoing(each).compare(each.number, each.shape.size, gathered_))
      report(each, gathered_, *wrong);
  }

  /// Returns whether a one-sided request has arrived.
  [[nodiscard]] bool check_target(const message& each, deadline late_arrival_deadline) const {
    if (is_write(each.shape.verb)) return check_write(each, late_arrival_deadline);
    if (is_atomic(each.shape.verb))
      check_word(each, memory_.read(target_of(each)), first_word(each, false) + 1);
    return true;
  }

  /// A batch is shorter than the ring of receives, so the ring's advance counts the arrivals.
  /// Returns how many of them are sends.
  [[nodiscard]] std::uint64_t check_receives(std::size_t index,
                                             std::span<const message> expected) const {
    const address_ring& ring = args_.receive_addresses;
    const std::uint64_t arrived =
        (qps_[index]->next_receive.offset + ring.span - receive_starts_[index]) % ring.span /
        ring.stride;
    std::uint32_t smallest = std::numeric_limits<std::uint32_t>::max();
    bool has_writes = false;
    for (const message& each : expected) {
      if (is_send(each.shape.verb)) smallest = std::min(smallest, each.shape.size);
      has_writes = has_writes || is_write(each.shape.verb);
    }
    std::vector<bool> seen(count_);
    std::uint64_t sends = 0;
    for (std::uint64_t i = 0; i < std::min<std::uint64_t>(arrived, expected.size()); ++i) {
      message each = expected[i];
      if (args_.lossy || unordered_) {
        const std::span start = memory_.read(receive_slot(index, i, smallest));
        if (has_writes && is_clear(start))
          continue;  // A write with immediate leaves its receive so.
        const std::uint64_t number = validation_pattern::number_in(start, first_);
        const auto named = std::ranges::find(expected, number, &message::number);
        if (named != expected.end() && is_send(named->shape.verb)) each = *named;
        if (!is_send(each.shape.verb)) each.shape = {verb_kind::send, smallest};
        each.number = number;
      }
      if (!is_send(each.shape.verb)) continue;
      check_receive(each, receive_slot(index, i, each.shape.size));
      // A message of one byte has no room for its number.
      if (unordered_ && smallest > 1) check_first_copy(each, seen);
      ++sends;
    }
    return sends;
  }

  /// Only the first QP of an SRQ knows of its receives. Unless all arrived, any QP's may be stale.
  [[nodiscard]] std::uint64_t check_latest_receive(const message& each,
                                                   std::uint64_t received) const {
    const bool knows_receive = !runner_.settings().shared_receives ||
                               each.index % (qps_.size() / runner_.settings().threads) == 0;
    if (received == qps_.size() && knows_receive)
      check_receive(each, receive_at(each.index, qps_[each.index]->last_arrival, each.shape.size));
    return each.index < received ? 1 : 0;
  }

  void check_receive(const message& each, buffer::range where) const {
    const std::span found = memory_.read(where);
    if (const auto wrong = incoming(each).compare(each.number, each.shape.size, found))
      report(each, found, *wrong);
  }

  /// As many messages arrived as were sent. So if none came twice, none is missing.
  void check_first_copy(const message& each, std::vector<bool>& seen) const {
    if (each.number - first_ >= count_ || seen[each.number - first_])
      fail(each, "arrived twice, in place of another");
    seen[each.number - first_] = true;
  }

  /// Returns false for a lost UC write: one that is intact up to some packet, and zero after it.
  [[nodiscard]] bool check_write(const message& each, deadline late_arrival_deadline) const {
    buffer::range target = target_of(each);
    // A ping-pong's last byte tells of its arrival, and the loop has checked it.
    if (runner_.plan().polls_last_byte()) target = target.first(target.size() - 1);
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      const std::span found = memory_.read(target);
      const auto wrong = incoming(each).compare(each.number, each.shape.size, found);
      if (!wrong) return true;
      // Without order, a write's completion may also overtake some of its bytes.
      if ((unordered_ || takes_any_receive_) && !expired(late_arrival_deadline)) continue;
      if (!args_.lossy || !is_clear(found.subspan(wrong->offset))) report(each, found, *wrong);
      if (expired(late_arrival_deadline)) return false;
    }
  }

  void check_word(const message& each, std::span<const std::byte> found,
                  std::uint64_t expected) const {
    const auto bytes = std::as_bytes(std::span(&expected, 1));
    const auto offset =
        static_cast<std::size_t>(std::ranges::mismatch(bytes, found).in1 - bytes.begin());
    if (offset != bytes.size()) report(each, found, {offset, bytes[offset]});
  }

  static bool is_clear(std::span<const std::byte> memory) {
    return std::ranges::all_of(memory, [](std::byte value) { return value == std::byte{0}; });
  }

  [[noreturn]] void report(const message& each, std::span<const std::byte> found,
                           validation_pattern::mismatch wrong) const {
    const bool vanished = found.size() > 1 && is_clear(found);
    fail(each, fmt::format("{} offset {} holds {:#04x} in place of {:#04x}",
                           vanished ? "completed but never landed:" : "is corrupt:", wrong.offset,
                           static_cast<unsigned>(found[wrong.offset]),
                           static_cast<unsigned>(wrong.expected)));
  }

  [[noreturn]] void fail(const message& each, std::string_view what) const {
    const auto index = static_cast<std::uint32_t>(qps_[each.index] - args_.qps.data());
    std::string which = takes_any_receive_ ? "the message that checks the row"
                                           : fmt::format("message {}", each.number);
    if (runner_.plan().variant.is_mix()) which += fmt::format(", a {},", name(each.shape.verb));
    throw_failure(fmt::format("at {} bytes, {} on queue pair {} {} [{}]", each.shape.size, which,
                              index + 1, what, describe_ends(runner_.run(), index)),
                  remedy_for(each));
  }

  [[nodiscard]] std::string remedy_for(const message& each) const {
    const result& run = runner_.run();
    if (uses_gpu_path(run.local)) return lost_gpu_writes_remedy(run, run.side);
    if (each.shape.sges > 1 && runner_.settings().extended_posting) {
      return "try `posting` post_send, since a provider may get the length of a scatter list wrong "
             "in ibv_wr_*, as Soft-RoCE's does in rdma-core 44";
    }
    return "suspect the NIC's firmware, PCIe, the IOMMU or memory, and see dmesg on both hosts";
  }

  synced_runner& runner_;
  const loop_args& args_;
  const buffer& memory_;
  request_rings* rings_;  ///< Null in a plain test.
  bool unordered_;
  bool takes_any_receive_;
  std::uint64_t seed_;
  std::uint64_t first_;
  std::uint64_t count_;
  std::vector<qp_context*> qps_;  ///< Without the probes' QPs.
  std::vector<std::uint64_t> receive_starts_;
  std::vector<std::byte> gathered_;  ///< A whole message, whose local pieces lie apart.
};

}  // namespace verbench::detail
