#pragma once
// Turns options into settings. A default that does not fit the devices is lowered, and an explicit
// value that does not fit is refused.

#include <algorithm>
#include <cstdint>
#include <set>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/os/pages.hpp>
#include <verbench/setup/capabilities.hpp>
#include <verbench/setup/run_plan.hpp>
#include <verbench/setup/vendor_limits.hpp>
#include <verbench/setup/working_set.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

inline void resolve_link(const run_plan& plan, settings& settings) {
  const options& opts = plan.opts;
  settings.mtu = std::min(plan.local().port.mtu, plan.peer().port.mtu);
  if (const auto& second = plan.second)
    settings.mtu =
        std::min({settings.mtu, second->route.client.port.mtu, second->route.server.port.mtu});
  if (plan.variant.is_raw()) settings.mtu = or_default(opts.mtu, usual_frame_limit);
  settings.pkey_index = or_default<std::uint16_t>(opts.pkey_index, 0);
  if (settings.pkey_index != 0 && settings.pkey_index >= plan.device.link.pkey_tbl_len) {
    notify(opts, fmt::format("`pkey_index` {} is beyond the port's {} partitions; using 0",
                             std::exchange(settings.pkey_index, 0), plan.device.link.pkey_tbl_len));
  }
  if (opts.mtu.value_or(settings.mtu) != settings.mtu) {
    notify(opts, fmt::format("`mtu` {} becomes {}, the largest MTU within it that both ends allow",
                             *opts.mtu, settings.mtu));
  }
  if (!plan.any_verb(is_read_or_atomic) || !plan.transport().like_rc()) return;
  const port_offer& mine = plan.local().port;
  const port_offer& theirs = plan.peer().port;
  settings.outstanding_reads =
      plan.sends() ? reads_between(mine, theirs) : reads_between(theirs, mine);
  if (!opts.outstanding_reads) return;
  if (*opts.outstanding_reads != settings.outstanding_reads) {
    notify(opts,
           fmt::format("`outstanding_reads` {} becomes {}, the {} that both ends allow",
                       *opts.outstanding_reads, settings.outstanding_reads,
                       mine.exact_reads && theirs.exact_reads ? "most" : "largest power of two"));
  }
}

/// As in perftest, a frame size that is out of bounds is clamped.
inline std::uint32_t frame_size(const run_plan& plan, const settings& settings) {
  const options& opts = plan.opts;
  const std::uint32_t least = std::max(least_frame_bytes, header_bytes(opts.frames) + fcs_bytes);
  if (least > settings.mtu)
    throw_usage(fmt::format("`mtu` {} has no room for these headers", settings.mtu),
                fmt::format("use at least {}", least));
  const std::uint32_t size =
      std::clamp(or_default(opts.size, plan.latency() ? least : settings.mtu), least, settings.mtu);
  if (opts.size.value_or(size) != size) {
    notify(opts, fmt::format("`size` {} becomes {}: these frames have {} to {} bytes (see `mtu`)",
                             *opts.size, size, least, settings.mtu));
  }
  return size;
}

inline std::vector<std::uint32_t> all_sizes_between(std::uint32_t least, std::uint32_t most) {
  std::vector<std::uint32_t> sizes;
  for (std::uint32_t size = 2; size <= std::min(most, 1U << 23); size *= 2) {
    if (size >= least) sizes.push_back(size);
  }
  if (sizes.empty()) wire::malformed();
  return sizes;
}

inline void resolve_sizes(const run_plan& plan, settings& settings) {
  const options& opts = plan.opts;
  const bool datagram = plan.transport().datagram();
  const std::uint32_t most =
      datagram ? settings.mtu
               : std::min(plan.local().port.max_message, plan.peer().port.max_message);
  if (most < atomic_bytes) wire::malformed();
  const auto check_size = [&](std::string_view option, std::uint64_t size, std::uint32_t limit) {
    if (size <= limit) return;
    throw_usage(
        fmt::format("{} {} is more than {}", option, size,
                    datagram ? "the MTU, which limits a UD message" : "these devices can carry"),
        fmt::format("use at most {}", limit));
  };
  const std::uint32_t least = or_default(opts.sges, 1);
  if (plan.variant.is_mix()) {
    require_classes(plan.variant, opts);
    // On SRD, `most` is that of reads and writes, and sends have the port's lower limit.
    const std::uint32_t longest_send = std::min(most, plan.device.link.max_msg_sz);
    for (const request_class& each : classes_with_probe(opts))
      check_size(fmt::format("the size of a {},", name(each.verb)), each.size,
                 is_send(each.verb) ? longest_send : most);
    settings.sizes = {mean_size(opts.mix)};
  } else if (plan.variant.is_raw()) {
    settings.sizes = {frame_size(plan, settings)};
  } else if (is_atomic(plan.variant.verb)) {
    settings.sizes = {atomic_bytes};
  } else if (opts.all_sizes) {
    if (opts.size) notify(opts, fmt::format("`all_sizes` overrides `size` {}", *opts.size));
    settings.sizes = all_sizes_between(least, most);
  } else if (!opts.sizes.empty()) {
    const std::set<std::uint32_t> sorted(opts.sizes.begin(), opts.sizes.end());
    settings.sizes.assign(sorted.begin(), sorted.end());
    check_size("`sizes`", settings.sizes.back(), most);
  } else {
    check_size("`size`", opts.size.value_or(0), most);
    settings.sizes = {
        or_default(opts.size, std::max(least, std::min(most, plan.latency() ? 2U : 65536U)))};
  }
}

inline void resolve_length(const run_plan& plan, settings& settings) {
  const options& opts = plan.opts;
  const bool is_mix = plan.variant.is_mix();
  if (opts.duration_s || opts.endless || (is_mix && !opts.iterations)) {
    if (opts.iterations) {
      notify(opts, fmt::format("{} overrides `iterations` {}",
                               opts.endless ? "`endless`" : "`duration_s`", *opts.iterations));
    }
    settings.duration_s = or_default(opts.duration_s, opts.endless ? 5 : 1);
    const bool measures_all = opts.data_validation || opts.nic_timestamps || opts.endless || is_mix;
    settings.margin_s = or_default(opts.margin_s, measures_all ? 0 : settings.duration_s / 4);
  } else {
    const bool write_bandwidth = !plan.latency() && is_write(plan.variant.verb);
    settings.iterations = opts.iterations.value_or(write_bandwidth ? 5000 : default_iterations);
    settings.taper_bytes = opts.taper_bytes.value_or(0);
  }
  settings.rounds = or_default(opts.rounds, 1);
}

/// Fits one queue's depth to the device's limits on a queue and on the CQ that the QPs share.
inline std::uint32_t fit_depth(const run_plan& plan, const settings& settings,
                               std::string_view option, bool is_explicit, std::uint32_t wanted,
                               std::uint32_t least, std::uint32_t reserved) {
  const ibv_device_attr& limits = plan.device.limits;
  const auto cq_entries = static_cast<std::uint32_t>(limits.max_cqe);
  const std::uint32_t sharers = settings.queue_pairs_per_thread();
  const std::uint32_t slots =
      std::min(static_cast<std::uint32_t>(limits.max_qp_wr), cq_entries / sharers);
  if (slots < least + reserved) {
    throw_usage(
        fmt::format("`queue_pairs` {} with a depth of {} overfills the {} completion entries of {}",
                    sharers, least + reserved, cq_entries, plan.device.device_name()),
        fmt::format("use at most `queue_pairs` {}", cq_entries / (least + reserved)));
  }
  const std::uint32_t most = slots - reserved;
  if (wanted <= most) return wanted;
  const std::string what = fmt::format("{} {} is more than {} allows with `queue_pairs` {}", option,
                                       wanted, plan.device.device_name(), sharers);
  if (is_explicit) throw_usage(what, fmt::format("use at most {}", most));
  notify(plan.opts, fmt::format("the default {}; using {}", what, most));
  return most;
}

/// As in perftest, no queue is deeper than the number of iterations.
inline std::uint32_t capped_by_count(std::uint32_t depth, const settings& settings,
                                     std::uint32_t sharers = 1) {
  if (settings.iterations == 0) return depth;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(depth, settings.iterations * sharers));
}

/// A rate-limited sender's burst: the queue's depth, or 10 ms of messages if that is less.
inline std::uint32_t burst_for(const options& opts, std::uint32_t size) {
  const double in_10_ms = opts.rate_limit.value_or(rate_cap{}).messages_per_s(size) / 100;
  const auto depth = static_cast<double>(opts.tx_depth.value_or(128));
  return or_default(opts.burst_size, static_cast<std::uint64_t>(std::clamp(in_10_ms, 1.0, depth)));
}

/// EFA refuses an unsignalled WR, on UD too.
inline void signal_every_wr(const run_plan& plan) {
  const std::uint64_t wanted = plan.opts.signal_interval.value_or(1);
  if (wanted == 1) return;
  const std::string what = fmt::format("`signal_interval` {} is more than EFA allows", wanted);
  if (plan.fixed.signal_interval != run_time) throw_unsupported(what, "compile in 1");
  notify(plan.opts, what + "; using 1");
}

/// The slots of a send queue that a credit write and the probes keep for themselves.
inline std::uint32_t reserved_send_slots(const settings& settings) {
  return (settings.credits ? 1 : 0) + (settings.probe ? probe_slots : 0);
}

inline void resolve_send_queue(const run_plan& plan, settings& settings) {
  const options& opts = plan.opts;
  settings.post_list = or_default(opts.post_list, 1);
  std::uint32_t depth = or_default(opts.tx_depth, plan.one_at_a_time() ? 1 : 128);
  if (plan.fixed.depth == run_time)
    depth = std::max(capped_by_count(depth, settings), settings.post_list);
  // A side that only receives still reports the post list and signal interval of the test.
  if (plan.sends()) {
    depth = settings.tx_depth = fit_depth(plan, settings, "`tx_depth`", opts.tx_depth.has_value(),
                                          depth, settings.post_list, reserved_send_slots(settings));
  }
  if (opts.warm_whole_queue)
    settings.least_warmup = or_default(opts.tx_depth, plan.latency() ? 1 : 128);
  if (plan.one_at_a_time()) return;
  if (plan.in_burst_test()) settings.burst_size = or_default(opts.burst_size, depth);
  if (plan.on_efa()) return signal_every_wr(plan);

  const bool large = settings.sizes.front() > 8192;
  // A mix can time only the requests that are signalled.
  std::uint32_t usual = large || plan.forwards() || plan.variant.is_mix() ? 1 : 100;
  if (plan.paced_by(rate_limiter::software))
    usual = std::min(usual, settings.burst_size.value_or(burst_for(opts, settings.sizes.back())));
  const std::uint32_t wanted =
      or_default(opts.signal_interval, settings.post_list > 1 ? settings.post_list : usual);
  settings.signal_interval = std::min(wanted, depth);
  if (!opts.signal_interval || settings.signal_interval == wanted) return;
  const std::string what =
      fmt::format("`signal_interval` {} is more than the depth of {}", wanted, depth);
  if (plan.fixed.signal_interval != run_time)
    throw_usage(what, "raise `tx_depth` and `iterations`");
  notify(opts, fmt::format("{}; using {}", what, depth));
}

/// The slot of a validated message, with room for a GRH.
inline std::size_t slot_bytes(const settings& settings) {
  return round_up(std::size_t{settings.sizes.back()} + grh_bytes, settings.cache_line_bytes);
}

/// The validation slots for each QP: at least 4, and otherwise 1 MiB in all, which fits the common
/// memlock limit of 8 MiB.
inline std::uint32_t validation_slots(const settings& settings) {
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(
      (std::size_t{1} << 20) / slot_bytes(settings) / settings.queue_pairs, 4, 4096));
}

inline std::uint32_t fit_shared_depth(const run_plan& plan, const settings& settings,
                                      std::uint32_t wanted) {
  const ibv_device_attr& limits = plan.device.limits;
  const auto most = static_cast<std::uint32_t>(std::min(limits.max_srq_wr, limits.max_cqe));
  const std::uint32_t least = settings.queue_pairs_per_thread() + settings.receive_list - 1;
  if (least > most || (plan.opts.rx_depth && (wanted < least || wanted > most))) {
    throw_usage(fmt::format("`rx_depth` {} does not suit a queue that {} queue pairs share on {}",
                            wanted, settings.queue_pairs_per_thread(), plan.device.device_name()),
                fmt::format("use {} to {}", least, most));
  }
  return std::clamp(wanted, least, most);
}

/// With an SRQ, the depth is that of the SRQ.
inline void resolve_receive_queue(const run_plan& plan, settings& settings) {
  const options& opts = plan.opts;
  // An unreliable sender has no flow control, so post as many receives as possible.
  // Nor has a sender of unsolicited writes, for which the depth sets only the size of the CQ.
  const bool unthrottled = (!is_reliable(plan.variant.connection) && settings.iterations != 0) ||
                           opts.unsolicited_writes;
  std::uint32_t usual =
      unthrottled ? std::min(16000U, static_cast<std::uint32_t>(plan.device.limits.max_qp_wr))
                  : 512;
  // All frames of a flow arrive at one QP, whichever QP sent them.
  const std::uint32_t senders = plan.variant.is_raw() ? settings.queue_pairs : 1;
  if (plan.variant.is_raw()) usual = std::min(usual, 512 * std::min(senders, 8U));
  // Each validated receive has a slot of its own. In a working set, only those of one batch do.
  if (opts.data_validation && !settings.uses_rings())
    usual = std::min(usual, validation_slots(settings));
  std::uint32_t depth = or_default(opts.rx_depth, usual);
  if (opts.rx_depth && depth < settings.receive_list) {
    throw_usage(fmt::format("`receive_list` {} does not fit in `rx_depth` {}",
                            settings.receive_list, depth),
                fmt::format("use `rx_depth` {} or more", settings.receive_list));
  }
  const std::uint32_t sharers = settings.shared_receives ? settings.queue_pairs_per_thread() : 1;
  if (!settings.credits || !opts.rx_depth)
    depth = capped_by_count(depth, settings, sharers * senders);
  // A whole list of receives must fit, and with credits a whole list of sends too.
  const std::uint32_t sends = settings.credits && !opts.rx_depth ? settings.post_list * sharers : 1;
  depth = std::max(depth, sends + settings.receive_list - 1);
  // Even, as in perftest. A ping-pong needs two, because it reposts a receive after its reply.
  depth += depth % 2;
  settings.rx_depth = settings.shared_receives
                          ? fit_shared_depth(plan, settings, depth)
                          : fit_depth(plan, settings, "`rx_depth`", opts.rx_depth.has_value(),
                                      depth, std::max(2U, settings.receive_list), 0);
}

/// The receives that are always posted for each QP, allowing for an SRQ and for receive lists.
inline std::uint32_t assured_receives(const settings& settings) {
  if (settings.rx_depth == 0) return 0;
  return (settings.rx_depth + 1 - settings.receive_list) /
         (settings.shared_receives ? settings.queue_pairs_per_thread() : 1);
}

/// Resolves everything except the inline size and the posting API, which `qp_factory` probes.
inline settings resolve_settings(const run_plan& plan) {
  check_both_ports(plan);
  check_own_device(plan);
  const options& opts = plan.opts;
  const host& self = plan.local().port.identity;
  settings settings;
  settings.threads = or_default(opts.threads, 1);
  settings.queue_pairs =
      or_default(opts.queue_pairs, 1) * (opts.dual_port ? 2 : 1) * settings.threads;
  if (opts.probe && !opts.probe_shares_qp) settings.probe_queue_pairs = settings.threads;
  settings.queue_pairs += settings.probe_queue_pairs;
  if (std::cmp_greater(settings.queue_pairs, plan.device.limits.max_qp)) {
    throw_usage(
        fmt::format("`queue_pairs` {} is more than {} allows", settings.queue_pairs_per_thread(),
                    self.device),
        fmt::format("use at most {}",
                    static_cast<std::uint32_t>(plan.device.limits.max_qp) / settings.threads));
  }
  settings.bidirectional = opts.bidirectional;
  settings.reversed = opts.reversed;
  settings.endless = opts.endless;
  settings.dual_port = opts.dual_port;
  settings.multicast = opts.multicast;
  settings.forwarding = opts.frames.forwards;
  settings.data_validation = opts.data_validation;
  settings.nic_timestamps = opts.nic_timestamps;
  settings.paced = opts.rate_limit || opts.latency_gap_us.value_or(0) != 0;
  settings.offered_load = opts.rate_limit && plan.one_at_a_time();
  settings.mode = plan.mode();
  settings.reply_every = narrow(opts.reply_every);
  settings.shared_receives = opts.shared_receives || plan.transport().srq == srq_use::always;
  settings.receive_list = or_default(opts.receive_list, 1);
  if (opts.events) settings.completion_vector = or_default(opts.completion_vector, 0);
  settings.type_of_service = narrow(opts.type_of_service);
  settings.service_level = narrow(opts.service_level);
  settings.cycle_bytes = plan.route.page_bytes;
  settings.cache_line_bytes = plan.route.cache_line_bytes;
  settings.rdma_cm_queue_pairs = plan.by_rdma_cm();
  // perftest uses credits only for sends.
  settings.credits =
      self.iwarp && !plan.latency() &&
      plan.any_verb(plan.protocol == wire_protocol::native ? consumes_recv : is_send);
  // Relaxed ordering could let the last byte of a message arrive before the others.
  settings.relaxed_ordering = !opts.strict_ordering && !plan.polls_last_byte();
  settings.out_of_order =
      plan.local().port.out_of_order && plan.peer().port.out_of_order && !plan.is_probe;
  resolve_vendor_settings(plan, settings);
  resolve_link(plan, settings);
  resolve_sizes(plan, settings);
  resolve_requests(plan.variant, opts, settings);
  resolve_length(plan, settings);
  resolve_send_queue(plan, settings);
  if (plan.receives()) resolve_receive_queue(plan, settings);
  return settings;
}

}  // namespace verbench::detail
