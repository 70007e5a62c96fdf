#pragma once
// The result of `verbench-mpi fabric`.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/result.hpp"

namespace verbench::tools::results {

inline constexpr std::size_t max_ranks = 65'536;
inline constexpr std::size_t max_pairs = 4'200'000;
inline constexpr std::size_t max_distances = 1024;

/// An MPI rank. The same port can have another rank in the next run.
using rank_number = std::uint32_t;

struct saved_rank {
  facts about;
  std::string problem{};  ///< Why the rank was left out. Empty if it took part.
  saved_memory memory{"host"};
  std::optional<std::uint64_t> rail{};
  std::string leaf{};  ///< Empty if the scan had no topology.

  [[nodiscard]] std::string_view host() const { return value_of(about, "host"); }
  /// Such as "node3 mlx5_0:1".
  [[nodiscard]] std::string place() const;
};

/// What a finding blames.
enum class outlier_kind : std::uint8_t {
  host,
  link,
  direction,
  nic,
  rail,
  leaf,
  spine,
  port,  ///< It is down, missing or slower than its like, by its own account.
  miscabled,
  counters,
  path
};

struct outlier_kind_info {
  outlier_kind kind;
  std::string_view key;
  std::string_view title;
  std::string_view heading;  ///< How the finding's sentence starts.
  bool ranks_are_a_pair;     ///< Its ranks are the ends of a bad run, and not themselves bad.
  bool shows_in_pairs;       ///< It is found in the pairs' figures.
};

// clang-format off
inline constexpr auto outlier_kinds = std::to_array<outlier_kind_info>({
    {outlier_kind::host,      "host",      "Host",      "bad host",       false, true},
    {outlier_kind::link,      "link",      "Link",      "bad link",       true,  true},
    {outlier_kind::direction, "direction", "Direction", "bad direction",  true,  true},
    {outlier_kind::nic,       "nic",       "NIC",       "bad NIC",        false, true},
    {outlier_kind::rail,      "rail",      "Rail",      "bad rail",       false, true},
    {outlier_kind::leaf,      "leaf",      "Leaf",      "bad leaf",       false, true},
    {outlier_kind::spine,     "spine",     "Spine",     "bad spine",      true,  true},
    {outlier_kind::port,      "port",      "Port",      "bad port",       false, false},
    {outlier_kind::miscabled, "miscabled", "Cabling",   "miscabled port", false, false},
    {outlier_kind::counters,  "counters",  "Counters",  "bad counters",   false, false},
    {outlier_kind::path,      "path",      "Path",      "bad path",       true,  false}});
// clang-format on

constexpr const outlier_kind_info& info_of(outlier_kind kind) {
  return outlier_kinds.at(static_cast<std::size_t>(kind));
}

/// How to reproduce a bad path.
struct saved_path {
  std::uint64_t flow_label = 0;
  std::string server_command;
  std::string client_command;
};

struct saved_outlier {
  outlier_kind kind = outlier_kind::host;
  std::vector<rank_number> ranks;  ///< The ranks on what is blamed, or the two ends of a run.
  bool failed = false;
  std::string text;
  std::string subject{};  ///< Such as "rail 3 of leaf2". Empty for a link, and in older files.
  std::optional<saved_path> path{};
};

struct saved_distance {
  std::string name;
  std::optional<double> reference;  ///< The value of a good pair at this distance.
};

/// One direction of a pair under each flow label, from 1. A value is empty if its runs failed.
struct saved_sweep {
  rank_number from = 0;
  rank_number to = 0;
  std::vector<std::optional<double>> values;
};

/// The measurement from one rank to another. In a symmetric result it covers both directions.
struct saved_pair {
  rank_number from = 0;
  rank_number to = 0;
  std::vector<double> values{};   ///< One for each repeat. Empty if the run failed.
  std::optional<double> again{};  ///< The retest's value, if the first run looked bad.
  std::string error{};            ///< The client's error.
  bool probe = false;  ///< An extra run outside the pattern. Statistics and comparisons skip it.
  std::string server_error{};
  std::uint32_t distance = 0;  ///< An index into `distances`, if there are any.

  [[nodiscard]] std::string errors() const {
    return server_error.empty() ? error : error + ". The server: " + server_error;
  }
};

struct saved_fabric {
  run_status status = run_status::ok;
  std::string test;
  std::string pattern;
  std::uint64_t rounds = 0;
  std::string mpi;
  std::optional<std::uint64_t> size_bytes;
  figure which = figure::gbps;
  bool symmetric = false;
  std::optional<double> reference;  ///< The value of a good pair of ranks on two hosts.
  double tolerance_percent = 0;     ///< A pair this much worse than `reference` was retested.
  facts options;
  test_memory memory{{"host"}, {"host"}};  ///< The kinds in each run. The ranks have the details.
  std::vector<saved_rank> ranks;
  std::vector<saved_outlier> outliers;
  std::vector<saved_pair> pairs;
  std::vector<saved_distance> distances;  ///< Empty in older and in unfinished results.
  /// The rails that reach each other, if there are some that do not.
  std::vector<std::vector<std::uint32_t>> separate_rails;
  std::vector<saved_sweep> paths;

  /// Such as "ib_write_bw RC CUDA".
  [[nodiscard]] std::string title() const { return memory.labelled(test); }
  [[nodiscard]] bool more_is_better() const { return info_of(which).more_is_better; }
  [[nodiscard]] bool is_worse(double one, double other) const {
    return more_is_better() ? one < other : one > other;
  }
  /// The ratio of a value that is `percent` worse to the original: 0.9 for 10% less bandwidth.
  [[nodiscard]] double ratio_when_worse_by(double percent) const;
  /// Identifies a pair. In a symmetric result, both directions have the same key.
  [[nodiscard]] std::uint64_t key_of(rank_number from, rank_number to) const;
  /// The median over the repeats. Empty if the pair failed. A better retest replaces it, because
  /// noise only slows a pair. But in most concurrent patterns the retest ran without the first
  /// run's contention, so the two are not comparable.
  [[nodiscard]] std::optional<double> figure_of(const saved_pair& pair) const;
  [[nodiscard]] bool is_within_host(const saved_pair& pair) const {
    return ranks[pair.from].host() == ranks[pair.to].host();
  }
  [[nodiscard]] bool has_software_device() const;
};

/// The distribution of the pairs' values, without probes.
class pair_distribution {
 public:
  explicit pair_distribution(const saved_fabric& fabric,
                             std::optional<std::uint32_t> only_distance = {});

  [[nodiscard]] std::size_t pairs() const { return worst_first_.size() + failed_; }
  [[nodiscard]] std::size_t failed() const { return failed_; }
  /// The quantile at `share`: 0 is the worst pair, and 1 the best. Empty if no pair ran.
  [[nodiscard]] std::optional<double> at(double share) const;

  struct quantile {
    std::string_view name;
    double share;
  };
  static constexpr auto quantiles = std::to_array<quantile>({{"Worst", 0},
                                                             {"Worst 1%", 0.01},
                                                             {"Worst 25%", 0.25},
                                                             {"Median", 0.5},
                                                             {"Best 25%", 0.75},
                                                             {"Best", 1}});

 private:
  std::vector<double> worst_first_;
  std::size_t failed_ = 0;
};

}  // namespace verbench::tools::results
