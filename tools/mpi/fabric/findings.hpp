#pragma once
// What a survey of the fabric has measured, and what it makes of that.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "mpi/fabric/cluster.hpp"

namespace verbench::tools::mpi::fabric {

/// The median of a reading's values.
std::optional<double> figure_of(const run_result& measured);

struct flow_record {
  flow pair;
  bool within_host = false;  ///< Such runs cross no cable, and are judged among themselves.
  bool is_probe = false;     ///< Not of the pattern, but added to tell a host from a link.
  bool is_bad = false;       ///< It has failed or fallen short every time.
  run_result first{};
  std::optional<double> again{};  ///< The best of its later runs.
};

struct outlier {
  enum class kind : std::uint8_t { host, link, direction };

  kind type = kind::link;
  std::vector<rank> ranks;           ///< Of a host; or from and to.
  std::vector<std::size_t> records;  ///< The bad ones that it explains.
  bool as_sender = true;             ///< These two narrow the blame on a host.
  bool as_receiver = true;
};

struct findings {
  std::vector<flow_record> records;
  /// The record at the better quartile, which stands for a good pair: between hosts, and within
  /// one.
  std::array<std::optional<std::size_t>, 2> reference{};
  std::vector<outlier> outliers;

  [[nodiscard]] std::optional<std::size_t> reference_index(const flow_record& one) const {
    return reference.at(one.within_host ? 1 : 0);
  }
  [[nodiscard]] std::optional<double> reference_value(const flow_record& one) const {
    const std::optional<std::size_t> good = reference_index(one);
    return good ? figure_of(records[*good].first) : std::nullopt;
  }
  /// Whether none of its runs gave a figure.
  [[nodiscard]] bool fails(const outlier& one) const;
};

class scheduler;

/// Explains the bad records: by a host where that is bad with nearly everyone, else by a link or by
/// one direction of it.
std::vector<outlier> find_outliers(const std::vector<flow_record>& records,
                                   const scheduler& placement, rank ranks, bool symmetric);

}  // namespace verbench::tools::mpi::fabric
