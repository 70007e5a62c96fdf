#pragma once
// The ranks of a job, and what is measured between them.

#include <cstdint>
#include <string>
#include <vector>

#include <verbench/measure/result.hpp>

namespace verbench::tools::mpi::fabric {

using rank = std::uint32_t;

struct member {
  host identity;                     ///< Only the host name is set if there is no device.
  std::vector<std::uint32_t> cores;  ///< The cores that this rank may run on.
  std::string problem;               ///< Why this rank is left out. Empty if it takes part.

  static void fields(auto& m, auto visit) {
    visit(m.identity, m.cores, m.problem, m.identity.memory);
  }
};

/// One run, in which `from` is the client.
struct flow {
  rank from = 0;
  rank to = 0;

  [[nodiscard]] flow reversed() const { return {to, from}; }
  friend auto operator<=>(const flow&, const flow&) = default;
  static void fields(auto& m, auto visit) { visit(m.from, m.to); }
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

/// How figures are compared.
struct metric {
  bool is_latency = false;
  bool symmetric = false;  ///< One run measures both directions.
  double tolerance = 0.25;

  [[nodiscard]] bool better(double a, double b) const { return is_latency ? a < b : a > b; }

  /// Whether `value` is worse than `reference` by more than the tolerance.
  [[nodiscard]] bool is_too_slow(double value, double reference) const {
    return better(reference * (is_latency ? 1 + tolerance : 1 - tolerance), value);
  }
};

}  // namespace verbench::tools::mpi::fabric
