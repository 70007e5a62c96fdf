#pragma once
// What each driver's counters mean. A name starts with its source: counters/ and hw_counters/ are
// the port's folders in sysfs, and ethtool/ and net/ belong to its network interface.

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace verbench::detail {

enum class counter_severity : std::uint8_t {
  none,      ///< Traffic, or unknown.
  expected,  ///< A healthy network has some under load.
  loss,      ///< Resends and discards.
  fault,     ///< Bad frames, symbol errors, retraining and pause storms.
  flap       ///< The link went down.
};

/// A meaning is identified by its address.
struct counter_meaning {
  std::string_view trouble{};  ///< Empty if it counts normal traffic.
  counter_severity severity = counter_severity::none;
};

namespace meanings {
using enum counter_severity;
// clang-format off
inline constexpr counter_meaning
  volume            {},
  bytes_sent        {},
  bytes_received    {},

  congestion        {"congestion", expected},
  ecn_marked        {"congestion", expected},
  cnp_sent          {"congestion", expected},
  cnp_handled       {"congestion", expected},
  cnp_ignored       {"congestion", expected},
  pause_received    {"the network paused this host", expected},
  pause_sent        {"this host paused the network", expected},
  paused_us         {"microseconds for which the network paused this host", expected},
  pausing_us        {"microseconds for which this host paused the network", expected},
  corrected_bits    {"bits that FEC corrected", expected},
  pcie_stall        {"PCIe could not keep up", expected},
  routine_resend    {"resends, of which a few are normal", expected},
  no_receive        {"no receive was posted; raise `rx_depth`", expected},
  no_peer_receive   {"the peer had no receive posted; raise `rx_depth`", expected},

  packet_loss       {"packet loss", loss},
  dropped_in        {"packets dropped on arrival", loss},
  dropped_out       {"packets dropped on the way out", loss},
  earlier_damage    {"packets damaged on an earlier link", loss},
  wrong_partition   {"packets of another partition", loss},
  silent_peer       {"a peer did not answer", loss},
  failed_request    {"failed work requests", loss},

  damage            {"damaged packets", fault},
  bad_cable         {"a bad cable", fault},
  bad_pcie          {"a bad PCIe link", fault},
  pause_storm       {"a pause storm from this host", fault},

  link_down         {"the link went down", flap};
// clang-format on
}  // namespace meanings

struct known_counter {
  std::string_view name;  ///< A # stands for each priority.
  const counter_meaning* meaning;
  /// InfiniBand's narrow counters stop here until they are reset. 0 for any other counter.
  std::uint64_t sticks_at = 0;
};

inline constexpr auto known_counters = [] {
  using namespace meanings;
  return std::to_array<known_counter>({
      {"counters/port_xmit_data", &volume},
      {"counters/port_rcv_data", &volume},
      {"counters/port_xmit_wait", &congestion, 0xffffffff},
      {"counters/port_xmit_discards", &dropped_out, 0xffff},
      {"counters/port_rcv_errors", &damage, 0xffff},
      {"counters/port_rcv_remote_physical_errors", &earlier_damage, 0xffff},
      {"counters/port_xmit_constraint_errors", &wrong_partition, 0xff},
      {"counters/port_rcv_constraint_errors", &wrong_partition, 0xff},
      {"counters/excessive_buffer_overrun_errors", &dropped_in, 0xf},
      {"counters/symbol_error", &bad_cable, 0xffff},
      {"counters/link_error_recovery", &bad_cable, 0xff},
      {"counters/local_link_integrity_errors", &bad_cable, 0xf},
      {"counters/link_downed", &link_down, 0xff},
      {"net/carrier_down_count", &link_down},
      // mlx5. Since 2025, bnxt_re has most of these hw_counters too.
      {"hw_counters/out_of_buffer", &no_receive},
      {"hw_counters/rnr_nak_retry_err", &no_peer_receive},
      {"hw_counters/out_of_sequence", &packet_loss},
      {"hw_counters/packet_seq_err", &packet_loss},
      {"hw_counters/implied_nak_seq_err", &packet_loss},
      {"hw_counters/local_ack_timeout_err", &packet_loss},
      {"hw_counters/duplicate_request", &packet_loss},
      {"hw_counters/roce_adp_retrans", &packet_loss},
      {"hw_counters/roce_adp_retrans_to", &packet_loss},
      {"hw_counters/req_transport_retries_exceeded", &silent_peer},
      {"hw_counters/rx_icrc_encapsulated", &damage},
      {"hw_counters/np_ecn_marked_roce_packets", &ecn_marked},
      {"hw_counters/np_cnp_sent", &cnp_sent},
      {"hw_counters/rp_cnp_handled", &cnp_handled},
      {"hw_counters/rp_cnp_ignored", &cnp_ignored},
      {"ethtool/tx_prio#_bytes", &bytes_sent},
      {"ethtool/rx_prio#_bytes", &bytes_received},
      {"ethtool/rx_prio#_pause", &pause_received},
      {"ethtool/rx_global_pause", &pause_received},
      {"ethtool/rx_pause_ctrl_phy", &pause_received},
      {"ethtool/tx_prio#_pause", &pause_sent},
      {"ethtool/tx_global_pause", &pause_sent},
      {"ethtool/tx_pause_ctrl_phy", &pause_sent},
      {"ethtool/rx_prio#_pause_duration", &paused_us},
      {"ethtool/rx_global_pause_duration", &paused_us},
      {"ethtool/tx_prio#_pause_duration", &pausing_us},
      {"ethtool/tx_global_pause_duration", &pausing_us},
      {"ethtool/tx_pause_storm_warning_events", &pause_storm},
      {"ethtool/tx_pause_storm_error_events", &pause_storm},
      {"ethtool/rx_discards_phy", &dropped_in},
      {"ethtool/rx_prio#_discards", &dropped_in},
      {"ethtool/rx_prio#_buf_discard", &dropped_in},
      {"ethtool/tx_discards_phy", &dropped_out},
      {"ethtool/rx_crc_errors_phy", &damage},
      {"ethtool/rx_symbol_err_phy", &damage},
      {"ethtool/rx_bits_phy", &volume},
      {"ethtool/rx_corrected_bits_phy", &corrected_bits},
      {"ethtool/rx_pcs_symbol_err_phy", &bad_cable},
      {"ethtool/link_down_events_phy", &link_down},
      {"ethtool/outbound_pci_stalled_rd_events", &pcie_stall},
      {"ethtool/outbound_pci_stalled_wr_events", &pcie_stall},
      {"ethtool/rx_pci_signal_integrity", &bad_pcie},
      {"ethtool/tx_pci_signal_integrity", &bad_pcie},
      // bnxt_re and bnxt_en
      {"hw_counters/rx_out_of_buffer", &no_receive},
      {"hw_counters/rnr_naks_rcvd", &no_peer_receive},
      {"hw_counters/oos_drop_count", &packet_loss},
      {"hw_counters/seq_err_naks_rcvd", &packet_loss},
      {"hw_counters/missing_resp", &packet_loss},
      {"hw_counters/to_retransmits", &packet_loss},
      {"hw_counters/dup_req", &packet_loss},
      {"hw_counters/max_retry_exceeded", &silent_peer},
      {"hw_counters/rx_roce_errors", &damage},
      {"hw_counters/rx_roce_discards", &dropped_in},
      {"hw_counters/tx_roce_discards", &dropped_out},
      {"hw_counters/rx_ecn_marked_pkts", &ecn_marked},
      {"hw_counters/tx_cnp_pkts", &cnp_sent},
      {"hw_counters/np_cnp_pkts", &cnp_sent},
      {"hw_counters/rx_cnp_pkts", &cnp_handled},
      {"ethtool/tx_bytes_pri#", &bytes_sent},
      {"ethtool/rx_bytes_pri#", &bytes_received},
      {"ethtool/rx_pfc_ena_frames_pri#", &pause_received},
      {"ethtool/rx_pause_frames", &pause_received},
      {"ethtool/tx_pfc_ena_frames_pri#", &pause_sent},
      {"ethtool/tx_pause_frames", &pause_sent},
      {"ethtool/pfc_pri#_rx_duration_us", &paused_us},
      {"ethtool/pfc_pri#_tx_duration_us", &pausing_us},
      {"ethtool/rx_stat_discard", &dropped_in},
      {"ethtool/rx_fcs_err_frames", &damage},
      {"ethtool/link_down_events", &link_down},
      // irdma and ice
      {"hw_counters/RetransSegs", &packet_loss},
      {"hw_counters/tcpRetransSegs", &packet_loss},
      {"hw_counters/ip4InDiscards", &dropped_in},
      {"hw_counters/ip6InDiscards", &dropped_in},
      {"hw_counters/RxECNMrkd", &ecn_marked},
      {"hw_counters/cnpSent", &cnp_sent},
      {"hw_counters/cnpHandled", &cnp_handled},
      {"hw_counters/cnpIgnored", &cnp_ignored},
      {"ethtool/rx_priority_#_xoff.nic", &pause_received},
      {"ethtool/link_xoff_rx.nic", &pause_received},
      {"ethtool/tx_priority_#_xoff.nic", &pause_sent},
      {"ethtool/link_xoff_tx.nic", &pause_sent},
      {"ethtool/rx_dropped.nic", &dropped_in},
      {"ethtool/rx_crc_errors.nic", &damage},
      // efa
      {"hw_counters/tx_bytes", &volume},
      {"hw_counters/rx_bytes", &volume},
      {"hw_counters/rx_drops", &dropped_in},
      {"hw_counters/retrans_pkts", &routine_resend},
      {"hw_counters/retrans_bytes", &routine_resend},
      {"hw_counters/retrans_timeout_events", &packet_loss},
      {"hw_counters/impaired_remote_conn_events", &packet_loss},
      {"hw_counters/unresponsive_remote_events", &silent_peer},
      {"hw_counters/rdma_read_wr_err", &failed_request},
      {"hw_counters/rdma_write_wr_err", &failed_request},
      // rxe
      {"hw_counters/rcvd_rnr_err", &no_peer_receive},
      {"hw_counters/out_of_seq_request", &packet_loss},
      {"hw_counters/rcvd_seq_err", &packet_loss},
      {"hw_counters/completer_retry_err", &packet_loss},
  });
}();

struct counter_identity {
  const counter_meaning* meaning = &meanings::volume;
  std::optional<std::uint32_t> priority{};  ///< Empty if it counts for the whole port.
  std::uint64_t sticks_at = 0;
};

/// An unknown counter is taken for one of traffic.
inline counter_identity identify_counter(std::string_view name) {
  const auto fits = [](char known, char given) {
    return known == '#' ? given >= '0' && given <= '7' : known == given;
  };
  for (const known_counter& each : known_counters) {
    if (!std::ranges::equal(each.name, name, fits)) continue;
    counter_identity found{each.meaning, {}, each.sticks_at};
    if (const std::size_t digit = each.name.find('#'); digit != std::string_view::npos)
      found.priority = static_cast<std::uint32_t>(name[digit] - '0');
    return found;
  }
  return {};
}

inline std::string_view trouble_shown_by(std::string_view name) {
  return identify_counter(name).meaning->trouble;
}

inline counter_severity severity_of(std::string_view name) {
  return identify_counter(name).meaning->severity;
}

/// Whether a counter has reached the value at which it stops counting.
inline bool is_stuck(std::string_view name, std::uint64_t value) {
  return value != 0 && value == identify_counter(name).sticks_at;
}

/// Whether a name matches a shell pattern. A pattern without a slash leaves out the name's source.
inline bool counter_matches(const std::string& pattern, const std::string& name) {
  const bool is_bare = pattern.find('/') == std::string::npos;
  const char* const compared = name.c_str() + (is_bare ? name.find('/') + 1 : 0);
  // bnxt_en has brackets in its names.
  return pattern == compared || ::fnmatch(pattern.c_str(), compared, 0) == 0;
}

/// Whether this is a setting, a percentage or a count of live objects, whose rise means nothing.
inline bool is_gauge(const std::string& name) {
  constexpr std::array gauges{"hw_counters/lifespan",
                              "hw_counters/active_*",
                              "hw_counters/watermark_*",
                              "hw_counters/db_fifo_register",
                              "ethtool/outbound_pci_stalled_[rw][dr]",
                              "ethtool/peer_ifindex"};
  return std::ranges::any_of(
      gauges, [&](const char* each) { return ::fnmatch(each, name.c_str(), 0) == 0; });
}

/// Whether ethtool has this counter once for each queue of the interface. A NIC can have thousands
/// of those, and RDMA traffic uses none of the queues.
inline bool is_per_queue(const std::string& name) {
  constexpr std::array forms{
      "ethtool/[rt]x[0-9]*",     "ethtool/ch[0-9]*",         // mlx5
      "ethtool/ptp_[rt]x[0-9]*", "ethtool/qos_tx[0-9]*",     // mlx5
      "ethtool/[[][0-9]*",                                   // bnxt_en
      "ethtool/[rt]x-[0-9]*",    "ethtool/*queue_[0-9]*_*",  // Intel's drivers, and others
      "ethtool/[0-9]*"};                                     // qede
  return std::ranges::any_of(
      forms, [&](const char* each) { return ::fnmatch(each, name.c_str(), 0) == 0; });
}

}  // namespace verbench::detail
