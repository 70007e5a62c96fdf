#pragma once
// One NIC of a soak, thinned to what a page can show. Its size does not grow with the duration, and
// it keeps the extremes and the place of every outage. Times are in seconds since the start.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/model/soak.hpp"

namespace verbench::tools::report {

/// Consecutive intervals that are drawn as one point.
struct time_step {
  double from_s = std::numeric_limits<double>::infinity();
  double to_s = 0;
  double measured_s = 0;  ///< Without an interval that is too short for its bandwidth to count.
  double gigabits = 0;
  double lowest_gbps = std::numeric_limits<double>::infinity();
  /// The highest of each. They are 0 if no probe completed.
  double p50_us = 0;
  double p99_us = 0;
  double max_us = 0;

  void merge(const time_step& other);
};

/// A counter's rise in each step. The steps after its last rise may be missing.
using rises_by_step = std::map<std::string, std::vector<double>>;

/// Outages that follow each other too closely to be drawn apart.
struct outage_span {
  double from_s = 0;
  double to_s = 0;
  std::uint64_t count = 1;
};

/// An outage or a corruption, with the time until the load went on.
struct interruption {
  results::soak_event began;
  double lasted_s = 0;
  bool has_ended = false;
  std::uint64_t number = 0;  ///< From 1, among those of its NIC.
};

class nic_timeline {
 public:
  static constexpr std::size_t max_steps = 256;
  static constexpr std::size_t max_counters = 256;  ///< For each end.
  static constexpr std::size_t max_listed = 50;

  /// `is_whole` is false for an interval that is too short for its bandwidth to count.
  void add(const results::soak_interval& interval, const results::nic_interval& figures,
           bool is_whole);
  void add(const results::soak_event& event);
  /// Call once, after the last record.
  void finish(double elapsed_s);

  std::size_t intervals_per_step = 1;
  std::vector<time_step> steps;
  rises_by_step counters;
  rises_by_step peer_counters;
  std::vector<outage_span> outages;
  std::uint64_t interruptions = 0;
  std::vector<interruption> listed;  ///< The first `max_listed`, and the longest.

 private:
  void halve_steps();
  void close(double until_s, bool has_ended);
  void join_close_outages(double elapsed_s);

  std::size_t intervals_ = 0;
  std::optional<interruption> open_;
  std::optional<interruption> longest_;
};

}  // namespace verbench::tools::report
