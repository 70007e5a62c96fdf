#pragma once
// The measurements of a fabric scan, and the outliers found in them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "mpi/fabric/cluster.hpp"
#include "mpi/fabric/layout.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::mpi::fabric {

struct flow_record {
  flow pair;
  distance apart{};
  bool is_probe = false;  ///< An extra run outside the pattern, as in a sweep of paths.
  bool is_bad = false;    ///< It failed or was too slow every time.
  run_result first{};
  std::optional<double> again{};  ///< The best figure of its repeated runs.

  [[nodiscard]] bool always_failed() const { return first.values.empty() && !again; }
};

struct outlier {
  using kind = results::outlier_kind;

  kind type = kind::link;
  /// The ranks on what is blamed. For a link, a spine or a path, the two ends of a bad run.
  std::vector<rank> ranks;
  /// Indices of the bad records that it explains. Empty if it was not found by the test's runs.
  std::vector<std::size_t> records{};
  std::string subject{};  ///< What is blamed, such as "rail 3 of leaf2". It names no rank.
  std::string detail{};   ///< Which of its runs are bad. Without records, what is wrong with it.
  bool is_dead = false;   ///< Without records: it carries no traffic.
  rank on_its_host = 0;   ///< For a port that has no rank: a rank on the same host.
  std::string device{};   ///< For a faulty port that has no rank. Empty if its name is not known.
  std::optional<std::uint32_t> device_port{};  ///< Set for every faulty port that has no rank.
};

struct findings {
  std::vector<flow_record> records;
  /// For each distance, the index of the record that represents a good pair.
  std::map<distance, std::size_t> reference;
  std::vector<outlier> outliers;
  std::uint32_t rounds = 0;
  std::uint32_t steps = 0;  ///< The batches in which the pattern ran.
  /// The rails that reach each other, if there are some that do not.
  std::vector<std::vector<std::uint32_t>> separate_rails;
  /// Of the runs between switches, those that were slow only because of other runs.
  double congested_share = 0;

  [[nodiscard]] std::optional<double> reference_value(distance apart) const {
    const auto good = reference.find(apart);
    return good == reference.end() ? std::nullopt : figure_of(records[good->second].first);
  }

  /// The outlier's runs at the shortest of their distances, where a fault stands out most. Runs
  /// within a host count only if it has no others.
  [[nodiscard]] std::vector<std::size_t> nearest_runs(const outlier& one) const {
    const auto order = [&](std::size_t index) {
      return std::pair(records[index].apart.within_host(), records[index].apart);
    };
    const auto nearest = order(std::ranges::min(one.records, {}, order));
    std::vector<std::size_t> runs = one.records;
    std::erase_if(runs, [&](std::size_t index) { return order(index) != nearest; });
    return runs;
  }

  /// Whether all of the outlier's runs failed, as opposed to being slow.
  [[nodiscard]] bool fails(const outlier& one) const {
    if (one.records.empty()) return one.is_dead;
    return std::ranges::all_of(one.records,
                               [&](std::size_t index) { return records[index].always_failed(); });
  }
};

}  // namespace verbench::tools::mpi::fabric
