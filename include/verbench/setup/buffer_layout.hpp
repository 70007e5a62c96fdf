#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <fmt/format.h>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/memory/registered_buffer.hpp>
#include <verbench/setup/resolve_settings.hpp>

namespace verbench::detail {

/// Where each lane's memory lies in one region. A side gets only the parts that it uses.
struct buffer_layout {
  /// Holds the largest message, a whole cycle of small ones, or a burst of validated ones.
  std::size_t message_slot = 0;
  std::size_t second_buffer_offset = 0;
  std::size_t send_bytes = 0;
  std::size_t headroom = 0;  ///< Before `exposed`, for a datagram's route header.
  std::size_t target_bytes = 0;
  std::uint32_t receive_bytes = 0;
  address_ring receive_ring;  ///< Set where each receive needs a slot of its own.
  address_ring frame_ring;    ///< Raw Ethernet: one frame for each set of headers.

  buffer_layout(const run_plan& plan, const settings& chosen) {
    const bool validates = chosen.data_validation;
    message_slot =
        round_up(validates ? validation_slots(chosen) * slot_bytes(chosen) : chosen.sizes.back(),
                 chosen.cycle_bytes);
    if (plan.over(connection_kind::raw)) {
      frame_ring = ring(frames_in_cycle(plan.opts.frames), chosen);
      message_slot = round_up(frame_ring.span, chosen.cycle_bytes);
    }
    if (plan.latency() && plan.variant.verb == verb_kind::write && !validates)
      second_buffer_offset = message_slot;
    if (plan.sends()) send_bytes = message_slot + second_buffer_offset;
    if (plan.is_target()) target_bytes = message_slot;
    if (plan.receives()) receive_bytes = chosen.sizes.back();
    if (!plan.receives() || !is_send(plan.variant.verb)) return;

    if (plan.over(connection_kind::ud)) headroom = chosen.cycle_bytes;
    // A receive fits the largest message wherever in the cycle it starts.
    target_bytes += chosen.cycle_bytes;
    if (validates) receive_ring = ring(chosen.rx_depth, chosen);
    if (plan.over(connection_kind::raw)) {
      // Anyone may send us a frame, and one that is too long for its receive ends the queue pair.
      receive_bytes = std::max(chosen.mtu + 4, usual_frame_limit + 4);
      const std::uint64_t stride = round_up(receive_bytes, chosen.cache_line_bytes);
      const std::uint64_t slots = plan.forwards() ? chosen.rx_depth + chosen.tx_depth : 1;
      receive_ring = {stride, stride * slots};
    }
    if (receive_ring.span != 0) target_bytes = round_up(receive_ring.span, chosen.cycle_bytes);
  }

  static address_ring ring(std::uint64_t slots, const settings& chosen) {
    return {slot_bytes(chosen), slot_bytes(chosen) * slots};
  }

  [[nodiscard]] std::size_t bytes_per_qp() const { return send_bytes + headroom + target_bytes; }
};

/// Refuses a run that would allocate more than this side allows.
inline void check_memory_limit(const run_plan& plan, const settings& chosen,
                               const buffer_layout& layout) {
  // An upper estimate for one slot of a queue: the provider's entry, its completion, and ours.
  const std::uint64_t queue_slot_bytes = 512 + plan.opts.inline_size.value_or(0);
  const std::uint64_t bytes =
      (layout.bytes_per_qp() + ((chosen.tx_depth + chosen.rx_depth) * queue_slot_bytes)) *
      chosen.queue_pairs;
  const std::uint64_t limit = plan.opts.max_memory.value_or(
      plan.side == role::server ? default_server_memory
                                : std::numeric_limits<std::uint64_t>::max());
  if (bytes <= limit) return;
  throw_usage(fmt::format("-s {} with -q {} needs {} bytes, over the {}'s limit of {}",
                          chosen.sizes.back(), chosen.queue_pairs, bytes, name(plan.side), limit),
              "lower them, or raise --max_memory on that side");
}

}  // namespace verbench::detail
