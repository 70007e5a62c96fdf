#pragma once
// Compares the same traffic over verbs and over MPI, and says which layer is at fault.

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/verbs/counters.hpp>

namespace verbench::tools::mpi::why {

struct port_traffic {
  std::string port;  ///< Such as "mlx5_0 port 1".
  std::vector<counter> counters;
};

/// The ping-pong and stream results of one layer, measured on rank 0.
struct layer_result {
  double latency_us = 0;
  double gbps = 0;
  std::vector<port_traffic> ports;  ///< Counter increases during the stream.
};

struct measurements {
  layer_result verbs;          ///< Lists only the port that the test used.
  layer_result mpi;            ///< Lists every port, since MPI may choose another.
  std::uint64_t messages = 0;  ///< In each stream.
  bool one_host = false;
  double allowed_ratio = 2;
};

struct diagnosis {
  std::string text;
  int exit_code = 0;
};

/// Finds the port counter that counts data. Names differ between drivers, so take the non-error
/// counter that rose most, if it rose at least once per message.
inline std::optional<counter> find_data_counter(const layer_result& verbs, std::uint64_t messages) {
  std::optional<counter> best;
  for (const counter& each : verbs.ports.at(0).counters) {
    // The network interface counts TCP too.
    const bool counts_data = each.increase >= messages &&
                             detail::trouble_shown_by(each.name).empty() &&
                             !detail::counter_sources::is_of_interface(each.name);
    if (counts_data && (!best || each.increase > best->increase)) best = each;
  }
  return best;
}

inline std::uint64_t increase_of(const port_traffic& traffic, const std::string& name) {
  const auto found = std::ranges::find(traffic.counters, name, &counter::name);
  return found != traffic.counters.end() ? found->increase : 0;
}

inline std::string format_line(std::string_view title, const layer_result& figures,
                               const port_traffic& traffic,
                               const std::optional<counter>& data_counter) {
  std::string counted = " counts no traffic";
  if (data_counter)
    counted = fmt::format(": {} +{}", data_counter->name, increase_of(traffic, data_counter->name));
  return fmt::format(" {:<6}{:>15.2f}{:>20.2f}   {}\n", title, figures.latency_us, figures.gbps,
                     to_printable(traffic.port + counted));
}

/// The table's heading, and its row for verbs.
inline std::string verbs_text(const layer_result& verbs, std::uint64_t messages) {
  return fmt::format(" {:<6}{:>15}{:>20}   {}\n", "Layer", "Latency[usec]", "Bandwidth[Gb/sec]",
                     "Counter") +
         format_line("verbs", verbs, verbs.ports.at(0), find_data_counter(verbs, messages));
}

/// The table row for MPI, followed by the verdict.
inline diagnosis diagnose(const measurements& measured) {
  constexpr int mpi_at_fault = static_cast<int>(failure::missed_limit);
  const std::optional<counter> data_counter = find_data_counter(measured.verbs, measured.messages);
  const port_traffic unused{measured.verbs.ports.at(0).port, {}};
  const port_traffic* busiest = &unused;
  std::uint64_t total = 0;
  for (const port_traffic& each : measured.mpi.ports) {
    const std::uint64_t increase = data_counter ? increase_of(each, data_counter->name) : 0;
    total += increase;
    if (increase != 0 && increase > increase_of(*busiest, data_counter->name)) busiest = &each;
  }

  std::string text = format_line("MPI", measured.mpi, *busiest, data_counter);
  if (measured.one_host)
    text += "Both ranks are on one host, where MPI may rightly use shared memory.\n";
  // Both layers sent the same payload. Headers and ACKs differ, but not by a factor of ten.
  if (data_counter && total < data_counter->increase / 10) {
    text +=
        "Verdict: MPI's traffic did not cross the RDMA device; see which transport it chose, "
        "as in UCX_TLS, UCX_NET_DEVICES, FI_PROVIDER and --mca pml\n";
    return {text, mpi_at_fault};
  }
  const double latency_ratio = measured.mpi.latency_us / measured.verbs.latency_us;
  const double bandwidth_ratio = measured.verbs.gbps / measured.mpi.gbps;
  const double ratio = std::max(latency_ratio, bandwidth_ratio);
  if (ratio <= measured.allowed_ratio) {
    if (data_counter) return {text + "Verdict: all is well\n"};
    return {text +
            "Verdict: MPI is as fast as verbs, but no counter shows whether it used the device\n"};
  }
  text += fmt::format(
      "Verdict: MPI is {:.1f} times slower than verbs, in {}; see whether it uses the device "
      "through IP, and where its ranks are bound\n",
      ratio, latency_ratio > bandwidth_ratio ? "latency" : "bandwidth");
  return {text, mpi_at_fault};
}

}  // namespace verbench::tools::mpi::why
