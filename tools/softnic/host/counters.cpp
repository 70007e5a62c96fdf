#include "softnic/host/counters.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <numeric>

namespace softnic {
namespace {

std::uint64_t ms_since_boot() {
  return static_cast<std::uint64_t>(steady::now().time_since_epoch() /
                                    std::chrono::milliseconds(1));
}

std::uint64_t bit_errors(const device& model) {
  return model.has_bit_errors ? ms_since_boot() / 10 : 0;
}

std::uint64_t messages_in(const counter_totals& totals) {
  return std::accumulate(totals.messages_at.begin(), totals.messages_at.end(), std::uint64_t{0});
}

/// The files that only a port on rails has. Those that stay 0 are there as on a healthy NIC.
named_counts rail_counter_files(const device& model, const counter_totals& totals) {
  named_counts files{
      {"hw_counters/req_transport_retries_exceeded", totals.retries_exceeded},
      {"hw_counters/out_of_sequence", 0},
      {"hw_counters/packet_seq_err", 0},
      {"hw_counters/duplicate_request", 0},
  };
  if (model.hardware.kind == network::roce) {
    files.insert(files.end(), {{"hw_counters/np_ecn_marked_roce_packets", totals.ecn_marks},
                               {"hw_counters/np_cnp_sent", totals.ecn_marks},
                               {"hw_counters/rp_cnp_handled", totals.cnps_handled},
                               {"hw_counters/rp_cnp_ignored", totals.cnps_ignored}});
  } else {
    files.insert(files.end(),
                 {{"counters/symbol_error", bit_errors(model)},
                  {"counters/port_rcv_errors", bit_errors(model)},
                  {"counters/port_xmit_wait", model.is_paused ? messages_in(totals) : 0},
                  {"counters/port_xmit_discards", 0},
                  {"counters/link_error_recovery", 0}});
  }
  return files;
}

/// A pause fault counts one frame for each message, and 1 us for each KiB.
void add_priority(named_counts& counts, const device& model, const counter_totals& totals,
                  std::size_t priority) {
  const std::uint64_t sent = totals.sent_bytes_at.at(priority);
  const std::uint64_t received = totals.received_bytes_at.at(priority);
  const auto add_direction = [&](const std::string& direction, std::uint64_t bytes, bool pauses) {
    const std::string prefix = direction + "_prio" + std::to_string(priority);
    counts.emplace_back(prefix + "_bytes", bytes);
    counts.emplace_back(prefix + "_pause", pauses ? totals.messages_at.at(priority) : 0);
    counts.emplace_back(prefix + "_pause_duration", pauses ? (sent + received) / 1024 : 0);
  };
  add_direction("rx", received, model.is_paused);
  add_direction("tx", sent, model.is_pausing);
  counts.emplace_back("rx_prio" + std::to_string(priority) + "_discards", 0);
}

}  // namespace

std::uint64_t link_downs(const device& model) {
  return totals_of(model, 1).link_downed +
         static_cast<std::uint64_t>(model.link.flaps.count(steady::now()));
}

std::optional<std::uint64_t> read_counter_file(const device& model, std::uint32_t port,
                                               std::string_view file) {
  const counter_totals totals = totals_of(model, port);
  constexpr std::uint64_t word_bytes = 4;
  if (file == "counters/port_xmit_data") {
    static std::atomic<std::uint64_t> readings = 0;
    return (totals.sent_bytes + (++readings * model.config.other_traffic.value_or(0))) / word_bytes;
  }
  if (file == "counters/port_rcv_data") return totals.received_bytes / word_bytes;
  if (file == "counters/link_downed")
    return model.nic().has_rails ? link_downs(model) : totals.link_downed;
  if (file == "hw_counters/out_of_buffer") return totals.out_of_buffer;
  if (file == "hw_counters/local_ack_timeout_err") return totals.ack_timeouts;
  if (!model.nic().has_rails) return std::nullopt;
  for (const auto& [name, value] : rail_counter_files(model, totals)) {
    if (name == file) return value;
  }
  return std::nullopt;
}

named_counts ethtool_counters(const device& model) {
  const counter_totals totals = totals_of(model, 1);
  // A healthy link carries bits all the time, and FEC corrects a few of them.
  const std::uint64_t linked_ms = model.hardware.active ? ms_since_boot() : 0;
  named_counts counts{
      {"tx_bytes_phy", totals.sent_bytes},
      {"rx_bytes_phy", totals.received_bytes},
      {"rx_pause_ctrl_phy", model.is_paused ? messages_in(totals) : 0},
      {"tx_pause_ctrl_phy", model.is_pausing ? messages_in(totals) : 0},
      {"tx_pause_storm_warning_events", 0},
      {"tx_pause_storm_error_events", 0},
      {"rx_discards_phy", 0},
      {"tx_discards_phy", 0},
      {"rx_crc_errors_phy", bit_errors(model)},
      {"rx_symbol_err_phy", bit_errors(model)},
      {"rx_pcs_symbol_err_phy", bit_errors(model)},
      {"rx_bits_phy", linked_ms * model.hardware.gbps * 1'000'000},
      {"rx_corrected_bits_phy", linked_ms},
      {"link_down_events_phy", link_downs(model)},
      {"rx_pci_signal_integrity", 0},
  };
  for (std::size_t priority = 0; priority < priorities; ++priority)
    add_priority(counts, model, totals, priority);
  return counts;
}

}  // namespace softnic
