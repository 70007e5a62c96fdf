#include "mpi/why/diagnosis.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/verbs/counters.hpp>

namespace verbench::tools::mpi::why {
namespace {

/// Finds the port counter that counts data. Names differ between drivers, so take the non-error
/// counter that rose most, if it rose at least once per message.
std::optional<counter> find_data_counter(const layer_result& verbs, std::uint64_t messages) {
  std::optional<counter> best;
  for (const counter& each : verbs.ports.at(0).counters) {
    const bool counts_data =
        each.increase >= messages && detail::trouble_shown_by(each.name).empty();
    if (counts_data && (!best || each.increase > best->increase)) best = each;
  }
  return best;
}

std::uint64_t increase_of(const port_traffic& traffic, const std::string& name) {
  const auto found = std::ranges::find(traffic.counters, name, &counter::name);
  return found != traffic.counters.end() ? found->increase : 0;
}

std::string format_line(std::string_view title, const layer_result& figures,
                        const port_traffic& traffic, const std::optional<counter>& data_counter) {
  std::string counted = " counts no traffic";
  if (data_counter)
    counted = fmt::format(": {} +{}", data_counter->name, increase_of(traffic, data_counter->name));
  return fmt::format(" {:<6}{:>15.2f}{:>20.2f}   {}\n", title, figures.latency_us, figures.gbps,
                     to_printable(traffic.port + counted));
}

}  // namespace

std::string verbs_text(const layer_result& verbs, std::uint64_t messages) {
  return fmt::format(" {:<6}{:>15}{:>20}   {}\n", "Layer", "Latency[usec]", "Bandwidth[Gb/sec]",
                     "Counter") +
         format_line("verbs", verbs, verbs.ports.at(0), find_data_counter(verbs, messages));
}

diagnosis diagnose(const measurements& measured) {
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
