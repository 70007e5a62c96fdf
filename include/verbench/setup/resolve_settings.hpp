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
#include <verbench/setup/capabilities.hpp>
#include <verbench/setup/run_plan.hpp>
#include <verbench/verbs/memory.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

inline void settle_link(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  chosen.mtu = std::min(deal.local().port.mtu, deal.peer().port.mtu);
  if (const auto& second = deal.second)
    chosen.mtu =
        std::min({chosen.mtu, second->route.client.port.mtu, second->route.server.port.mtu});
  if (deal.over(connection_kind::raw)) chosen.mtu = or_default(given.mtu, usual_frame_limit);
  chosen.pkey_index = or_default<std::uint16_t>(given.pkey_index, 0);
  if (chosen.pkey_index != 0 && chosen.pkey_index >= deal.device.link.pkey_tbl_len) {
    notify(given, fmt::format("--pkey_index {} is beyond the port's {} partitions; using 0",
                              std::exchange(chosen.pkey_index, 0), deal.device.link.pkey_tbl_len));
  }
  if (given.mtu.value_or(chosen.mtu) != chosen.mtu) {
    notify(given, fmt::format("-m {} becomes {}, the largest MTU within it that both ends allow",
                              *given.mtu, chosen.mtu));
  }
  if (!fetches(deal.variant.verb)) return;
  const port_offer& mine = deal.local().port;
  const port_offer& theirs = deal.peer().port;
  chosen.outstanding_reads =
      deal.sends() ? reads_between(mine, theirs) : reads_between(theirs, mine);
  if (!given.outstanding_reads) return;
  if (*given.outstanding_reads != chosen.outstanding_reads) {
    notify(given, fmt::format("-o {} becomes {}, the largest power of two that both ends allow",
                              *given.outstanding_reads, chosen.outstanding_reads));
  }
}

/// As in perftest, a frame's size is brought within its bounds.
inline std::uint32_t frame_size(const agreement& deal, const settings& chosen) {
  const options& given = deal.given;
  const std::uint32_t least = std::max(least_frame_bytes, header_bytes(given.frames) + fcs_bytes);
  if (least > chosen.mtu)
    refuse(fmt::format("-m {} has no room for these headers", chosen.mtu),
           fmt::format("use at least {}", least));
  const std::uint32_t size =
      std::clamp(or_default(given.size, deal.latency() ? least : chosen.mtu), least, chosen.mtu);
  if (given.size.value_or(size) != size) {
    notify(given, fmt::format("-s {} becomes {}: these frames have {} to {} bytes (see -m)",
                              *given.size, size, least, chosen.mtu));
  }
  return size;
}

inline void settle_sizes(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  const bool datagram = deal.variant.connection == connection_kind::ud;
  const std::uint32_t most =
      datagram ? chosen.mtu : std::min(deal.local().port.max_message, deal.peer().port.max_message);
  if (most < atomic_bytes) wire::malformed();
  if (deal.over(connection_kind::raw)) {
    chosen.sizes = {frame_size(deal, chosen)};
  } else if (is_atomic(deal.variant.verb)) {
    chosen.sizes = {atomic_bytes};
  } else if (given.all_sizes) {
    if (given.size) notify(given, fmt::format("-a overrides -s {}", *given.size));
    for (std::uint32_t size = 2; size <= std::min(most, 1U << 23); size *= 2)
      chosen.sizes.push_back(size);
  } else if (given.size.value_or(0) > most) {
    refuse(fmt::format("-s {} is more than {}", *given.size,
                       datagram ? "the MTU, which limits a UD message" : "these devices can carry"),
           fmt::format("use at most {}", most));
  } else {
    chosen.sizes = {or_default(given.size, std::min(most, deal.latency() ? 2U : 65536U))};
  }
}

inline void settle_length(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  if (given.duration_s || given.endless) {
    if (given.iterations) {
      notify(given, fmt::format("{} overrides -n {}", given.endless ? "--run_infinitely" : "-D",
                                *given.iterations));
    }
    chosen.duration_s = or_default(given.duration_s, 5);
    const bool measures_all = given.data_validation || given.endless;
    chosen.margin_s = or_default(given.margin_s, measures_all ? 0 : chosen.duration_s / 4);
  } else {
    const bool write_bandwidth = !deal.latency() && is_write(deal.variant.verb);
    chosen.iterations = given.iterations.value_or(write_bandwidth ? 5000 : 1000);
    chosen.taper_bytes = given.taper_bytes.value_or(0);
  }
  chosen.rounds = or_default(given.rounds, 1);
}

/// One queue's depth, within the device's limit for it and for the CQ that all such queues feed.
inline std::uint32_t fit_depth(const agreement& deal, const settings& chosen, std::string_view flag,
                               bool is_explicit, std::uint32_t wanted, std::uint32_t least,
                               std::uint32_t reserved) {
  const ibv_device_attr& limits = deal.device.limits;
  const auto cq_entries = static_cast<std::uint32_t>(limits.max_cqe);
  const std::uint32_t sharers = chosen.queue_pairs_per_thread();
  const std::uint32_t slots =
      std::min(static_cast<std::uint32_t>(limits.max_qp_wr), cq_entries / sharers);
  if (slots < least + reserved) {
    refuse(fmt::format("-q {} with a depth of {} overfills the {} completion entries of {}",
                       sharers, least + reserved, cq_entries, deal.device.device_name()),
           fmt::format("use at most -q {}", cq_entries / (least + reserved)));
  }
  const std::uint32_t most = slots - reserved;
  if (wanted <= most) return wanted;
  const std::string what = fmt::format("{} {} is more than {} allows with -q {}", flag, wanted,
                                       deal.device.device_name(), sharers);
  if (is_explicit) refuse(what, fmt::format("use at most {}", most));
  notify(deal.given, fmt::format("the default {}; using {}", what, most));
  return most;
}

/// As in perftest, no queue is deeper than the count.
inline std::uint32_t capped_by_count(std::uint32_t depth, const settings& chosen,
                                     std::uint32_t sharers = 1) {
  if (chosen.iterations == 0) return depth;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(depth, chosen.iterations * sharers));
}

/// A paced sender's burst: its queue's depth, or 10 ms' worth of messages if that is less.
inline std::uint32_t burst_for(const options& given, std::uint32_t size) {
  const double in_10_ms = given.rate_limit.value_or(rate_cap{}).messages_per_s(size) / 100;
  const auto depth = static_cast<double>(given.tx_depth.value_or(128));
  return or_default(given.burst_size, static_cast<std::uint64_t>(std::clamp(in_10_ms, 1.0, depth)));
}

inline void settle_sending(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  chosen.post_list = or_default(given.post_list, 1);
  std::uint32_t depth = or_default(given.tx_depth, deal.latency() ? 1 : 128);
  if (deal.fixed.depth == run_time)
    depth = std::max(capped_by_count(depth, chosen), chosen.post_list);
  // A side that only receives still shows the list and the signal interval that it was told of.
  if (deal.sends()) {
    depth = chosen.tx_depth = fit_depth(deal, chosen, "-t", given.tx_depth.has_value(), depth,
                                        chosen.post_list, chosen.credits ? 1 : 0);
  }
  if (given.warm_whole_queue)
    chosen.least_warmup = or_default(given.tx_depth, deal.latency() ? 1 : 128);
  if (deal.latency()) return;

  const bool large = !given.all_sizes && chosen.sizes.front() > 8192;
  std::uint32_t usual = large || deal.reflects() ? 1 : 100;
  if (deal.paced_by(rate_limiter::software))
    usual = std::min(usual, burst_for(given, chosen.sizes.back()));
  const std::uint32_t wanted =
      or_default(given.signal_interval, chosen.post_list > 1 ? chosen.post_list : usual);
  chosen.signal_interval = std::min(wanted, depth);
  if (!given.signal_interval || chosen.signal_interval == wanted) return;
  const std::string what = fmt::format("-Q {} is more than the depth of {}", wanted, depth);
  if (deal.fixed.signal_interval != run_time) refuse(what, "raise -t and -n");
  notify(given, fmt::format("{}; using {}", what, depth));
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

inline std::uint32_t fit_shared_depth(const agreement& deal, const settings& chosen,
                                      std::uint32_t wanted) {
  const ibv_device_attr& limits = deal.device.limits;
  const auto most = static_cast<std::uint32_t>(std::min(limits.max_srq_wr, limits.max_cqe));
  const std::uint32_t least = chosen.queue_pairs_per_thread() + chosen.receive_list - 1;
  if (least > most || (deal.given.rx_depth && (wanted < least || wanted > most))) {
    refuse(fmt::format("-r {} does not suit a queue that {} queue pairs share on {}", wanted,
                       chosen.queue_pairs_per_thread(), deal.device.device_name()),
           fmt::format("use {} to {}", least, most));
  }
  return std::clamp(wanted, least, most);
}

/// With a shared queue, the depth is that of the one queue.
inline void settle_receiving(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  // Nothing holds an unreliable sender back, so as many receives as possible wait for it.
  const bool unthrottled = !is_reliable(deal.variant.connection) && chosen.iterations != 0;
  std::uint32_t usual =
      unthrottled ? std::min(16000U, static_cast<std::uint32_t>(deal.device.limits.max_qp_wr))
                  : 512;
  // All frames of a flow come to one queue pair, whichever sent them.
  const std::uint32_t senders = deal.over(connection_kind::raw) ? chosen.queue_pairs : 1;
  if (deal.over(connection_kind::raw)) usual = std::min(usual, 512 * std::min(senders, 8U));
  if (given.data_validation) usual = std::min(usual, validation_slots(chosen));
  std::uint32_t depth = or_default(given.rx_depth, usual);
  if (given.rx_depth && depth < chosen.receive_list) {
    refuse(fmt::format("--recv_post_list {} does not fit in -r {}", chosen.receive_list, depth),
           fmt::format("use -r {} or more", chosen.receive_list));
  }
  const std::uint32_t sharers = chosen.shared_receives ? chosen.queue_pairs_per_thread() : 1;
  if (!chosen.credits || !given.rx_depth) depth = capped_by_count(depth, chosen, sharers * senders);
  // A whole list of receives must fit, and with credits a whole list of sends too.
  const std::uint32_t sends = chosen.credits && !given.rx_depth ? chosen.post_list * sharers : 1;
  depth = std::max(depth, sends + chosen.receive_list - 1);
  // Even, as in perftest. A ping-pong needs two: it replaces a receive after it has replied.
  depth += depth % 2;
  chosen.rx_depth = chosen.shared_receives
                        ? fit_shared_depth(deal, chosen, depth)
                        : fit_depth(deal, chosen, "-r", given.rx_depth.has_value(), depth,
                                    std::max(2U, chosen.receive_list), 0);
}

/// The receives that each queue pair can count on, whatever the others take or a list holds back.
inline std::uint32_t assured_receives(const settings& chosen) {
  if (chosen.rx_depth == 0) return 0;
  return (chosen.rx_depth + 1 - chosen.receive_list) /
         (chosen.shared_receives ? chosen.queue_pairs_per_thread() : 1);
}

/// All but the inline size and the posting API, which take a probe.
inline settings settle(const agreement& deal) {
  check_both_ports(deal);
  check_own_device(deal);
  const options& given = deal.given;
  const host& self = deal.local().port.identity;
  settings chosen;
  chosen.threads = or_default(given.threads, 1);
  chosen.queue_pairs =
      or_default(given.queue_pairs, 1) * (given.dual_port ? 2 : 1) * chosen.threads;
  if (std::cmp_greater(chosen.queue_pairs, deal.device.limits.max_qp)) {
    refuse(
        fmt::format("-q {} is more than {} allows", chosen.queue_pairs_per_thread(), self.device),
        fmt::format("use at most {}",
                    static_cast<std::uint32_t>(deal.device.limits.max_qp) / chosen.threads));
  }
  chosen.bidirectional = given.bidirectional;
  chosen.reversed = given.reversed;
  chosen.endless = given.endless;
  chosen.dual_port = given.dual_port;
  chosen.multicast = given.multicast;
  chosen.forwarding = given.frames.forwards;
  chosen.data_validation = given.data_validation;
  chosen.paced = given.rate_limit || given.latency_gap_us.value_or(0) != 0;
  chosen.offered_load = given.rate_limit && deal.latency();
  chosen.shared_receives = given.shared_receives || deal.over(connection_kind::xrc);
  chosen.receive_list = or_default(given.receive_list, 1);
  if (given.events) chosen.completion_vector = or_default(given.completion_vector, 0);
  chosen.type_of_service = narrow(given.type_of_service);
  chosen.service_level = narrow(given.service_level);
  chosen.cycle_bytes = deal.route.page_bytes;
  chosen.cache_line_bytes = deal.route.cache_line_bytes;
  chosen.rdma_cm_queue_pairs = deal.by_rdma_cm();
  // perftest has credits for sends alone.
  const verb_kind verb = deal.variant.verb;
  chosen.credits = self.iwarp && !deal.latency() &&
                   (deal.spoken == dialect::own ? takes_receive(verb) : is_send(verb));
  // Polling a message's last byte relies on the order that this gives up.
  chosen.relaxed_ordering =
      !given.strict_ordering && !(deal.latency() && deal.variant.verb == verb_kind::write);
  settle_link(deal, chosen);
  settle_sizes(deal, chosen);
  settle_length(deal, chosen);
  settle_sending(deal, chosen);
  if (deal.receives()) settle_receiving(deal, chosen);
  return chosen;
}

}  // namespace verbench::detail
