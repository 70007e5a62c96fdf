#pragma once
// From options to settings. A default that does not fit the devices is lowered, and an explicit
// value that does not fit is refused.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include <fmt/format.h>

#include <verbench/kernel/job.hpp>
#include <verbench/protocol/options.hpp>
#include <verbench/protocol/path.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/verbs/memory.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// Everything that one side knows before it allocates.
struct agreement {
  variant_id variant;
  knobs fixed;
  role side = role::client;
  options given;
  port device;
  path route;
  bool is_probe = false;

  [[nodiscard]] const path_side& local() const { return route.of(side); }
  [[nodiscard]] const path_side& peer() const { return route.of(other(side)); }
  [[nodiscard]] bool latency() const { return variant.test == test_kind::latency; }
  [[nodiscard]] bool sends() const { return detail::sends(variant, side, given.bidirectional); }
  [[nodiscard]] bool is_target() const {
    return detail::is_target(variant, side, given.bidirectional);
  }
  [[nodiscard]] bool receives() const { return variant.verb == verb_kind::send && is_target(); }
};

/// For options whose range has been validated.
inline std::uint32_t or_default(const options::number& value, std::uint64_t fallback) {
  return static_cast<std::uint32_t>(value.value_or(fallback));
}

/// Hardware rounds a read depth to a power of two, so both sides use one to begin with.
inline std::uint8_t reads_between(const port_offer& initiator, const port_offer& responder) {
  return std::bit_floor(std::min(initiator.initiator_reads, responder.responder_reads));
}

inline void check_capabilities(const agreement& deal) {
  const variant_id variant = deal.variant;
  for (const role side : {deal.side, other(deal.side)}) {
    const port_offer& port = deal.route.of(side).port;
    const std::string device = fmt::format("{} on the {}", port.identity.device, name(side));
    if (port.identity.iwarp && !is_reliable(variant.connection)) {
      unsupported(fmt::format("{} is iWARP, which has no {}", device, name(variant.connection)),
                  "use -c RC");
    }
    if (is_atomic(variant.verb) && !port.atomics) {
      unsupported(device + " has no atomic operations", "the send, write and read tests need none");
    }
  }
  if (fetches(variant.verb) && reads_between(deal.route.client.port, deal.route.server.port) == 0) {
    unsupported("these devices allow no outstanding reads", "the send and write tests need none");
  }
}

inline void settle_link(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  chosen.mtu = std::min(deal.local().port.mtu, deal.peer().port.mtu);
  if (given.mtu.value_or(chosen.mtu) != chosen.mtu) {
    notify(given,
           fmt::format("-m {} is more than both ends allow; using {}", *given.mtu, chosen.mtu));
  }
  if (!fetches(deal.variant.verb)) return;
  const port_offer& mine = deal.local().port;
  const port_offer& theirs = deal.peer().port;
  chosen.outstanding_reads =
      deal.sends() ? reads_between(mine, theirs) : reads_between(theirs, mine);
  if (!given.outstanding_reads) return;
  const std::uint32_t most = deal.sends() ? mine.initiator_reads : mine.responder_reads;
  if (*given.outstanding_reads > most) {
    refuse(
        fmt::format("-o {} is more than {} allows", *given.outstanding_reads, mine.identity.device),
        fmt::format("use at most {}", most));
  }
  if (*given.outstanding_reads != chosen.outstanding_reads) {
    notify(given, fmt::format("-o {} becomes {}, the largest power of two that both ends allow",
                              *given.outstanding_reads, chosen.outstanding_reads));
  }
}

inline void settle_sizes(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  const bool datagram = deal.variant.connection == connection_kind::ud;
  const std::uint32_t most =
      datagram ? chosen.mtu : std::min(deal.local().port.max_message, deal.peer().port.max_message);
  if (most < atomic_bytes) wire::malformed();
  if (is_atomic(deal.variant.verb)) {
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
  if (given.duration_s) {
    if (given.iterations) notify(given, fmt::format("-D overrides -n {}", *given.iterations));
    chosen.duration_s = or_default(given.duration_s, 0);
    chosen.margin_s = given.data_validation ? 0 : chosen.duration_s / 4;
  } else {
    const bool write_bandwidth = !deal.latency() && deal.variant.verb == verb_kind::write;
    chosen.iterations = given.iterations.value_or(write_bandwidth ? 5000 : 1000);
  }
}

/// One queue's depth, within the device's limit for it and for the CQ that all such queues feed.
inline std::uint32_t fit_depth(const agreement& deal, const settings& chosen, std::string_view flag,
                               bool is_explicit, std::uint32_t wanted, std::uint32_t least,
                               std::uint32_t reserved) {
  const ibv_device_attr& limits = deal.device.limits;
  const auto cq_entries = static_cast<std::uint32_t>(limits.max_cqe);
  const std::uint32_t slots =
      std::min(static_cast<std::uint32_t>(limits.max_qp_wr), cq_entries / chosen.queue_pairs);
  if (slots < least + reserved) {
    refuse(fmt::format("-q {} with a depth of {} overfills the {} completion entries of {}",
                       chosen.queue_pairs, least + reserved, cq_entries, deal.device.device_name()),
           fmt::format("use at most -q {}", cq_entries / (least + reserved)));
  }
  const std::uint32_t most = slots - reserved;
  if (wanted <= most) return wanted;
  const std::string what = fmt::format("{} {} is more than {} allows with -q {}", flag, wanted,
                                       deal.device.device_name(), chosen.queue_pairs);
  if (is_explicit) refuse(what, fmt::format("use at most {}", most));
  notify(deal.given, fmt::format("the default {}; using {}", what, most));
  return most;
}

/// As in perftest, no queue is deeper than the count.
inline std::uint32_t capped_by_count(std::uint32_t depth, const settings& chosen) {
  if (chosen.iterations == 0) return depth;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(depth, chosen.iterations));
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
  if (deal.latency()) return;

  const bool large = !given.all_sizes && chosen.sizes.front() > 8192;
  const std::uint32_t usual = large ? 1 : 100;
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

inline void settle_receiving(const agreement& deal, settings& chosen) {
  const options& given = deal.given;
  // Nothing holds an unreliable sender back, so as many receives as possible wait for it.
  const bool unthrottled = !is_reliable(deal.variant.connection) && chosen.iterations != 0;
  std::uint32_t usual =
      unthrottled ? std::min(16000U, static_cast<std::uint32_t>(deal.device.limits.max_qp_wr))
                  : 512;
  if (given.data_validation) usual = std::min(usual, validation_slots(chosen));
  std::uint32_t depth = or_default(given.rx_depth, usual);
  if (!chosen.credits) {
    depth = capped_by_count(depth, chosen);
  } else if (!given.rx_depth) {
    depth = std::max(capped_by_count(depth, chosen), chosen.post_list);  // A whole list must fit.
  }
  // Even, as in perftest. A ping-pong needs two: it replaces a receive after it has replied.
  chosen.rx_depth =
      fit_depth(deal, chosen, "-r", given.rx_depth.has_value(), depth + (depth % 2), 2, 0);
}

/// All but the inline size and the posting API, which take a probe.
inline settings settle(const agreement& deal) {
  check_capabilities(deal);
  const host& self = deal.local().port.identity;
  settings chosen;
  chosen.queue_pairs = or_default(deal.given.queue_pairs, 1);
  if (chosen.queue_pairs > static_cast<std::uint32_t>(deal.device.limits.max_qp)) {
    refuse(fmt::format("-q {} is more than {} allows", chosen.queue_pairs, self.device),
           fmt::format("use at most {}", deal.device.limits.max_qp));
  }
  chosen.bidirectional = deal.given.bidirectional;
  chosen.data_validation = deal.given.data_validation;
  chosen.cycle_bytes = deal.route.page_bytes;
  chosen.cache_line_bytes = deal.route.cache_line_bytes;
  chosen.rdma_cm_queue_pairs = connects_by_rdma_cm(deal.variant, self);
  chosen.credits = self.iwarp && deal.variant.verb == verb_kind::send && !deal.latency();
  // Polling a message's last byte relies on the order that this gives up.
  chosen.relaxed_ordering = !(deal.latency() && deal.variant.verb == verb_kind::write);
  settle_link(deal, chosen);
  settle_sizes(deal, chosen);
  settle_length(deal, chosen);
  settle_sending(deal, chosen);
  if (deal.receives()) settle_receiving(deal, chosen);
  return chosen;
}

}  // namespace verbench::detail
