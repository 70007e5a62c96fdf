#pragma once
// From what both sides counted to a row.

#include <algorithm>
#include <cstdint>
#include <optional>

#include <verbench/measure/figures.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/protocol/messages.hpp>
#include <verbench/protocol/options.hpp>

namespace verbench::detail {

/// Untimed messages on each queue pair before a row: 1,000, or 16 MiB if that is less.
inline std::uint64_t warmup_for(const settings& chosen, std::uint32_t size) {
  const std::uint64_t messages = std::clamp<std::uint64_t>((16U << 20) / size, 2, 1000);
  return chosen.iterations == 0 ? messages : std::min(messages, chosen.iterations);
}

/// One side's account of a row. Its counts leave the warm-up out.
struct account {
  message::tally counted;
  message::inspection found;
};

inline traffic traffic_between(const result& run, std::uint64_t warmup, const account& initiator,
                               const account& target) {
  const variant_id variant = run.variant;
  traffic flow;
  flow.warmup = warmup * run.settings.queue_pairs;
  flow.sent = initiator.counted.sent;
  if (variant.verb == verb_kind::send || is_ping_pong(variant) || run.settings.data_validation) {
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

inline row make_row(const result& run, std::uint32_t size, std::uint64_t warmup,
                    const account& mine, const account& theirs, const histogram& round_trips,
                    const timebase& clock) {
  const bool is_server = run.side == role::server;
  const account& client = is_server ? theirs : mine;
  const account& server = is_server ? mine : theirs;
  const settings& chosen = run.settings;
  row made;
  made.size = size;
  made.from_client = traffic_between(run, warmup, client, server);
  if (sends(run.variant, role::server, chosen.bidirectional)) {
    made.from_server = traffic_between(run, warmup, server, client);
  }
  if (run.variant.test == test_kind::latency) {
    if (round_trips.count() != 0)
      made.latency = summarise(round_trips, clock, is_ping_pong(run.variant));
    made.iterations = made.latency ? made.latency->samples : made.from_client.sent;
    return made;
  }

  const bool timed = chosen.duration_s != 0;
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
  const double line_gbps =
      std::min(run.local.line_rate_gbps, run.peer.line_rate_gbps) * (made.from_server ? 2 : 1);
  if (line_gbps != 0)
    made.bandwidth->share_of_line_rate = made.bandwidth->bytes_per_s * 8 / 1e9 / line_gbps;
  return made;
}

}  // namespace verbench::detail
