#pragma once
// The settings and addresses that precede the table, in perftest's layout.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/measure/result.hpp>
#include <verbench/report/table.hpp>

namespace verbench::detail {

constexpr std::string_view on_off(bool on) { return on ? "ON" : "OFF"; }

constexpr std::string_view title_of(verb_kind verb) {
  switch (verb) {
    case verb_kind::send: break;
    case verb_kind::mix: return "Mix";
    case verb_kind::send_imm: return "Send_imm";
    case verb_kind::write: return "RDMA_Write";
    case verb_kind::write_imm: return "RDMA_Write_imm";
    case verb_kind::read: return "RDMA_Read";
    case verb_kind::fetch_add: return "Atomic FETCH_AND_ADD";
    case verb_kind::compare_swap: return "Atomic CMP_AND_SWAP";
  }
  return "Send";
}

/// The banner's lines for a run with rings of requests.
void add_request_items(const settings& chosen, const auto& add) {
  if (chosen.sges > 1U) add(" Scatter entries ", "Scatter_entries", *chosen.sges);
  if (chosen.access) {
    add(" Working set     ", "Working_set", chosen.working_set_bytes.value_or(0), "[B]\n");
    add(" Memory regions  ", "Memory_regions", chosen.regions.value_or(1));
    add(" Access pattern  ", "Access_pattern", name(*chosen.access));
  }
  if (!chosen.mix.empty()) add(" Mix             ", "Mix", to_text(chosen.mix));
  if (chosen.arrivals) add(" Arrivals        ", "Arrivals", name(*chosen.arrivals));
}

}  // namespace verbench::detail

namespace verbench::report {

/// Such as "RDMA_Write BW Test".
inline std::string title(const result& run) {
  const settings& chosen = run.settings;
  if (chosen.mode != test_mode::plain) return "Send Test";
  if (run.variant.is_mix()) return "Mix Test";
  return fmt::format("{} {}{}{} {}{}Test", detail::title_of(run.variant.verb),
                     chosen.bidirectional ? "Bidirectional " : "",
                     chosen.post_list > 1 ? "Post List " : "",
                     run.variant.test == test_kind::bandwidth ? "BW" : "Latency",
                     chosen.forwarding ? "forwarding " : "", chosen.multicast ? "Multicast " : "");
}

/// One setting, as the banner shows it and as --out_json names it.
struct banner_item {
  std::string_view label;
  std::string_view key;
  std::string value;
  bool is_number = false;
  std::string_view tail = "\n";  ///< What follows the value in the banner.
};

inline std::vector<banner_item> banner_items(const result& run) {
  using detail::on_off;
  const settings& chosen = run.settings;
  const bool leads = (run.side == role::client) != chosen.reversed;
  const bool raw = run.variant.is_raw();
  std::vector<banner_item> items;
  const auto add = [&]<class Value>(std::string_view label, std::string_view key,
                                    const Value& value, std::string_view tail = "\n") {
    items.push_back({label, key, fmt::format("{}", value), std::integral<Value>, tail});
  };
  add(" Dual-port       ", "Dual_port", on_off(chosen.dual_port), "\t\t");
  add("Device         ", "Device", run.local.device);
  add(" Number of qps   ", "Number_of_qps",
      raw ? chosen.queue_pairs : run.local_address.queues.size(), "\t\t");
  add("Transport type ", "Transport_type", run.local.iwarp ? "IW" : "IB");
  add(" Connection type ", "Connection_type", name(run.variant.connection), "\t\t");
  add("Using SRQ      ", "Using_SRQ", on_off(chosen.shared_receives));
  add(" PCIe relax order", "PCIe_relax_order", on_off(chosen.relaxed_ordering));
  add(" ibv_wr* API     ", "ibv_wr_API", on_off(chosen.extended_posting));
  if (chosen.direct_posting) add(" Direct posting  ", "Direct_posting", on_off(true));
  const bool both = chosen.bidirectional || (raw && run.variant.test == test_kind::latency);
  if ((leads || both) && chosen.mode != test_mode::flow_rules)
    add(" TX depth        ", "TX_depth", chosen.tx_depth);
  if (chosen.post_list > 1) add(" Post List       ", "Post_List", chosen.post_list);
  if (chosen.receive_list > 1) add(" Recv Post List  ", "Recv_Post_List", chosen.receive_list);
  if (chosen.rx_depth != 0 && (!leads || both))
    add(" RX depth        ", "RX_depth", chosen.rx_depth);
  if (run.variant.test == test_kind::bandwidth)
    add(" CQ Moderation   ", "CQ_Moderation", chosen.signal_interval);
  add(" Mtu             ", "Mtu", chosen.mtu, "[B]\n");
  add(" Link type       ", "Link_type", run.local.ethernet ? "Ethernet" : "IB");
  if (const auto index = run.local_address.gid_index) add(" GID index       ", "GID_index", *index);
  if (const auto index = run.local_address.second_port.value_or(port_address{}).gid_index)
    add(" GID index2      ", "GID_index2", *index);
  if (run.variant.any_verb(is_read_or_atomic))
    add(" Outstand reads  ", "Outstand_reads", chosen.outstanding_reads);
  if (!run.variant.every_verb(is_read_or_atomic))
    add(" Max inline data ", "Max_inline_data", chosen.inline_size, "[B]\n");
  detail::add_request_items(chosen, add);
  add(" rdma_cm QPs\t ", "rdma_cm_QPs", on_off(chosen.rdma_cm_queue_pairs));
  if (run.local.memory.kind == memory_kind::rocm)
    add(" Use ROCm memory ", "Use_ROCm_memory", on_off(true));
  const bool shows_tos = chosen.type_of_service && chosen.rdma_cm_queue_pairs;
  add(" Data ex. method ", "Data_ex_method",
      run.exchange == "tcp" || run.exchange == "none" ? "Ethernet" : run.exchange,
      shows_tos ? " " : "\n");
  if (shows_tos) add("\tTOS    ", "TOS", chosen.type_of_service.value_or(0));
  return items;
}

}  // namespace verbench::report

namespace verbench::detail {

inline std::string settings_lines(const result& run) {
  std::string text = fmt::format("{:20}{}\n", "", report::title(run));
  if (const auto vector = run.settings.completion_vector)
    text += fmt::format(" Test with events. Using {}_comp{}\n", run.local.device, *vector);
  if (run.settings.multicast) text += " MultiCast runs on UD!\n";
  for (const report::banner_item& item : report::banner_items(run))
    text += fmt::format("{}: {}{}", item.label, item.value, item.tail);
  return text;
}

/// C's %#0*x, in which zero has no prefix.
inline std::string c_hex(std::uint64_t value, int width) {
  return value == 0 ? fmt::format("{:0{}}", 0, width) : fmt::format("{:#0{}x}", value, width);
}

inline std::string address_lines(const result& run, std::string_view whose, const addressing& end) {
  const verb_kind verb = run.variant.verb;
  const bool in_full = !run.settings.rdma_cm_queue_pairs && run.exchange != "rdma_cm";
  const std::size_t qps = run.settings.queue_pairs;
  std::string text;
  for (std::size_t i = 0; i < end.queues.size(); ++i) {
    const queue_address& queue = end.queues[i];
    const port_address port = end.port(i % qps >= qps / 2);
    text += fmt::format(" {} address: LID {} QPN {} PSN {}", whose, c_hex(port.lid, 4),
                        c_hex(queue.number, 6), c_hex(queue.first_psn, 6));
    if (in_full && verb == verb_kind::read)
      text += " OUT " + c_hex(run.settings.outstanding_reads, 4);
    if (in_full && (verb == verb_kind::read || verb == verb_kind::write)) {
      text += fmt::format(" RKey {} VAddr {}", c_hex(queue.rkey.value_or(end.rkey), 8),
                          c_hex(queue.memory, 16));
    }
    if (end.srq_number) text += " SRQn " + c_hex(queue.srq_number.value_or(*end.srq_number), 8);
    text += '\n';
    if (port.gid_index)
      text += fmt::format(" {}: {:02}\n", end.multicast ? "MGID" : "GID", fmt::join(port.gid, ":"));
  }
  return text;
}

}  // namespace verbench::detail

namespace verbench::report {

inline constexpr std::string_view waiting_for_client =
    "\n************************************\n"
    "* Waiting for client to connect... *\n"
    "************************************\n";

/// The settings and both ends' addresses. The table's first line of dashes closes the banner.
inline std::string banner(const result& run) {
  std::string text = rule() + detail::settings_lines(run) + rule();
  // perftest's server prints this here, and scripts count its lines.
  if (run.variant.rdma_cm && run.side == role::server) {
    text +=
        " Waiting for client rdma_cm QP to connect\n"
        " Please run the same command with the IB/RoCE interface IP\n" +
        rule();
  }
  return text + detail::address_lines(run, "local", run.local_address) +
         detail::address_lines(run, "remote", run.peer_address);
}

}  // namespace verbench::report
