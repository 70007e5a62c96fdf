#pragma once
// A result of `verbench-mpi fabric`, once it has been read.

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

/// The launcher's number for a process, which may be another in the next run.
using rank_number = std::uint32_t;

struct saved_rank {
  facts about;
  std::string problem{};  ///< Why it took no part.

  [[nodiscard]] std::string_view host() const { return value_of(about, "host"); }
  /// Such as "node3 mlx5_0:1".
  [[nodiscard]] std::string place() const;
};

enum class outlier_kind : std::uint8_t { host, link, direction };

struct saved_outlier {
  outlier_kind kind = outlier_kind::host;
  std::vector<rank_number> ranks;  ///< Of a link or a direction, the two ends.
  bool failed = false;
  std::string text;
};

/// One direction between two ranks, or both in a symmetric result.
struct saved_pair {
  rank_number from = 0;
  rank_number to = 0;
  std::vector<double> values{};   ///< One for each repeat. Empty if the run failed.
  std::optional<double> again{};  ///< When it was run again as a suspect.
  std::string error{};            ///< The client's error.
  bool probe = false;  ///< An extra run outside the pattern. Statistics and comparisons skip it.
  std::string server_error{};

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
  std::optional<double> reference;  ///< What a good pair reaches between hosts.
  double tolerance_percent = 0;     ///< How much worse than that made a pair a suspect.
  facts options;
  std::vector<saved_rank> ranks;
  std::vector<saved_outlier> outliers;
  std::vector<saved_pair> pairs;

  [[nodiscard]] bool more_is_better() const { return info_of(which).more_is_better; }
  [[nodiscard]] bool is_worse(double one, double other) const {
    return more_is_better() ? one < other : one > other;
  }
  /// Of the figure that is `percent` worse than another, to that other.
  [[nodiscard]] double ratio_when_worse_by(double percent) const;
  /// The same for any two pairs that are one measurement.
  [[nodiscard]] std::uint64_t key_of(rank_number from, rank_number to) const;
  /// The median repeat. Empty if the pair failed. In all-pairs a better second run replaces it, as
  /// noise only ever slows a pair. In other patterns that run had none of the first's contention.
  [[nodiscard]] std::optional<double> figure_of(const saved_pair& pair) const;
  [[nodiscard]] bool is_within_host(const saved_pair& pair) const {
    return ranks[pair.from].host() == ranks[pair.to].host();
  }
  [[nodiscard]] bool has_software_device() const;
};

/// How the figures of a pattern's pairs lie.
class pair_distribution {
 public:
  explicit pair_distribution(const saved_fabric& fabric);

  [[nodiscard]] std::size_t pairs() const { return worst_first_.size() + failed_; }
  [[nodiscard]] std::size_t failed() const { return failed_; }
  /// The figure at `share` of the way from the worst pair to the best. Empty if no pair ran.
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
