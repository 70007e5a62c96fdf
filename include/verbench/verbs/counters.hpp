#pragma once
// A port's counters, and which of them mean trouble.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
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

inline constexpr std::array<known_counter, 19> known_counters{{
    {"counters/port_xmit_data", ""},
    {"counters/port_rcv_data", ""},
    {"counters/port_xmit_wait", "congestion"},
    {"counters/port_xmit_discards", "packets dropped on the way out"},
    {"counters/port_rcv_errors", "damaged packets"},
    {"counters/symbol_error", "a bad cable"},
    {"counters/link_downed", "the link went down"},
    {"hw_counters/out_of_buffer", "no receive was posted; raise `rx_depth`"},
    {"hw_counters/rnr_nak_retry_err", "the peer had no receive posted; raise `rx_depth`"},
    {"hw_counters/rcvd_rnr_err", "the peer had no receive posted; raise `rx_depth`"},
    {"hw_counters/out_of_sequence", "packet loss"},
    {"hw_counters/out_of_seq_request", "packet loss"},
    {"hw_counters/packet_seq_err", "packet loss"},
    {"hw_counters/rcvd_seq_err", "packet loss"},
    {"hw_counters/local_ack_timeout_err", "packet loss"},
    {"hw_counters/completer_retry_err", "packet loss"},
    {"hw_counters/np_ecn_marked_roce_packets", "congestion"},
    {"hw_counters/np_cnp_sent", "congestion"},
    {"hw_counters/rp_cnp_handled", "congestion"},
}};

inline std::string_view trouble_shown_by(std::string_view counter) {
  const auto* const found = std::ranges::find(known_counters, counter, &known_counter::name);
  return found == known_counters.end() ? "" : found->trouble;
}

/// The values of a port's counters at one moment. They count other programs' traffic too.
class counter_snapshot {
 public:
  explicit counter_snapshot(const port& device)
      : folder_(device.sysfs()), prefix_(fmt::format("ports/{}/", device.number)) {
    for (const known_counter& each : known_counters) add(std::string(each.name));
    for (const std::string group : {"counters/", "hw_counters/"}) {
      std::error_code absent;
      for (const auto& file :
           std::filesystem::directory_iterator(folder_ + '/' + prefix_ + group, absent)) {
        add(group + file.path().filename().string());
      }
    }
  }

  /// Reads only the named counters, and throws if the port lacks one.
  counter_snapshot(const port& device, std::span<const std::string> names)
      : folder_(device.sysfs()), prefix_(fmt::format("ports/{}/", device.number)) {
    for (const std::string& name : names) {
      add(name);
      if (values_.contains(name)) continue;
      throw_unsupported(
          fmt::format("`counters`: {} has no counter '{}'", device.label(), to_printable(name)),
          fmt::format("name files under {}/{}", folder_, prefix_));
    }
  }

  /// A new snapshot of the same counters.
  [[nodiscard]] counter_snapshot renewed() const {
    counter_snapshot later = *this;
    for (auto& [name, value] : later.values_) value += increase_of(name).increase;
    return later;
  }

  [[nodiscard]] counter increase_of(const std::string& name) const {
    const std::uint64_t now = read_sysfs_number<std::uint64_t>(folder_, prefix_ + name).value_or(0);
    return {name, now - std::min(now, values_.at(name))};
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
  void add(const std::string& name) {
    if (values_.contains(name)) return;
    if (const auto value = read_sysfs_number<std::uint64_t>(folder_, prefix_ + name))
      values_[name] = *value;
  }

  std::string folder_;
  std::string prefix_;
  std::map<std::string, std::uint64_t> values_;
};

}  // namespace verbench::detail
