#pragma once
// Sorts results into series: the runs on one link, in the order in which they started.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "results/comparison/differences.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

using result_list = std::vector<const saved_result*>;

result_list list_of(std::span<const saved_result> results);

/// Whether the result has a start time, in the form that verbench writes. Those sort as text.
bool is_dated(const saved_result& result);

/// Whether the two are one run, as a copy of a file is, or a link to it.
bool is_same_run(const saved_result& one, const saved_result& other);

/// Oldest first. Results with no date come before the others, and ties keep their order.
result_list by_date(result_list results);

/// Groups the indexes of `all`, so that no key has two values within a group. A missing key agrees
/// with any value, since a run that failed early knows little about itself.
std::vector<std::vector<std::size_t>> group_agreeing(std::span<const facts> all);

/// Splits results by the host, device and port at each end, unless `ignore_hosts`. Results with no
/// date are kept apart from the others, since nothing shows where among them they belong.
std::vector<result_list> split_into_series(const result_list& results, bool ignore_hosts);

/// What the runs of a series say about their hosts.
class host_history {
 public:
  explicit host_history(const result_list& runs);

  /// What differs between two runs. If a run lacks a fact, the last run that had it stands in.
  [[nodiscard]] differences between(std::size_t earlier, std::size_t later) const;
  /// Only `local` and `peer` are set.
  [[nodiscard]] const saved_result& latest() const { return known_.back(); }

 private:
  std::vector<saved_result> known_;
};

}  // namespace verbench::tools::results
