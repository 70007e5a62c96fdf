#pragma once
// A port's counters, and which of them mean trouble.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/measure/result.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

struct known_counter {
  std::string_view name;
  std::string_view trouble;  ///< Empty if it counts normal traffic.
};

namespace troubles {
inline constexpr std::string_view bad_cable = "a bad cable";
inline constexpr std::string_view congestion = "congestion";
inline constexpr std::string_view damage = "damaged packets";
inline constexpr std::string_view dropped_in = "packets dropped on arrival";
inline constexpr std::string_view dropped_out = "packets dropped on the way out";
inline constexpr std::string_view loss = "packet loss";
inline constexpr std::string_view no_receive = "no receive was posted; raise `rx_depth`";
inline constexpr std::string_view no_peer_receive =
    "the peer had no receive posted; raise `rx_depth`";
}  // namespace troubles

/// Each driver has its own names under hw_counters.
inline constexpr auto known_counters = std::to_array<known_counter>({
    {"counters/port_xmit_data", ""},
    {"counters/port_rcv_data", ""},
    {"counters/port_xmit_wait", troubles::congestion},
    {"counters/port_xmit_discards", troubles::dropped_out},
    {"counters/port_rcv_errors", troubles::damage},
    {"counters/symbol_error", troubles::bad_cable},
    {"counters/link_error_recovery", troubles::bad_cable},
    {"counters/local_link_integrity_errors", troubles::bad_cable},
    {"counters/link_downed", "the link went down"},
    // mlx5
    {"hw_counters/out_of_buffer", troubles::no_receive},
    {"hw_counters/rnr_nak_retry_err", troubles::no_peer_receive},
    {"hw_counters/out_of_sequence", troubles::loss},
    {"hw_counters/packet_seq_err", troubles::loss},
    {"hw_counters/implied_nak_seq_err", troubles::loss},
    {"hw_counters/local_ack_timeout_err", troubles::loss},
    {"hw_counters/duplicate_request", troubles::loss},
    {"hw_counters/roce_adp_retrans", troubles::loss},
    {"hw_counters/roce_adp_retrans_to", troubles::loss},
    {"hw_counters/rx_icrc_encapsulated", troubles::damage},
    {"hw_counters/np_ecn_marked_roce_packets", troubles::congestion},
    {"hw_counters/np_cnp_sent", troubles::congestion},
    {"hw_counters/rp_cnp_handled", troubles::congestion},
    {"hw_counters/rp_cnp_ignored", troubles::congestion},
    // bnxt_re
    {"hw_counters/rx_out_of_buffer", troubles::no_receive},
    {"hw_counters/rnr_naks_rcvd", troubles::no_peer_receive},
    {"hw_counters/oos_drop_count", troubles::loss},
    {"hw_counters/seq_err_naks_rcvd", troubles::loss},
    {"hw_counters/missing_resp", troubles::loss},
    {"hw_counters/to_retransmits", troubles::loss},
    {"hw_counters/dup_req", troubles::loss},
    {"hw_counters/rx_roce_errors", troubles::damage},
    {"hw_counters/rx_roce_discards", troubles::dropped_in},
    {"hw_counters/tx_roce_discards", troubles::dropped_out},
    {"hw_counters/rx_ecn_marked_pkts", troubles::congestion},
    {"hw_counters/tx_cnp_pkts", troubles::congestion},
    {"hw_counters/rx_cnp_pkts", troubles::congestion},
    // efa
    {"hw_counters/rx_drops", troubles::dropped_in},
    // irdma
    {"hw_counters/tcpRetransSegs", troubles::loss},
    {"hw_counters/ip4InDiscards", troubles::dropped_in},
    {"hw_counters/ip6InDiscards", troubles::dropped_in},
    {"hw_counters/RxECNMrkd", troubles::congestion},
    {"hw_counters/cnpSent", troubles::congestion},
    {"hw_counters/cnpHandled", troubles::congestion},
    // rxe
    {"hw_counters/rcvd_rnr_err", troubles::no_peer_receive},
    {"hw_counters/out_of_seq_request", troubles::loss},
    {"hw_counters/rcvd_seq_err", troubles::loss},
    {"hw_counters/completer_retry_err", troubles::loss},
});

inline std::string_view trouble_shown_by(std::string_view counter) {
  const auto* const found = std::ranges::find(known_counters, counter, &known_counter::name);
  return found == known_counters.end() ? "" : found->trouble;
}

/// mlx5's transport counters have 32 bits, and wrap. Other files fall too: InfiniBand's counters
/// when they are reset, and bnxt_re's counts of live objects. So only a fall from the upper half of
/// the 32-bit range, by more than half of that range, is taken for a wrap.
constexpr std::uint64_t increase_between(std::string_view name, std::uint64_t before,
                                         std::uint64_t now) {
  if (now >= before) return now - before;
  constexpr std::uint64_t range = std::uint64_t{1} << 32;
  const bool wrapped =
      name.starts_with("hw_counters/") && before < range && before - now > range / 2;
  return wrapped ? now + range - before : 0;
}

/// The values of a port's counters at one moment. They count other programs' traffic too.
class counter_snapshot {
 public:
  explicit counter_snapshot(const port& device) : counter_snapshot(device.port_folder()) {}

  explicit counter_snapshot(std::string port_folder) : folder_(std::move(port_folder)) {
    for (const known_counter& each : known_counters) add(std::string(each.name));
    for (const std::string group : {"counters/", "hw_counters/"}) {
      std::error_code absent;
      for (const auto& file : std::filesystem::directory_iterator(folder_ + '/' + group, absent))
        add(group + file.path().filename().string());
    }
    values_.erase(lifespan_file);
  }

  /// Reads only the named counters, and throws if the port lacks one.
  counter_snapshot(const port& device, std::span<const std::string> names)
      : folder_(device.port_folder()) {
    for (const std::string& name : names) {
      add(name);
      if (values_.contains(name)) continue;
      throw_unsupported(
          fmt::format("`counters`: {} has no counter '{}'", device.label(), to_printable(name)),
          fmt::format("name files under {}/", folder_));
    }
  }

  /// How long after the traffic these counters can still be stale. Linux caches hw_counters for
  /// their lifespan, and for up to one more tick of its clock.
  [[nodiscard]] std::chrono::milliseconds cache_time() const {
    constexpr std::chrono::milliseconds longest_tick{10};
    const auto is_cached = [](const auto& entry) {
      return entry.first.starts_with("hw_counters/");
    };
    if (std::ranges::none_of(values_, is_cached)) return {};
    const auto lifespan_ms = read_sysfs_number<std::uint32_t>(folder_, lifespan_file);
    if (!lifespan_ms) return {};
    return std::chrono::milliseconds(*lifespan_ms) + longest_tick;
  }

  /// A new snapshot of the same counters.
  [[nodiscard]] counter_snapshot renewed() const {
    counter_snapshot later = *this;
    for (auto& [name, value] : later.values_) value = read(name).value_or(value);
    return later;
  }

  [[nodiscard]] counter increase_of(const std::string& name) const {
    const std::uint64_t before = values_.at(name);
    return {name, increase_between(name, before, read(name).value_or(before))};
  }

  /// The counters that have increased since the snapshot.
  [[nodiscard]] std::vector<counter> increases() const {
    std::vector<counter> moved;
    for (const auto& entry : values_) {
      if (counter each = increase_of(entry.first); each.increase != 0)
        moved.push_back(std::move(each));
    }
    return moved;
  }

 private:
  static constexpr const char* lifespan_file = "hw_counters/lifespan";  ///< A setting, in ms.

  [[nodiscard]] std::optional<std::uint64_t> read(const std::string& name) const {
    return read_sysfs_number<std::uint64_t>(folder_, name);
  }

  void add(const std::string& name) {
    if (values_.contains(name)) return;
    if (const auto value = read(name)) values_[name] = *value;
  }

  std::string folder_;
  std::map<std::string, std::uint64_t> values_;
};

}  // namespace verbench::detail
