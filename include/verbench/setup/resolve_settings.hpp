#pragma once
// From options to settings. A default that does not fit the devices is lowered, and an explicit
// value that does not fit is refused.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/memory/registered_buffer.hpp>
#include <verbench/setup/capabilities.hpp>
#include <verbench/setup/run_plan.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

inline void resolve_link(const run_plan& plan, settings& chosen) {
  const options& opts = plan.opts;
  chosen.mtu = std::min(plan.local().port.mtu, plan.peer().port.mtu);
  if (const auto& second = plan.second)
    chosen.mtu =
        std::min({chosen.mtu, second->route.client.port.mtu, second->route.server.port.mtu});
  if (plan.over(connection_kind::raw)) chosen.mtu = or_default(opts.mtu, usual_frame_limit);
  chosen.pkey_index = or_default<std::uint16_t>(opts.pkey_index, 0);
  if (chosen.pkey_index != 0 && chosen.pkey_index >= plan.device.link.pkey_tbl_len) {
    notify(opts, fmt::format("--pkey_index {} is beyond the port's {} partitions; using 0",
                             std::exchange(chosen.pkey_index, 0), plan.device.link.pkey_tbl_len));
  }
  if (opts.mtu.value_or(chosen.mtu) != chosen.mtu) {
    notify(opts, fmt::format("-m {} becomes {}, the largest MTU within it that both ends allow",
                             *opts.mtu, chosen.mtu));
  }
  if (!is_read_or_atomic(plan.variant.verb)) return;
  const port_offer& mine = plan.local().port;
  const port_offer& theirs = plan.peer().port;
  chosen.outstanding_reads =
      plan.sends() ? reads_between(mine, theirs) : reads_between(theirs, mine);
  if (!opts.outstanding_reads) return;
  if (*opts.outstanding_reads != chosen.outstanding_reads) {
    notify(opts, fmt::format("-o {} becomes {}, the largest power of two that both ends allow",
                             *opts.outstanding_reads, chosen.outstanding_reads));
  }
}

/// As in perftest, a frame's size is brought within its bounds.
inline std::uint32_t frame_size(const run_plan& plan, const settings& chosen) {
  const options& opts = plan.opts;
  const std::uint32_t least = std::max(least_frame_bytes, header_bytes(opts.frames) + fcs_bytes);
  if (least > chosen.mtu)
    throw_usage(fmt::format("-m {} has no room for these headers", chosen.mtu),
                fmt::format("use at least {}", least));
  const std::uint32_t size =
      std::clamp(or_default(opts.size, plan.latency() ? least : chosen.mtu), least, chosen.mtu);
  if (opts.size.value_or(size) != size) {
    notify(opts, fmt::format("-s {} becomes {}: these frames have {} to {} bytes (see -m)",
                             *opts.size, size, least, chosen.mtu));
  }
  return size;
}

inline void resolve_sizes(const run_plan& plan, settings& chosen) {
  const options& opts = plan.opts;
  const bool datagram = plan.variant.connection == connection_kind::ud;
  const std::uint32_t most =
      datagram ? chosen.mtu : std::min(plan.local().port.max_message, plan.peer().port.max_message);
  if (most < atomic_bytes) wire::malformed();
  if (plan.over(connection_kind::raw)) {
    chosen.sizes = {frame_size(plan, chosen)};
  } else if (is_atomic(plan.variant.verb)) {
    chosen.sizes = {atomic_bytes};
  } else if (opts.all_sizes) {
    if (opts.size) notify(opts, fmt::format("-a overrides -s {}", *opts.size));
    for (std::uint32_t size = 2; size <= std::min(most, 1U << 23); size *= 2)
      chosen.sizes.push_back(size);
  } else if (opts.size.value_or(0) > most) {
    throw_usage(
        fmt::format("-s {} is more than {}", *opts.size,
                    datagram ? "the MTU, which limits a UD message" : "these devices can carry"),
        fmt::format("use at most {}", most));
  } else {
    chosen.sizes = {or_default(opts.size, std::min(most, plan.latency() ? 2U : 65536U))};
  }
}

inline void resolve_length(const run_plan& plan, settings& chosen) {
  const options& opts = plan.opts;
  if (opts.duration_s || opts.endless) {
    if (opts.iterations) {
      notify(opts, fmt::format("{} overrides -n {}", opts.endless ? "--run_infinitely" : "-D",
                               *opts.iterations));
    }
    chosen.duration_s = or_default(opts.duration_s, 5);
    const bool measures_all = opts.data_validation || opts.endless;
    chosen.margin_s = or_default(opts.margin_s, measures_all ? 0 : chosen.duration_s / 4);
  } else {
    const bool write_bandwidth = !plan.latency() && is_write(plan.variant.verb);
    chosen.iterations = opts.iterations.value_or(write_bandwidth ? 5000 : 1000);
    chosen.taper_bytes = opts.taper_bytes.value_or(0);
  }
  chosen.rounds = or_default(opts.rounds, 1);
}

/// One queue's depth, within the device's limit for it and for the CQ that all such queues feed.
inline std::uint32_t fit_depth(const run_plan& plan, const settings& chosen, std::string_view flag,
                               bool is_explicit, std::uint32_t wanted, std::uint32_t least,
                               std::uint32_t reserved) {
  const ibv_device_attr& limits = plan.device.limits;
  const auto cq_entries = static_cast<std::uint32_t>(limits.max_cqe);
  const std::uint32_t sharers = chosen.queue_pairs_per_thread();
  const std::uint32_t slots =
      std::min(static_cast<std::uint32_t>(limits.max_qp_wr), cq_entries / sharers);
  if (slots < least + reserved) {
    throw_usage(fmt::format("-q {} with a depth of {} overfills the {} completion entries of {}",
                            sharers, least + reserved, cq_entries, plan.device.device_name()),
                fmt::format("use at most -q {}", cq_entries / (least + reserved)));
  }
  const std::uint32_t most = slots - reserved;
  if (wanted <= most) return wanted;
  const std::string what = fmt::format("{} {} is more than {} allows with -q {}", flag, wanted,
                                       plan.device.device_name(), sharers);
  if (is_explicit) throw_usage(what, fmt::format("use at most {}", most));
  notify(plan.opts, fmt::format("the default {}; using {}", what, most));
  return most;
}

/// As in perftest, no queue is deeper than the count.
inline std::uint32_t capped_by_count(std::uint32_t depth, const settings& chosen,
                                     std::uint32_t sharers = 1) {
  if (chosen.iterations == 0) return depth;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(depth, chosen.iterations * sharers));
}

/// A paced sender's burst: its queue's depth, or 10 ms' worth of messages if that is less.
inline std::uint32_t burst_for(const options& opts, std::uint32_t size) {
  const double in_10_ms = opts.rate_limit.value_or(rate_cap{}).messages_per_s(size) / 100;
  const auto depth = static_cast<double>(opts.tx_depth.value_or(128));
  return or_default(opts.burst_size, static_cast<std::uint64_t>(std::clamp(in_10_ms, 1.0, depth)));
}

inline void resolve_send_queue(const run_plan& plan, settings& chosen) {
  const options& opts = plan.opts;
  chosen.post_list = or_default(opts.post_list, 1);
  std::uint32_t depth = or_default(opts.tx_depth, plan.latency() ? 1 : 128);
  if (plan.fixed.depth == run_time)
    depth = std::max(capped_by_count(depth, chosen), chosen.post_list);
  // A side that only receives still shows the list and the signal interval that it was told of.
  if (plan.sends()) {
    depth = chosen.tx_depth = fit_depth(plan, chosen, "-t", opts.tx_depth.has_value(), depth,
                                        chosen.post_list, chosen.credits ? 1 : 0);
  }
  if (opts.warm_whole_queue)
    chosen.least_warmup = or_default(opts.tx_depth, plan.latency() ? 1 : 128);
  if (plan.latency()) return;

  const bool large = !opts.all_sizes && chosen.sizes.front() > 8192;
  std::uint32_t usual = large || plan.forwards() ? 1 : 100;
  if (plan.paced_by(rate_limiter::software))
    usual = std::min(usual, burst_for(opts, chosen.sizes.back()));
  const std::uint32_t wanted =
      or_default(opts.signal_interval, chosen.post_list > 1 ? chosen.post_list : usual);
  chosen.signal_interval = std::min(wanted, depth);
  if (!opts.signal_interval || chosen.signal_interval == wanted) return;
  const std::string what = fmt::format("-Q {} is more than the depth of {}", wanted, depth);
  if (plan.fixed.signal_interval != run_time) throw_usage(what, "raise -t and -n");
  notify(opts, fmt::format("{}; using {}", what, depth));
}

/// A validated message's slot, with room for a route header.
inline std::size_t slot_bytes(const settings& chosen) {
  return round_up(std::size_t{chosen.sizes.back()} + grh_bytes, chosen.cache_line_bytes);
}

/// How many such slots each queue pair gets: 1 MiB among them all, which a common memlock
/// limit of 8 MiB has room for, but at least 4.
inline std::uint32_t validation_slots(const settings& chosen) {
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(
      (std::size_t{1} << 20) / slot_bytes(chosen) / chosen.queue_pairs, 4, 4096));
}

inline std::uint32_t fit_shared_depth(const run_plan& plan, const settings& chosen,
                                      std::uint32_t wanted) {
  const ibv_device_attr& limits = plan.device.limits;
  const auto most = static_cast<std::uint32_t>(std::min(limits.max_srq_wr, limits.max_cqe));
  const std::uint32_t least = chosen.queue_pairs_per_thread() + chosen.receive_list - 1;
  if (least > most || (plan.opts.rx_depth && (wanted < least || wanted > most))) {
    throw_usage(fmt::format("-r {} does not suit a queue that {} queue pairs share on {}", wanted,
                            chosen.queue_pairs_per_thread(), plan.device.device_name()),
                fmt::format("use {} to {}", least, most));
  }
  return std::clamp(wanted, least, most);
}

/// With a shared queue, the depth is that of the one queue.
inline void resolve_receive_queue(const run_plan& plan, settings& chosen) {
  const options& opts = plan.opts;
  // Nothing holds an unreliable sender back, so as many receives as possible wait for it.
  const bool unthrottled = !is_reliable(plan.variant.connection) && chosen.iterations != 0;
  std::uint32_t usual =
      unthrottled ? std::min(16000U, static_cast<std::uint32_t>(plan.device.limits.max_qp_wr))
                  : 512;
  // All frames of a flow come to one queue pair, whichever sent them.
  const std::uint32_t senders = plan.over(connection_kind::raw) ? chosen.queue_pairs : 1;
  if (plan.over(connection_kind::raw)) usual = std::min(usual, 512 * std::min(senders, 8U));
  if (opts.data_validation) usual = std::min(usual, validation_slots(chosen));
  std::uint32_t depth = or_default(opts.rx_depth, usual);
  if (opts.rx_depth && depth < chosen.receive_list) {
    throw_usage(
        fmt::format("--recv_post_list {} does not fit in -r {}", chosen.receive_list, depth),
        fmt::format("use -r {} or more", chosen.receive_list));
  }
  const std::uint32_t sharers = chosen.shared_receives ? chosen.queue_pairs_per_thread() : 1;
  if (!chosen.credits || !opts.rx_depth) depth = capped_by_count(depth, chosen, sharers * senders);
  // A whole list of receives must fit, and with credits a whole list of sends too.
  const std::uint32_t sends = chosen.credits && !opts.rx_depth ? chosen.post_list * sharers : 1;
  depth = std::max(depth, sends + chosen.receive_list - 1);
  // Even, as in perftest. A ping-pong needs two: it replaces a receive after it has replied.
  depth += depth % 2;
  chosen.rx_depth = chosen.shared_receives
                        ? fit_shared_depth(plan, chosen, depth)
                        : fit_depth(plan, chosen, "-r", opts.rx_depth.has_value(), depth,
                                    std::max(2U, chosen.receive_list), 0);
}

/// The receives that each queue pair can count on, whatever the others take or a list holds back.
inline std::uint32_t assured_receives(const settings& chosen) {
  if (chosen.rx_depth == 0) return 0;
  return (chosen.rx_depth + 1 - chosen.receive_list) /
         (chosen.shared_receives ? chosen.queue_pairs_per_thread() : 1);
}

/// All but the inline size and the posting API, which take a probe.
inline settings resolve_settings(const run_plan& plan) {
  check_both_ports(plan);
  check_own_device(plan);
  const options& opts = plan.opts;
  const host& self = plan.local().port.identity;
  settings chosen;
  chosen.threads = or_default(opts.threads, 1);
  chosen.queue_pairs = or_default(opts.queue_pairs, 1) * (opts.dual_port ? 2 : 1) * chosen.threads;
  if (std::cmp_greater(chosen.queue_pairs, plan.device.limits.max_qp)) {
    throw_usage(
        fmt::format("-q {} is more than {} allows", chosen.queue_pairs_per_thread(), self.device),
        fmt::format("use at most {}",
                    static_cast<std::uint32_t>(plan.device.limits.max_qp) / chosen.threads));
  }
  chosen.bidirectional = opts.bidirectional;
  chosen.reversed = opts.reversed;
  chosen.endless = opts.endless;
  chosen.dual_port = opts.dual_port;
  chosen.multicast = opts.multicast;
  chosen.forwarding = opts.frames.forwards;
  chosen.data_validation = opts.data_validation;
  chosen.paced = opts.rate_limit || opts.latency_gap_us.value_or(0) != 0;
  chosen.offered_load = opts.rate_limit && plan.latency();
  chosen.shared_receives = opts.shared_receives || plan.over(connection_kind::xrc);
  chosen.receive_list = or_default(opts.receive_list, 1);
  if (opts.events) chosen.completion_vector = or_default(opts.completion_vector, 0);
  chosen.type_of_service = narrow(opts.type_of_service);
  chosen.service_level = narrow(opts.service_level);
  chosen.cycle_bytes = plan.route.page_bytes;
  chosen.cache_line_bytes = plan.route.cache_line_bytes;
  chosen.rdma_cm_queue_pairs = plan.by_rdma_cm();
  // perftest has credits for sends alone.
  const verb_kind verb = plan.variant.verb;
  chosen.credits = self.iwarp && !plan.latency() &&
                   (plan.protocol == wire_protocol::native ? consumes_recv(verb) : is_send(verb));
  // Polling a message's last byte relies on the order that this gives up.
  chosen.relaxed_ordering =
      !opts.strict_ordering && !(plan.latency() && plan.variant.verb == verb_kind::write);
  resolve_link(plan, chosen);
  resolve_sizes(plan, chosen);
  resolve_length(plan, chosen);
  resolve_send_queue(plan, chosen);
  if (plan.receives()) resolve_receive_queue(plan, chosen);
  return chosen;
}

}  // namespace verbench::detail
