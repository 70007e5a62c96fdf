#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <fmt/format.h>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/setup/resolve_settings.hpp>
#include <verbench/verbs/memory.hpp>

namespace verbench::detail {

/// Where each lane's memory lies in one region. A side gets only the parts that it uses.
struct memory_layout {
  /// Holds the largest message, a whole cycle of small ones, or a burst of validated ones.
  std::size_t message_slot = 0;
  std::size_t twin_offset = 0;
  std::size_t local_bytes = 0;
  std::size_t headroom = 0;  ///< Before `exposed`, for a datagram's route header.
  std::size_t exposed_bytes = 0;
  std::uint32_t receive_bytes = 0;
  cycle receive_ring;  ///< Set where each receive needs a slot of its own.
  cycle frame_ring;    ///< Raw Ethernet: one frame for each set of headers.

  memory_layout(const agreement& deal, const settings& chosen) {
    const bool validates = chosen.data_validation;
    message_slot =
        round_up(validates ? validation_slots(chosen) * slot_bytes(chosen) : chosen.sizes.back(),
                 chosen.cycle_bytes);
    if (deal.over(connection_kind::raw)) {
      frame_ring = ring(frames_in_cycle(deal.given.frames), chosen);
      message_slot = round_up(frame_ring.span, chosen.cycle_bytes);
    }
    if (deal.latency() && deal.variant.verb == verb_kind::write && !validates)
      twin_offset = message_slot;
    if (deal.sends()) local_bytes = message_slot + twin_offset;
    if (deal.is_target()) exposed_bytes = message_slot;
    if (deal.receives()) receive_bytes = chosen.sizes.back();
    if (!deal.receives() || !is_send(deal.variant.verb)) return;

    if (deal.over(connection_kind::ud)) headroom = chosen.cycle_bytes;
    // A receive fits the largest message wherever in the cycle it starts.
    exposed_bytes += chosen.cycle_bytes;
    if (validates) receive_ring = ring(chosen.rx_depth, chosen);
    if (deal.over(connection_kind::raw)) {
      // Anyone may send us a frame, and one that is too long for its receive ends the queue pair.
      receive_bytes = std::max(chosen.mtu + 4, usual_frame_limit + 4);
      const std::uint64_t stride = round_up(receive_bytes, chosen.cache_line_bytes);
      const std::uint64_t slots = deal.reflects() ? chosen.rx_depth + chosen.tx_depth : 1;
      receive_ring = {stride, stride * slots};
    }
    if (receive_ring.span != 0) exposed_bytes = round_up(receive_ring.span, chosen.cycle_bytes);
  }

  static cycle ring(std::uint64_t slots, const settings& chosen) {
    return {slot_bytes(chosen), slot_bytes(chosen) * slots};
  }

  [[nodiscard]] std::size_t lane_bytes() const { return local_bytes + headroom + exposed_bytes; }
};

/// Refuses a run that would allocate more than this side allows.
inline void check_memory_limit(const agreement& deal, const settings& chosen,
                               const memory_layout& layout) {
  // An upper estimate for one slot of a queue: the provider's entry, its completion, and ours.
  const std::uint64_t queue_slot_bytes = 512 + deal.given.inline_size.value_or(0);
  const std::uint64_t bytes =
      (layout.lane_bytes() + ((chosen.tx_depth + chosen.rx_depth) * queue_slot_bytes)) *
      chosen.queue_pairs;
  const std::uint64_t limit = deal.given.max_memory.value_or(
      deal.side == role::server ? default_server_memory
                                : std::numeric_limits<std::uint64_t>::max());
  if (bytes <= limit) return;
  refuse(fmt::format("-s {} with -q {} needs {} bytes, over the {}'s limit of {}",
                     chosen.sizes.back(), chosen.queue_pairs, bytes, name(deal.side), limit),
         "lower them, or raise --max_memory on that side");
}

}  // namespace verbench::detail
