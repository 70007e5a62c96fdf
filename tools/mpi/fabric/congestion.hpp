#pragma once
// Tells runs that shared a link with other runs from runs that met a fault. ECMP and static routes
// both put some flows of a busy switch on one uplink, while other uplinks are idle.

#include <cstddef>
#include <map>
#include <random>
#include <set>
#include <span>
#include <vector>

#include "mpi/fabric/findings.hpp"
#include "mpi/fabric/runner.hpp"

namespace verbench::tools::mpi::fabric {

/// What a random choice of links leaves of a run's rate.
struct hashing_forecast {
  double share = 0;  ///< On average.
  double chance_of_whole = 0;
};

class congestion_check {
 public:
  /// `step_starts` has the first of each batch of records that ran together. With `keeps_load`, a
  /// fault that shows only under load counts, as in the pattern `rails`.
  congestion_check(const metric& compared, const layout& places, const runner& runs,
                   findings& found, const std::vector<std::size_t>& step_starts, bool keeps_load)
      : metric_(compared),
        places_(places),
        runs_(runs),
        found_(found),
        step_starts_(step_starts),
        keeps_load_(keeps_load),
        random_(places.ranks()) {}

  /// Clears the bad records that are good with fewer runs on their switches, unless the load cost
  /// more than a random choice of links would.
  void clear_collisions(const std::vector<bool>& is_known_bad);

  /// Whether a rerun of this record under load would show only whether it collided again.
  [[nodiscard]] bool needs_light_load(std::size_t index) const {
    return is_congested_ && may_collide(records_[index]) && !overloaded_.contains(index);
  }

  /// Runs these records again, in random order, with few at a time on each switch.
  std::map<std::size_t, run_result> run_lightly(std::span<const std::size_t> indices);

 private:
  using record_indices = std::vector<std::size_t>;
  using figures = std::map<std::size_t, double>;  ///< By record.

  [[nodiscard]] bool may_collide(const flow_record& one) const;
  [[nodiscard]] bool is_good(const flow_record& one, const std::optional<double>& figure) const;
  [[nodiscard]] std::vector<record_indices> units_of(std::span<const std::size_t> indices) const;
  [[nodiscard]] std::vector<record_indices> batches_of(std::span<const record_indices> units) const;
  figures good_under_light_load(record_indices suspects);
  void find_overloaded(const figures& recovered);
  [[nodiscard]] std::vector<hashing_forecast> forecasts() const;
  [[nodiscard]] bool is_worse_than_hashing(const record_indices& group,
                                           std::span<const hashing_forecast> expected) const;

  const metric& metric_;
  const layout& places_;
  const runner& runs_;
  findings& found_;
  std::vector<flow_record>& records_ = found_.records;
  const std::vector<std::size_t>& step_starts_;
  bool keeps_load_;
  std::mt19937 random_;
  std::size_t ports_per_run_ = 4;  ///< A light load is one run for this many ports of a switch.
  bool is_congested_ = false;
  std::set<rank> good_clients_;  ///< The ranks that have had a good run under load.
  std::set<rank> good_servers_;
  std::set<std::size_t> overloaded_;  ///< Records that collisions do not excuse.
};

}  // namespace verbench::tools::mpi::fabric
