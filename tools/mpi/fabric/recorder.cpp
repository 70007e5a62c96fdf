#include "mpi/fabric/recorder.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace verbench::tools::mpi::fabric {

void recorder::add_at_once(std::span<const flow> flows, bool are_probes) {
  step_starts_.push_back(records_.size());
  std::vector<run_result> results = runs_.at_once(flows);
  for (std::size_t i = 0; i < flows.size(); ++i)
    records_.push_back({.pair = flows[i],
                        .apart = places_.distance_of(flows[i]),
                        .is_probe = are_probes,
                        .first = std::move(results[i])});
  if (plan_.on_records) plan_.on_records(std::span(records_).last(flows.size()));
}

/// Runs each record again, with a port and cores to itself. But the pattern `rails` is meant to
/// find what only its load brings out, so there a record runs with all that it first ran with.
std::vector<run_result> recorder::run_with_load(std::span<const std::size_t> indices) const {
  std::vector<flow> flows;
  if (!loads_rails_) {
    for (const std::size_t index : indices) flows.push_back(records_[index].pair);
    return runs_.in_batches(flows);
  }
  std::vector<run_result> results;
  std::vector<run_result> of_step;
  std::size_t start = 0;
  for (const std::size_t index : indices) {
    if (index < start || index >= start + of_step.size()) {
      const auto next = std::ranges::upper_bound(step_starts_, index);
      start = *std::prev(next);
      flows.clear();
      for (std::size_t i = start; i < (next == step_starts_.end() ? records_.size() : *next); ++i)
        flows.push_back(records_[i].pair);
      of_step = runs_.at_once(flows);
    }
    results.push_back(of_step[index - start]);
  }
  return results;
}

/// `indices` are in order.
std::vector<run_result> recorder::run_again(std::span<const std::size_t> indices) {
  std::vector<std::size_t> light;
  std::vector<std::size_t> loaded;
  for (const std::size_t index : indices)
    (congestion_.needs_light_load(index) ? light : loaded).push_back(index);
  std::map<std::size_t, run_result> by_record = congestion_.run_lightly(light);
  std::vector<run_result> results = run_with_load(loaded);
  for (std::size_t i = 0; i < loaded.size(); ++i) by_record[loaded[i]] = std::move(results[i]);
  results.clear();
  for (const std::size_t index : indices) results.push_back(by_record.at(index));
  return results;
}

std::optional<double> recorder::repeat(std::size_t index) {
  return figure_of(run_again({&index, 1}).front());
}

bool recorder::is_suspicious(const flow_record& one, const std::optional<double>& figure) const {
  return !figure ||
         plan_.metric.is_too_slow(*figure, found_.reference_value(one.apart).value_or(*figure));
}

void recorder::judge_again(std::vector<std::size_t> indices) {
  std::ranges::sort(indices);
  const std::vector<run_result> results = run_again(indices);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    flow_record& one = records_[indices[i]];
    plan_.metric.keep_best(one.again, figure_of(results[i]));
    one.is_bad = runs_.can_run(one.pair) && is_suspicious(one, one.again);
  }
}

}  // namespace verbench::tools::mpi::fabric
