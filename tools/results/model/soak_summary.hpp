#pragma once
// The totals and the verdict of a soak. It takes the records in the order of the log, and its
// memory does not grow with their number.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <verbench/measure/histogram.hpp>

#include "results/model/soak.hpp"

namespace verbench::tools::results {

using counter_totals = std::map<std::string, std::uint64_t>;

/// With two decimal places, or five for the slowest software devices.
std::string gbps_text(double gbps);

/// A figure of one interval, and the end of that interval.
struct timed_figure {
  double value = 0;
  wall_time time{};
};

/// One NIC over the whole soak. The figures leave out the intervals that an outage touched.
struct nic_totals {
  std::optional<double> median_gbps{};
  std::optional<double> low_gbps{};  ///< The 5th percentile. It needs 100 intervals.
  std::optional<timed_figure> worst_gbps{};
  std::optional<timed_figure> worst_p99_us{};
  std::uint64_t outages = 0;
  double outage_s = 0;  ///< Including an outage that has not ended.
  bool is_down = false;
  std::optional<soak_event> first_outage{};
  std::uint64_t corruptions = 0;
  std::optional<soak_event> first_corruption{};
  counter_totals counters{};
  counter_totals peer_counters{};
  /// The parts of those totals that rose in or just after an outage.
  counter_totals in_outages{};
  counter_totals peer_in_outages{};
};

/// One reason why a soak does not pass.
struct soak_finding {
  std::size_t nic = 0;
  failure kind = failure::missed_limit;
  std::string text;  ///< It begins with the NIC's name.
};

class soak_summary {
 public:
  explicit soak_summary(soak_start start);

  /// The interval has an entry for each NIC.
  void add(const soak_interval& interval);
  /// The event's NIC exists.
  void add(const soak_event& event);

  [[nodiscard]] const soak_start& start() const { return start_; }
  [[nodiscard]] double elapsed_s() const { return elapsed_s_; }
  /// Such as "mlx5_0". It has the port too if that is not 1.
  [[nodiscard]] std::string name_of(std::size_t nic) const;
  [[nodiscard]] nic_totals totals_of(std::size_t nic) const;
  /// The gravest first. Empty if the soak passes so far.
  [[nodiscard]] std::vector<soak_finding> findings() const;
  /// The findings as one error, which has the exit code. Empty if the soak passes so far.
  [[nodiscard]] std::optional<error> verdict() const;

 private:
  struct pending_interval {
    wall_time time;
    double elapsed_s;
    bool is_whole;  ///< The last interval can be too short for its figures to mean much.
    bool in_outage;
    bool follows_outage;
    nic_interval figures;
  };

  /// The intervals that no later event can change any more.
  struct settled_intervals {
    nic_totals totals;
    detail::histogram kbps;

    void add(const pending_interval& interval);
  };

  struct nic_state {
    settled_intervals settled;
    std::deque<pending_interval> pending;
    double down_since_s = 0;
    std::optional<double> recovered_at_s{};
  };

  soak_start start_;
  double elapsed_s_ = 0;
  std::vector<nic_state> nics_;
};

}  // namespace verbench::tools::results
