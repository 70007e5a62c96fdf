#pragma once
// From what both sides counted to a row.

#include <cstdint>
#include <optional>

#include <verbench/measure/figures.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/protocol/messages.hpp>
#include <verbench/protocol/options.hpp>

namespace verbench::detail {

/// One side's account of a row. Its counts leave the warm-up out.
struct account {
  message::tally counted;
  message::inspection found;
};

inline traffic traffic_between(variant_id variant, std::uint64_t warmup, const account& initiator,
                               const account& target) {
  traffic flow;
  flow.warmup = warmup;
  flow.sent = initiator.counted.sent;
  if (variant.verb == verb_kind::send || is_ping_pong(variant)) {
    flow.delivered = target.counted.received;
  } else if (is_reliable(variant.connection)) {
    flow.delivered = flow.sent;
  }
  flow.intact_bytes = (variant.verb == verb_kind::read ? initiator : target).found.intact_bytes;
  flow.atomic_counter = target.found.atomic_counter;
  flow.at_sender = initiator.counted.sending;
  flow.at_receiver = target.counted.receiving;
  return flow;
}

/// `warmup` is summed over the queue pairs, and `latency` is what this side measured.
inline row make_row(const result& run, std::uint32_t size, std::uint64_t warmup,
                    const account& client, const account& server,
                    std::optional<latency_figures> latency) {
  const settings& chosen = run.settings;
  row made;
  made.size = size;
  made.from_client = traffic_between(run.variant, warmup, client, server);
  if (sends(run.variant, role::server, chosen.bidirectional)) {
    made.from_server = traffic_between(run.variant, warmup, server, client);
  }
  if (run.variant.test == test_kind::latency) {
    made.iterations = latency ? latency->samples : made.from_client.sent;
    made.latency = std::move(latency);
    return made;
  }

  const bool timed = chosen.duration_s != 0;
  const bool is_server = run.side == role::server;
  const traffic& own = is_server && made.from_server ? *made.from_server : made.from_client;
  made.iterations = timed ? own.at_sender.value_or(throughput{}).messages : own.sent;
  if (made.from_server) {
    made.bandwidth = in_bytes(combined_rates(made.from_client, *made.from_server, timed), size);
  } else if (is_server && own.at_receiver) {
    made.iterations = timed ? own.at_receiver->messages : own.delivered.value_or(0);
    made.bandwidth = in_bytes(receiver_rates(own), size);
  } else {
    made.bandwidth = in_bytes(sender_rates(own), size);
  }
  return made;
}

}  // namespace verbench::detail
