#pragma once
// The ranks of a job, and what is measured between them.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <verbench/measure/result.hpp>

#include "results/stats/median.hpp"

namespace verbench::tools::mpi::fabric {

using rank = std::uint32_t;

inline constexpr rank max_ranks = 65536;
inline constexpr std::uint64_t max_flows = 4'200'000;

struct member {
  host identity;                     ///< Only the host name is set if there is no device.
  std::vector<std::uint32_t> cores;  ///< The cores that this rank may run on.
  std::string problem;               ///< Why this rank is left out. Empty if it takes part.
  // Only rank 0 knows these.
  std::uint32_t rail = 0;              ///< Its port's place among the tested ports of its host.
  std::vector<counter> over_limits{};  ///< The most that each counter over a limit rose in one run.

  static void fields(auto& m, auto visit) {
    visit(m.identity, m.cores, m.problem, m.identity.memory);
  }
};

/// Such as "gpu002 mlx5_3 port 1".
inline std::string port_name_of(const host& end) {
  return end.name + ' ' + end.device + " port " + std::to_string(end.device_port);
}

/// Adds counters to `kept`, which holds the highest increase of each.
inline void keep_highest(std::vector<counter>& kept, std::span<const counter> more) {
  for (const counter& each : more) {
    const auto known = std::ranges::find(kept, each.name, &counter::name);
    if (known == kept.end()) {
      kept.push_back(each);
    } else {
      known->increase = std::max(known->increase, each.increase);
    }
  }
}

/// The host of each rank.
inline std::vector<std::string> host_names(std::span<const member> members) {
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const member& each : members) names.push_back(each.identity.name);
  return names;
}

/// One run, in which `from` is the client.
struct flow {
  rank from = 0;
  rank to = 0;
  std::uint16_t label = 0;  ///< The flow label, in a sweep of paths. Otherwise 0.
  /// If not 0, the run is not the test, but measures the latency of this many small round trips.
  std::uint16_t pings = 0;

  [[nodiscard]] flow reversed() const { return {to, from, label, pings}; }
  friend auto operator<=>(const flow&, const flow&) = default;
  static void fields(auto& m, auto visit) { visit(m.from, m.to, m.label, m.pings); }
};

struct run_result {
  std::vector<double> values;  ///< Gb/s or microseconds per --repeat. Empty after a failure.
  std::string problem;         ///< The client's error, or the limit that it missed.
  std::uint8_t exit_code = 0;
  std::string server_problem{};

  /// The errors of both ends. An error that one end only repeats appears once.
  [[nodiscard]] std::string reasons() const {
    if (problem.find(server_problem) != std::string::npos) return problem;
    if (server_problem.find(problem) != std::string::npos) return problem;
    return problem + ". The server: " + server_problem;
  }

  static void fields(auto& m, auto visit) { visit(m.values, m.problem, m.exit_code); }
};

/// The median of a run's values. Empty if the run failed.
inline std::optional<double> figure_of(const run_result& measured) {
  return results::median_of(measured.values);
}

/// Runs these flows concurrently, and returns a result for each.
using measure_function = std::function<std::vector<run_result>(std::span<const flow>)>;

/// How figures are compared.
struct metric {
  bool is_latency = false;
  bool symmetric = false;  ///< One run measures both directions.
  double tolerance = 0.25;
  double bytes_in_flight = std::numeric_limits<double>::infinity();  ///< The most that a run has.

  /// Whether a run with this figure would have the same at any distance. A run whose bytes in
  /// flight last for less than a long round trip may be waiting for those instead of for the link.
  [[nodiscard]] bool ignores_distance(double figure) const {
    constexpr double long_round_trip_ns = 10'000;
    return !is_latency && 8 * bytes_in_flight >= figure * long_round_trip_ns;
  }

  [[nodiscard]] bool better(double a, double b) const { return is_latency ? a < b : a > b; }

  /// Replaces `best` if `figure` is better, or is the first.
  void keep_best(std::optional<double>& best, const std::optional<double>& figure) const {
    if (figure && (!best || better(*figure, *best))) best = figure;
  }

  /// Whether `value` is worse than `reference` by more than the tolerance.
  [[nodiscard]] bool is_too_slow(double value, double reference) const {
    return better(reference * (is_latency ? 1 + tolerance : 1 - tolerance), value);
  }
};

}  // namespace verbench::tools::mpi::fabric
