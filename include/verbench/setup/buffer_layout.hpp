#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <fmt/format.h>

#include <verbench/os/pages.hpp>
#include <verbench/setup/draw_requests.hpp>
#include <verbench/setup/resolve_settings.hpp>

namespace verbench::detail {

/// The parts of each QP's share of the buffer: [send][headroom][target]. A side gets only the parts
/// that it uses. With rings of requests, all QPs have the same share, each part of which is a whole
/// working set.
struct buffer_layout {
  /// Holds the largest message, a whole cycle of small ones, or a batch of validated ones.
  std::size_t message_slot = 0;
  std::size_t second_buffer_offset = 0;
  std::size_t send_bytes = 0;
  std::size_t headroom = 0;  ///< Room for the GRH that precedes a datagram.
  std::size_t target_bytes = 0;
  std::uint32_t receive_bytes = 0;
  address_ring receive_ring;  ///< Set if each receive needs its own slot.
  address_ring frame_ring;    ///< Raw Ethernet: one frame for each set of headers.

  std::size_t shares = 1;
  std::size_t mr_count = 1;

  buffer_layout(const run_plan& plan, const settings& settings) {
    if (settings.uses_rings()) {
      lay_out_working_set(plan, settings);
      return;
    }
    shares = settings.queue_pairs;
    if (plan.opts.region_per_queue_pair) mr_count = shares;
    const bool validates = settings.data_validation;
    message_slot = round_up(
        validates ? validation_slots(settings) * slot_bytes(settings) : settings.sizes.back(),
        settings.cycle_bytes);
    if (plan.variant.is_raw()) {
      frame_ring = ring(frames_in_cycle(plan.opts.frames), settings);
      message_slot = round_up(frame_ring.span, settings.cycle_bytes);
    }
    if (plan.polls_last_byte() && !validates) second_buffer_offset = message_slot;
    if (plan.sends()) send_bytes = message_slot + second_buffer_offset;
    if (plan.is_target()) target_bytes = message_slot;
    if (plan.receives()) receive_bytes = settings.sizes.back();
    if (!plan.receives() || !is_send(plan.variant.verb)) return;

    if (plan.transport().datagram()) headroom = settings.cycle_bytes;
    // A receive must fit the largest message wherever in the cycle it starts.
    target_bytes += settings.cycle_bytes;
    if (validates) receive_ring = ring(settings.rx_depth, settings);
    if (plan.variant.is_raw()) {
      // Any host can send us a frame, and one that is too long for its receive breaks the QP.
      receive_bytes = std::max(settings.mtu + 4, usual_frame_limit + 4);
      const std::uint64_t stride = round_up(receive_bytes, settings.cache_line_bytes);
      const std::uint64_t slots = plan.forwards() ? settings.rx_depth + settings.tx_depth : 1;
      receive_ring = {stride, stride * slots};
    }
    if (receive_ring.span != 0) target_bytes = round_up(receive_ring.span, settings.cycle_bytes);
  }

  static address_ring ring(std::uint64_t slots, const settings& settings) {
    return {slot_bytes(settings), slot_bytes(settings) * slots};
  }

  [[nodiscard]] std::size_t bytes_per_qp() const { return send_bytes + headroom + target_bytes; }
  [[nodiscard]] std::size_t bytes() const { return bytes_per_qp() * shares; }
  [[nodiscard]] std::size_t offset_of(std::size_t qp_index) const {
    return qp_index % shares * bytes_per_qp();
  }

 private:
  void lay_out_working_set(const run_plan& plan, const settings& settings) {
    const working_set memory(plan.variant, settings);
    if (plan.sends()) send_bytes = memory.bytes();
    if (plan.is_target()) target_bytes = memory.bytes();
    mr_count = bytes() / memory.region_bytes();
    for (const class_shape& each : shapes_of(plan.variant, settings, settings.sizes.back())) {
      if (plan.receives() && consumes_recv(each.verb) &&
          (is_send(each.verb) || !plan.any_verb(is_send)))
        receive_bytes = std::max(receive_bytes, each.size);
    }
  }
};

/// Refuses a run that would allocate more than this side allows.
inline void check_memory_limit(const run_plan& plan, const settings& settings,
                               const buffer_layout& layout) {
  // An upper estimate for one queue slot: the provider's WQE, its CQE, and our WR.
  const std::uint64_t queue_slot_bytes = 512 + plan.opts.inline_size.value_or(0);
  std::uint64_t bytes = layout.bytes() + ((settings.tx_depth + settings.rx_depth) *
                                          queue_slot_bytes * settings.queue_pairs);
  if (settings.uses_rings() && (plan.sends() || plan.receives())) {
    const std::uint64_t requests =
        settings.loaded_queue_pairs() *
        request_drawer(plan.variant, settings, settings.sizes.front()).ring_length();
    if (requests > 2 * most_requests) {
      throw_usage(
          fmt::format(
              "the weights of `mix` need {} prebuilt requests on {} QPs, over the limit of {}",
              requests, settings.loaded_queue_pairs(), 2 * most_requests),
          "use rounder weights, or fewer `queue_pairs`");
    }
    bytes += requests * (sizeof(drawn_request) + (plan.sends() ? sizeof(request) : 0));
    if (plan.receives())
      bytes += std::min(working_set(plan.variant, settings).usable_cells(), usual_most_requests) *
               sizeof(request);
  }
  const std::uint64_t limit = plan.opts.max_memory.value_or(
      plan.side == role::server ? default_server_memory
                                : std::numeric_limits<std::uint64_t>::max());
  if (bytes <= limit) {
    if (plan.opts.group != nullptr) plan.opts.group->take_memory(bytes, settings.queue_pairs);
    return;
  }
  if (plan.opts.working_set_bytes) {
    throw_usage(
        fmt::format(
            "`working_set_bytes` {} and the queues need {} bytes, over the {}'s limit of {}",
            *plan.opts.working_set_bytes, bytes, name(plan.side), limit),
        "lower it, or raise `max_memory` on that side");
  }
  throw_usage(
      fmt::format("`size` {} with `queue_pairs` {} needs {} bytes, over the {}'s limit of {}",
                  settings.sizes.back(), settings.queue_pairs, bytes, name(plan.side), limit),
      "lower them, or raise `max_memory` on that side");
}

}  // namespace verbench::detail
