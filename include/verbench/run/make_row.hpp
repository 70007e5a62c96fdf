#pragma once
// Makes a result row from the counts of both sides.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include <verbench/control/messages.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/requests/request.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/measure/statistics.hpp>

namespace verbench::detail {

/// The counts leave out the warm-up that a latency loop runs itself.
inline message::counts counts_of(const loop_args& args, const loop_result& found, bool latency) {
  const auto measured = [&](std::uint64_t count) {
    return count - std::min(count, args.warmup * args.qps.size());
  };
  const auto summary = [&](const timed_windows& part) {
    throughput side = part.windows.summarise(args.clock);
    if (args.start != 0 && part.since > args.start)
      side.start_ns = args.clock.to_ns(part.since - args.start);
    return side;
  };
  message::counts counted{measured(found.sent), measured(found.received), {}, {}, {}};
  counted.cpu_ns_per_message = static_cast<double>(found.cpu_ns) /
                               static_cast<double>(std::max<std::uint64_t>(found.handled, 1));
  counted.disturbed = found.disturbed;
  if (latency) return counted;
  if (args.sends) counted.sending = summary(found.sending);
  // A mix's receiver sees only some of its classes.
  const bool is_mix = args.requests != nullptr && args.requests->is_mix;
  if (args.receives && !is_mix) counted.receiving = summary(found.receiving);
  counted.without_receive = found.without_receive;
  for (std::size_t i = 0; i < found.sent_by_class.size() && found.sent != 0; ++i) {
    const double share =
        static_cast<double>(found.sent_by_class[i]) / static_cast<double>(found.sent);
    counted.mean_bytes = counted.mean_bytes.value_or(0) + (share * args.requests->classes[i].size);
  }
  for (const timed_windows& port : found.sending_by_port)
    counted.port_rates.push_back(summary(port).average_per_s());
  return counted;
}

inline std::optional<latency_figures> latency_of(const result& run, const loop_result& found,
                                                 const timebase& clock) {
  if (found.round_trips.count() == 0 || !takes_samples(run)) return std::nullopt;
  latency_figures figures = summarise(found.round_trips, clock, is_ping_pong(run.variant));
  add_samples(figures, found.samples);
  const bool in_bursts = run.settings.mode == test_mode::bursts;
  if ((run.settings.paced || in_bursts) && found.sampled_time != 0) {
    figures.round_trips_per_s = static_cast<double>(figures.samples) * 1e9 /
                                (static_cast<double>(found.sampled_time) * clock.ns_per_tick());
  }
  figures.round_trips_per_s *= run.settings.threads;
  return figures;
}

/// What one side counted and found for a row, without the warm-up.
struct side_counts {
  message::counts counted;
  message::payload_check found;
  bool is_inferred = false;   ///< The peer sent no counts, so these come from what arrived here.
  bool is_validated = false;  ///< `counted.received` includes one-sided requests, found in memory.
};

inline traffic traffic_between(const result& run, std::uint64_t warmup,
                               const side_counts& initiator, const side_counts& target) {
  const variant_id variant = run.variant;
  traffic flow;
  flow.warmup = warmup * run.settings.loaded_queue_pairs();
  flow.sent = initiator.counted.sent;
  if (!target.is_inferred &&
      (consumes_recv(variant.verb) || is_ping_pong(variant) || target.is_validated)) {
    flow.delivered = target.counted.received;
  } else if (is_reliable(variant.connection) || is_ping_pong(variant)) {
    flow.delivered = flow.sent;
  } else if (!target.is_inferred && variant.any_verb(consumes_recv)) {
    // In a mix with UC writes, only the loss of the other classes is known.
    const std::uint64_t at_most = target.counted.received + initiator.counted.without_receive;
    if (at_most < flow.sent || initiator.counted.without_receive == 0) flow.delivered = at_most;
  }
  flow.intact_bytes = (variant.verb == verb_kind::read ? initiator : target).found.intact_bytes;
  flow.atomic_counter = target.found.atomic_counter;
  flow.at_sender = initiator.counted.sending;
  flow.at_receiver = target.counted.receiving;
  flow.messages_per_s_by_port = initiator.counted.port_rates;
  return flow;
}

inline bandwidth_figures bandwidth_of(const result& run, rates messages, double size) {
  bandwidth_figures figures = in_bytes(messages, size);
  const double line_gbps = line_rate_gbps_of(run) * (run.settings.bidirectional ? 2 : 1) *
                           (run.settings.dual_port ? 2 : 1);
  if (line_gbps != 0) figures.share_of_line_rate = figures.bytes_per_s * 8 / 1e9 / line_gbps;
  return figures;
}

/// A side that measures nothing gets the leader's figures. A client shows them as its latency, and
/// a server as its peer's.
inline void add_latency(const result& run, std::optional<latency_figures> own,
                        const message::counts& theirs, const traffic& shown, row& made) {
  made.latency = std::move(own);
  if (!takes_samples(run)) {
    (run.side == role::server ? made.peer_latency : made.latency) = theirs.latency;
    made.iterations = shown.sent;
  }
  if (made.latency) made.iterations = made.latency->samples;
  if (run.settings.mode == test_mode::bursts) made.iterations = run.settings.iterations;
}

inline row make_row(const result& run, std::uint32_t size, std::uint64_t warmup,
                    const side_counts& mine, const side_counts& theirs, const loop_result& found,
                    const timebase& clock) {
  const bool is_server = run.side == role::server;
  const side_counts& client = is_server ? theirs : mine;
  const side_counts& server = is_server ? mine : theirs;
  const settings& settings = run.settings;
  row made;
  made.size = size;
  made.cpu_per_message = {client.counted.cpu_ns_per_message, server.counted.cpu_ns_per_message};
  made.client_disturbance = client.counted.disturbed;
  made.server_disturbance = server.counted.disturbed;
  if (sends(run.variant, role::client, settings))
    made.from_client = traffic_between(run, warmup, client, server);
  if (sends(run.variant, role::server, settings))
    made.from_server = traffic_between(run, warmup, server, client);
  const bool receives_only = !sends_messages(run);
  const traffic& shown =
      made.from_server && is_server != receives_only ? *made.from_server : made.from_client;
  if (run.variant.test == test_kind::latency) {
    add_latency(run, latency_of(run, found, clock), theirs.counted, shown, made);
    return made;
  }

  const bool timed = settings.duration_s != 0;
  made.iterations = timed ? shown.at_sender.value_or(throughput{}).messages : shown.sent;
  if (settings.bidirectional && made.from_server) {
    // A common window needs a common clock, which only two verbench peers have.
    const rates both = theirs.is_inferred || settings.endless
                           ? sender_rates(made.from_client) + sender_rates(*made.from_server)
                           : combined_rates(made.from_client, *made.from_server, timed);
    made.bandwidth = bandwidth_of(run, both, size);
  } else if (receives_only && shown.at_receiver) {
    made.iterations = timed ? shown.at_receiver->messages : shown.delivered.value_or(0);
    made.bandwidth = bandwidth_of(run, receiver_rates(shown), size);
  } else {
    made.bandwidth =
        bandwidth_of(run, sender_rates(shown), client.counted.mean_bytes.value_or(size));
  }
  return made;
}

}  // namespace verbench::detail
