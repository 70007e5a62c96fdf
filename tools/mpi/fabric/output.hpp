#pragma once
// Presents a fabric scan as text, as JSON, and as an exit code.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <verbench/error.hpp>

#include "mpi/fabric/arguments.hpp"
#include "mpi/fabric/findings.hpp"

namespace verbench::tools::mpi::fabric {

/// The settings of the runs, as reported by the first client that finished one.
struct run_description {
  std::uint32_t size_bytes = 0;
  std::string options_json;

  static void fields(auto& m, auto visit) { visit(m.size_bytes, m.options_json); }
};

struct scan_output {
  const arguments& args;
  std::span<const member> members;
  const layout& places;
  const findings& found;
  run_description runs;
  std::string mpi_version;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string outlier_text(const outlier& one) const;
  /// The server's and the client's command that reproduce a bad path.
  [[nodiscard]] std::array<std::string, 2> commands_for(const outlier& path) const;
  /// The first figures of the pattern's runs, the worst first.
  [[nodiscard]] std::map<distance, std::vector<double>> figures_by_distance() const;
  /// The error to exit with. Empty for a healthy cluster.
  [[nodiscard]] std::optional<error> verdict() const;
};

}  // namespace verbench::tools::mpi::fabric
