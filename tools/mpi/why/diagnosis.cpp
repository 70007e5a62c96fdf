#include "mpi/why/diagnosis.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/verbs/counters.hpp>

namespace verbench::tools::mpi::why {
namespace {

/// Drivers name their counters as they please. Whichever rose most, and at least once for each
/// message, counts the data.
std::optional<counter> witness_of(const layer& verbs, std::uint64_t messages) {
  std::optional<counter> best;
  for (const counter& each : verbs.ports.at(0).moved) {
    const bool counts_data =
        each.increase >= messages && detail::trouble_shown_by(each.name).empty();
    if (counts_data && (!best || each.increase > best->increase)) best = each;
  }
  return best;
}

std::uint64_t increase_of(const port_traffic& traffic, const std::string& name) {
  const auto found = std::ranges::find(traffic.moved, name, &counter::name);
  return found != traffic.moved.end() ? found->increase : 0;
}

std::string line_of(std::string_view title, const layer& figures, const std::string& traffic) {
  return fmt::format(" {:<6}{:>15.2f}{:>20.2f}   {}\n", title, figures.latency_us, figures.gbps,
                     to_printable(traffic));
}

std::string traffic_in_words(const port_traffic& traffic, const std::optional<counter>& witness) {
  if (!witness) return traffic.port + " counts no traffic";
  return fmt::format("{}: {} +{}", traffic.port, witness->name,
                     increase_of(traffic, witness->name));
}

}  // namespace

std::string heading() {
  return fmt::format(" {:<6}{:>15}{:>20}   {}\n", "Layer", "Latency[usec]", "Bandwidth[Gb/sec]",
                     "Counter");
}

std::string verbs_line(const layer& verbs, std::uint64_t messages) {
  return line_of("verbs", verbs, traffic_in_words(verbs.ports.at(0), witness_of(verbs, messages)));
}

diagnosis broken_verbs(const std::string& why) {
  return {
      fmt::format("Rank 0 is the client, and rank 1 the server.\nVerdict: verbs is broken: {}\n",
                  to_printable(why)),
      static_cast<int>(failure::run_failed)};
}

diagnosis diagnose(const evidence& seen) {
  constexpr int at_fault = static_cast<int>(failure::missed_limit);
  const std::optional<counter> witness = witness_of(seen.verbs, seen.messages);
  const port_traffic unused{seen.verbs.ports.at(0).port, {}};
  const port_traffic* busiest = &unused;
  std::uint64_t total = 0;
  for (const port_traffic& each : seen.mpi.ports) {
    const std::uint64_t increase = witness ? increase_of(each, witness->name) : 0;
    total += increase;
    if (increase != 0 && increase > increase_of(*busiest, witness->name)) busiest = &each;
  }

  std::string text = line_of("MPI", seen.mpi, traffic_in_words(*busiest, witness));
  if (seen.one_host)
    text += "Both ranks are on one host, where MPI may rightly use shared memory.\n";
  // Both streams are of one length. Headers and acknowledgements differ, but not tenfold.
  if (witness && total < witness->increase / 10) {
    return {text +
                "Verdict: MPI's traffic did not cross the RDMA device; see which transport it "
                "chose, as in "
                "UCX_TLS, UCX_NET_DEVICES, FI_PROVIDER and --mca pml\n",
            at_fault};
  }
  const double in_latency = seen.mpi.latency_us / seen.verbs.latency_us;
  const double in_bandwidth = seen.verbs.gbps / seen.mpi.gbps;
  if (std::max(in_latency, in_bandwidth) <= seen.allowed_ratio)
    return {text + (witness ? "Verdict: all is well\n"
                            : "Verdict: MPI is as fast as verbs, but no counter shows whether it "
                              "used the device\n"),
            0};
  return {text + fmt::format("Verdict: MPI is {:.1f} times slower than verbs, in {}; see whether "
                             "it uses the device "
                             "through IP, and where its ranks are bound\n",
                             std::max(in_latency, in_bandwidth),
                             in_latency > in_bandwidth ? "latency" : "bandwidth"),
          at_fault};
}

}  // namespace verbench::tools::mpi::why
