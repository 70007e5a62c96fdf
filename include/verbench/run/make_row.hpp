#pragma once
// From what both sides counted to a row.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include <verbench/config/options.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/measure/statistics.hpp>

namespace verbench::detail {

/// Without the warm-up that a latency loop includes.
inline message::tally tally_of(const job& work, const outcome& found, bool latency,
                               std::uint32_t threads) {
  const auto measured = [&](std::uint64_t count) {
    return count - std::min(count, work.warmup * threads);
  };
  const auto summary = [&](const timed_windows& part) {
    throughput side = part.windows.summarise(work.clock);
    if (work.start != 0 && part.since > work.start)
      side.start_ns = work.clock.to_ns(part.since - work.start);
    return side;
  };
  message::tally counted{measured(found.sent), measured(found.received), {}, {}, {}};
  counted.cpu_ns_per_message = static_cast<double>(found.cpu_ns) /
                               static_cast<double>(std::max<std::uint64_t>(found.handled, 1));
  counted.disturbed = found.disturbed;
  if (latency) return counted;
  if (work.sends) counted.sending = summary(found.sending);
  if (work.receives) counted.receiving = summary(found.receiving);
  for (const timed_windows& port : found.sending_by_port)
    counted.port_rates.push_back(summary(port).average_per_s());
  return counted;
}

/// A target of reads and atomics sees nothing. Under an offered load, the other side's turns are
/// mostly the leader's pauses.
inline bool only_leader_measures(const result& run) {
  return run.variant.test == test_kind::latency &&
         (fetches(run.variant.verb) || run.settings.offered_load);
}

inline std::optional<latency_figures> latency_of(const result& run, const outcome& found,
                                                 const timebase& clock) {
  const bool only_follows = only_leader_measures(run) && run.side != leader(run.settings);
  if (found.round_trips.count() == 0 || only_follows) return std::nullopt;
  latency_figures figures = summarise(found.round_trips, clock, is_ping_pong(run.variant));
  add_samples(figures, found.samples);
  if (run.settings.paced && found.sampled_time != 0) {
    figures.round_trips_per_s = static_cast<double>(figures.samples) * 1e9 /
                                (static_cast<double>(found.sampled_time) * clock.ns_per_tick());
  }
  figures.round_trips_per_s *= run.settings.threads;
  return figures;
}

/// One side's account of a row. Its counts leave the warm-up out.
struct account {
  message::tally counted;
  message::inspection found;
  bool is_inferred = false;  ///< The peer gave none: this is what its messages did here.
};

inline traffic traffic_between(const result& run, std::uint64_t warmup, const account& initiator,
                               const account& target) {
  const variant_id variant = run.variant;
  traffic flow;
  flow.warmup = warmup * run.settings.queue_pairs;
  flow.sent = initiator.counted.sent;
  if (!target.is_inferred &&
      (takes_receive(variant.verb) || is_ping_pong(variant) || run.settings.data_validation)) {
    flow.delivered = target.counted.received;
  } else if (is_reliable(variant.connection) || is_ping_pong(variant)) {
    flow.delivered = flow.sent;
  }
  flow.intact_bytes = (variant.verb == verb_kind::read ? initiator : target).found.intact_bytes;
  flow.atomic_counter = target.found.atomic_counter;
  flow.at_sender = initiator.counted.sending;
  flow.at_receiver = target.counted.receiving;
  flow.messages_per_s_by_port = initiator.counted.port_rates;
  return flow;
}

inline bandwidth_figures bandwidth_of(const result& run, rates messages, std::uint32_t size) {
  bandwidth_figures figures = in_bytes(messages, size);
  const double line_gbps = std::min(run.local.line_rate_gbps, run.peer.line_rate_gbps) *
                           (run.settings.bidirectional ? 2 : 1) * (run.settings.dual_port ? 2 : 1);
  if (line_gbps != 0) figures.share_of_line_rate = figures.bytes_per_s * 8 / 1e9 / line_gbps;
  return figures;
}

/// A side that measures nothing gets the leader's figures, which only a client shows as its own.
inline void add_latency(const result& run, std::optional<latency_figures> own,
                        const message::tally& theirs, const traffic& shown, row& made) {
  made.latency = std::move(own);
  if (only_leader_measures(run) && run.side != leader(run.settings)) {
    (run.side == role::server ? made.peer_latency : made.latency) = theirs.latency;
    made.iterations = shown.sent;
  }
  if (made.latency) made.iterations = made.latency->samples;
}

inline row make_row(const result& run, std::uint32_t size, std::uint64_t warmup,
                    const account& mine, const account& theirs, const outcome& found,
                    const timebase& clock) {
  const bool is_server = run.side == role::server;
  const account& client = is_server ? theirs : mine;
  const account& server = is_server ? mine : theirs;
  const settings& chosen = run.settings;
  row made;
  made.size = size;
  made.cpu_per_message = {client.counted.cpu_ns_per_message, server.counted.cpu_ns_per_message};
  made.client_disturbance = client.counted.disturbed;
  made.server_disturbance = server.counted.disturbed;
  if (sends(run.variant, role::client, chosen))
    made.from_client = traffic_between(run, warmup, client, server);
  if (sends(run.variant, role::server, chosen))
    made.from_server = traffic_between(run, warmup, server, client);
  const bool receives_only = !sends(run.variant, run.side, chosen);
  const traffic& shown =
      made.from_server && is_server != receives_only ? *made.from_server : made.from_client;
  if (run.variant.test == test_kind::latency) {
    add_latency(run, latency_of(run, found, clock), theirs.counted, shown, made);
    return made;
  }

  const bool timed = chosen.duration_s != 0;
  made.iterations = timed ? shown.at_sender.value_or(throughput{}).messages : shown.sent;
  if (chosen.bidirectional && made.from_server) {
    // Only two of ours share a clock, and so a window.
    const rates both = theirs.is_inferred || chosen.endless
                           ? sender_rates(made.from_client) + sender_rates(*made.from_server)
                           : combined_rates(made.from_client, *made.from_server, timed);
    made.bandwidth = bandwidth_of(run, both, size);
  } else if (receives_only && shown.at_receiver) {
    made.iterations = timed ? shown.at_receiver->messages : shown.delivered.value_or(0);
    made.bandwidth = bandwidth_of(run, receiver_rates(shown), size);
  } else {
    made.bandwidth = bandwidth_of(run, sender_rates(shown), size);
  }
  return made;
}

}  // namespace verbench::detail
