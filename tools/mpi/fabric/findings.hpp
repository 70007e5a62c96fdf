#pragma once
// The measurements of a fabric scan, and the outliers found in them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "mpi/fabric/cluster.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::mpi::fabric {

/// The median of a run's values. Empty if the run failed.
std::optional<double> figure_of(const run_result& measured);

struct flow_record {
  flow pair;
  bool within_host = false;  ///< Such runs cross no cable, so they are compared separately.
  bool is_probe = false;     ///< An extra run, added to tell a bad host from a bad link.
  bool is_bad = false;       ///< It failed or was too slow every time.
  run_result first{};
  std::optional<double> again{};  ///< The best figure of its repeated runs.
};

struct outlier {
  using kind = results::outlier_kind;

  kind type = kind::link;
  std::vector<rank> ranks;           ///< A host's ranks, or the two ends of a link.
  std::vector<std::size_t> records;  ///< Indices of the bad records that it explains.
  bool as_sender = true;             ///< For a host: the roles in which it is bad.
  bool as_receiver = true;
};

struct findings {
  std::vector<flow_record> records;
  /// Indices of the records that represent a good pair: [0] between hosts, [1] within a host.
  std::array<std::optional<std::size_t>, 2> reference{};
  std::vector<outlier> outliers;

  [[nodiscard]] std::optional<std::size_t> reference_index(const flow_record& one) const {
    return reference.at(one.within_host ? 1 : 0);
  }
  [[nodiscard]] std::optional<double> reference_value(const flow_record& one) const {
    const std::optional<std::size_t> good = reference_index(one);
    return good ? figure_of(records[*good].first) : std::nullopt;
  }
  /// Whether all of the outlier's runs failed, as opposed to being slow.
  [[nodiscard]] bool fails(const outlier& one) const;
};

class scheduler;

/// Attributes each bad record to a host, if that host is bad with nearly every partner. Otherwise
/// attributes it to a link, or to one direction of a link.
std::vector<outlier> find_outliers(const std::vector<flow_record>& records,
                                   const scheduler& placement, rank ranks, bool symmetric);

}  // namespace verbench::tools::mpi::fabric
