#pragma once
// Checks a finished row for what its figures do not show: loss, missing data, an ignored limit.

#include <cstdint>
#include <string>

#include <fmt/format.h>

#include <verbench/config/options.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/setup/resolve_settings.hpp>

namespace verbench::detail {

/// The side in whose memory the data of `sender`'s requests ends up.
inline role sink_of(const result& run, role sender) {
  return run.variant.verb == verb_kind::read ? sender : other(sender);
}

/// Lost messages cannot explain a completed one that left no trace, nor atomics that counted too
/// few.
inline void check_gpu_arrivals(const result& run, std::uint32_t size, const traffic& flow,
                               role sender) {
  const role sink = sink_of(run, sender);
  const bool completed = flow.delivered.value_or(0) != 0;
  if (!end_of(run, sink).memory.on_device() || !completed) return;
  // A compare-and-swap that overtakes another on its word finds the wrong value, and adds nothing.
  const bool may_miss = run.variant.verb == verb_kind::compare_swap &&
                        (run.settings.out_of_order || run.settings.log_active_dci_streams > 0U);
  const std::uint64_t least = may_miss ? 1 : flow.warmup + flow.sent;
  if (flow.intact_bytes != 0U && flow.atomic_counter.value_or(least) >= least) return;
  throw_failure(fmt::format("at {} bytes, requests completed, but their data did not arrive in "
                            "the {}'s GPU memory [{}]",
                            size, name(sink), describe_ends(run, 0)),
                lost_gpu_writes_remedy(run, sink));
}

inline void check_arrivals(const result& run, const options& opts, std::uint32_t size,
                           const traffic& flow, role sender) {
  check_gpu_arrivals(run, size, flow, sender);
  const role sink = sink_of(run, sender);
  const std::string about_gpu =
      uses_gpu_path(end_of(run, sink)) ? "; " + lost_gpu_writes_remedy(run, sink) : "";
  const bool no_trace = !flow.delivered && flow.intact_bytes == 0U;
  if ((flow.delivered == 0U || no_trace) && flow.sent != 0) {
    throw_failure(fmt::format("at {} bytes, none of the {}'s {} messages arrived [{}]", size,
                              name(sender), flow.sent, describe_ends(run, 0)),
                  fmt::format("try `connection` {}, which names the fault, and a lower `mtu` if "
                              "smaller messages pass{}",
                              reliable_type_of(run), no_trace ? about_gpu : ""));
  }
  if (const std::uint64_t lost = flow.lost().value_or(0); lost != 0) {
    notify(opts,
           fmt::format(
               "at {} bytes, {} of the {}'s {} messages were lost, and do not count as bandwidth",
               size, lost, name(sender), flow.sent));
  } else if (flow.intact_bytes.value_or(size) != size) {
    const std::string what = fmt::format(
        "at {} bytes, requests completed, but their data did not arrive: a message is wrong from "
        "offset {}",
        size, *flow.intact_bytes);
    // UC writes may simply have lost their later packets.
    if (!flow.delivered) return notify(opts, what);
    throw_failure(
        fmt::format("{} [{}]", what, describe_ends(run, 0)),
        "`data_validation` names the first such message; see dmesg on both hosts" + about_gpu);
  }
  if (flow.atomic_counter.value_or(flow.warmup + flow.sent) != flow.warmup + flow.sent) {
    notify(opts, fmt::format("{} atomics completed, but their target counted {}",
                             flow.warmup + flow.sent, *flow.atomic_counter));
  }
}

/// A device may accept a rate limit and then ignore it.
inline void check_rate(const result& run, const options& opts, std::uint32_t size,
                       const traffic& flow) {
  if (!opts.rate_limit || opts.rate_limit->by == rate_limiter::software || !flow.at_sender) return;
  const double limit = opts.rate_limit->messages_per_s(size) * run.settings.queue_pairs;
  const double excess = flow.at_sender->average_per_s() / limit;
  const bool past_any_burst = flow.at_sender->messages > 4 * opts.burst_size.value_or(128);
  if (excess < 1.2 || !past_any_burst) return;
  throw_unsupported(fmt::format("the device took `rate_limit` {} and sent {:.1f} times as much",
                                opts.rate_limit->value, excess),
                    "use `rate_limit.by` `software`");
}

inline void check_offered_load(const options& opts, std::uint32_t size,
                               const latency_figures& time) {
  const double offered = opts.rate_limit.value_or(rate_cap{}).messages_per_s(size);
  const double carried = time.round_trips_per_s * static_cast<double>(opts.reply_every.value_or(1));
  if (carried >= 0.9 * offered) return;
  if (opts.reply_every) {
    return notify(opts, fmt::format("`rate_limit` asks for {:.0f} frames a second, and the figures "
                                    "are for the {:.0f} that were sent and answered",
                                    offered, carried));
  }
  notify(
      opts,
      fmt::format(
          "at {} bytes, {:.0f} messages a second were offered and {:.0f} carried, so the figures "
          "are mostly the wait to be sent, and grow with the run's length",
          size, offered, time.round_trips_per_s));
}

inline std::string explain_empty_window(const options& opts, std::uint32_t size) {
  const std::string what = fmt::format("at {} bytes, no message fell in the measured window", size);
  if (!opts.rate_limit)
    return what + "; raise `duration_s` or `iterations`, or lower `signal_interval`";
  const double period_s = burst_for(opts, size) / opts.rate_limit->messages_per_s(size);
  return fmt::format("{}, as `rate_limit` allows a burst only every {:.3g} s; raise `duration_s`",
                     what, period_s);
}

/// Throws if the row did not measure what was asked for.
inline void check_row(const result& run, const options& opts, const row& done) {
  if (done.latency && done.latency->median_us == 0 && opts.latency_gap_us) {
    throw_failure("the peer answered sooner than `latency_gap_us` allows",
                  "perftest pauses on both sides, so give it to both");
  }
  if (const auto& rate = done.bandwidth; rate && rate->messages_per_s == 0 && !run.settings.endless)
    notify(opts, explain_empty_window(opts, done.size));
  if (done.latency && opts.rate_limit) check_offered_load(opts, done.size, *done.latency);
  check_arrivals(run, opts, done.size, done.from_client, role::client);
  check_rate(run, opts, done.size, done.from_client);
  if (!done.from_server) return;
  check_arrivals(run, opts, done.size, *done.from_server, role::server);
  check_rate(run, opts, done.size, *done.from_server);
}

}  // namespace verbench::detail
