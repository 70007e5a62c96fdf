#pragma once
// What precedes the table, in perftest's layout.

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/measure/result.hpp>
#include <verbench/report/table.hpp>

namespace verbench::detail {

constexpr std::string_view on_off(bool on) { return on ? "ON" : "OFF"; }

constexpr std::string_view title_of(verb_kind verb) {
  switch (verb) {
    case verb_kind::send: break;
    case verb_kind::write: return "RDMA_Write";
    case verb_kind::read: return "RDMA_Read";
    case verb_kind::fetch_add: return "Atomic FETCH_AND_ADD";
    case verb_kind::compare_swap: return "Atomic CMP_AND_SWAP";
  }
  return "Send";
}

/// C's %#0*x, in which zero has no prefix.
inline std::string c_hex(std::uint64_t value, int width) {
  return value == 0 ? fmt::format("{:0{}}", 0, width) : fmt::format("{:#0{}x}", value, width);
}

inline std::string settings_lines(const result& run) {
  const settings& chosen = run.settings;
  const bool bandwidth = run.variant.test == test_kind::bandwidth;
  const bool client = run.side == role::client;
  std::string text = fmt::format(
      "                    {} {}{}{} Test\n"
      " Dual-port       : OFF\t\tDevice         : {}\n"
      " Number of qps   : {}\t\tTransport type : {}\n"
      " Connection type : {}\t\tUsing SRQ      : OFF\n"
      " PCIe relax order: {}\n"
      " ibv_wr* API     : {}\n",
      title_of(run.variant.verb), chosen.bidirectional ? "Bidirectional " : "",
      chosen.post_list > 1 ? "Post List " : "", bandwidth ? "BW" : "Latency", run.local.device,
      chosen.queue_pairs, run.local.iwarp ? "IW" : "IB", name(run.variant.connection),
      on_off(chosen.relaxed_ordering), on_off(chosen.extended_posting));
  const auto add = [&](std::string_view label, const auto& value, std::string_view unit = {}) {
    text += fmt::format(" {:<16}: {}{}\n", label, value, unit);
  };
  if (client || chosen.bidirectional) add("TX depth", chosen.tx_depth);
  if (chosen.post_list > 1) add("Post List", chosen.post_list);
  if (chosen.rx_depth != 0 && (!client || chosen.bidirectional)) add("RX depth", chosen.rx_depth);
  if (bandwidth) add("CQ Moderation", chosen.signal_interval);
  add("Mtu", chosen.mtu, "[B]");
  add("Link type", run.local.ethernet ? "Ethernet" : "IB");
  if (run.local_address.gid_index) add("GID index", *run.local_address.gid_index);
  if (fetches(run.variant.verb)) {
    add("Outstand reads", chosen.outstanding_reads);
  } else {
    add("Max inline data", chosen.inline_size, "[B]");
  }
  text += fmt::format(" rdma_cm QPs\t : {}\n", on_off(chosen.rdma_cm_queue_pairs));
  add("Data ex. method", run.exchange == "tcp" ? "Ethernet" : run.exchange);
  return text;
}

inline std::string address_lines(const result& run, std::string_view whose, const addressing& end) {
  const verb_kind verb = run.variant.verb;
  const bool by_hand = !run.settings.rdma_cm_queue_pairs;
  std::string text;
  for (const queue_address& queue : end.queues) {
    text += fmt::format(" {} address: LID {} QPN {} PSN {}", whose, c_hex(end.lid, 4),
                        c_hex(queue.number, 6), c_hex(queue.first_psn, 6));
    if (by_hand && verb == verb_kind::read)
      text += " OUT " + c_hex(run.settings.outstanding_reads, 4);
    if (by_hand && (verb == verb_kind::read || verb == verb_kind::write)) {
      text += fmt::format(" RKey {} VAddr {}", c_hex(end.rkey, 8), c_hex(queue.memory, 16));
    }
    text += '\n';
    if (end.gid_index) text += fmt::format(" GID: {:02}\n", fmt::join(end.gid, ":"));
  }
  return text;
}

}  // namespace verbench::detail

namespace verbench::report {

inline constexpr std::string_view waiting_for_client =
    "\n************************************\n"
    "* Waiting for client to connect... *\n"
    "************************************\n";

/// The settings and both ends' addresses. The table's first rule closes it.
inline std::string banner(const result& run) {
  return rule() + detail::settings_lines(run) + rule() +
         detail::address_lines(run, "local", run.local_address) +
         detail::address_lines(run, "remote", run.peer_address);
}

}  // namespace verbench::report
