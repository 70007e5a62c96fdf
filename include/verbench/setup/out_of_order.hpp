#pragma once
// Out-of-order placement: a NIC writes each packet to memory as it arrives, and gives a send any of
// the posted receives. Completions stay in order. Both ends of a connection must have it or not.

#include <verbench/config/options.hpp>
#include <verbench/verbs/mlx5.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// As in perftest, it is on wherever the NIC has it, except for QPs that rdma_cm connects.
inline bool can_place_out_of_order(const port& from, variant_id variant, const options& opts) {
  if (opts.in_order_placement || variant.rdma_cm) return false;
  return mlx5::out_of_order_receives(from.context.get(), variant.connection) >=
         opts.rx_depth.value_or(1);
}

/// A write ping-pong takes the last byte for the whole message, so it could read too fast. The
/// validation of sends must know which receive holds which message.
inline bool needs_order(variant_id variant, const options& opts) {
  return (variant.test == test_kind::latency && variant.verb == verb_kind::write) ||
         (opts.data_validation && variant.any_verb(is_send));
}

}  // namespace verbench::detail
