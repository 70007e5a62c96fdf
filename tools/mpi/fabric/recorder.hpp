#pragma once
// Keeps a record of each run of a scan, and runs it again under the load that it first had.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "mpi/fabric/congestion.hpp"
#include "mpi/fabric/fabric_scan.hpp"
#include "mpi/fabric/runner.hpp"

namespace verbench::tools::mpi::fabric {

class recorder {
 public:
  /// The records go into `found`.
  recorder(const scan_plan& plan, const layout& places, const runner& runs, findings& found)
      : plan_(plan), places_(places), runs_(runs), found_(found) {}

  /// Runs the flows together, as one step.
  void add_at_once(std::span<const flow> flows, bool are_probes);
  [[nodiscard]] std::size_t steps() const { return step_starts_.size(); }

  /// The figure of another run of this record, which stays as it is.
  [[nodiscard]] std::optional<double> repeat(std::size_t index);
  /// Runs these records again, and sets their `again` and `is_bad`.
  void judge_again(std::vector<std::size_t> indices);
  void clear_collisions(const std::vector<bool>& is_known_bad) {
    congestion_.clear_collisions(is_known_bad);
  }

  /// Whether `figure` is missing, or too slow for the distance of `one`.
  [[nodiscard]] bool is_suspicious(const flow_record& one,
                                   const std::optional<double>& figure) const;

 private:
  [[nodiscard]] std::vector<run_result> run_with_load(std::span<const std::size_t> indices) const;
  [[nodiscard]] std::vector<run_result> run_again(std::span<const std::size_t> indices);

  const scan_plan& plan_;
  const layout& places_;
  const runner& runs_;
  findings& found_;
  std::vector<flow_record>& records_ = found_.records;
  std::vector<std::size_t> step_starts_;  ///< The first of each batch of records that ran together.
  bool loads_rails_ = plan_.schedule.pattern == pattern::rails;
  congestion_check congestion_{plan_.metric, places_, runs_, found_, step_starts_, loads_rails_};
};

}  // namespace verbench::tools::mpi::fabric
