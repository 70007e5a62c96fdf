#pragma once
// What a run of `verbench mix` has beyond the measurements of any test.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/result.hpp"

namespace verbench::tools::results {

inline constexpr std::string_view mix_program = "verbench mix";
inline constexpr std::string_view all_requests = "all requests";

/// The load of an open-loop row.
struct offered_load {
  double per_s = 0;
  std::optional<double> share{};  ///< Of the round's highest rate. Set only in a sweep.
  std::uint64_t unsent = 0;
  bool overloaded = false;
  std::optional<double> slo_us{};
  std::optional<bool> meets_slo{};
  bool refines_slo = false;  ///< An extra row of the SLO search, whose share differs between runs.
};

/// The first three are measured at each load.
enum class mix_subject : std::uint8_t {
  whole,
  one_class,
  probe,
  idle_probe,
  slo,  ///< Has only `figure::slo_load_per_s`.
};

/// One subject at one load in one round.
struct mix_row : measurement {
  mix_subject subject = mix_subject::whole;
  std::string requests{};  ///< Such as "all requests", "read:64" or "probe read:64".
  std::string part{};      ///< The same in every round, such as "read:64 at 50%".
  std::optional<double> weight{};
  std::optional<offered_load> load{};  ///< Empty in a closed loop.
  std::size_t round = 1;

  [[nodiscard]] bool is_overloaded() const { return load && load->overloaded; }
  [[nodiscard]] bool refines_slo() const { return load && load->refines_slo; }
  /// Empty unless the row is a step of a sweep.
  [[nodiscard]] std::optional<double> share() const { return load ? load->share : std::nullopt; }
};

struct latency_objective {
  double percentile = 0;
  double limit_us = 0;

  /// Such as "SLO p99=20us".
  [[nodiscard]] std::string name() const;
};

struct saved_mix {
  /// The classes, the load and the probe. Two mixes are one test only if this is equal. Empty if
  /// the run ended before it had options.
  std::string workload;
  bool is_sweep = false;
  std::optional<latency_objective> slo{};
  std::vector<mix_row> rows{};
};

/// The rounds of one part. There is at least one.
struct mix_part {
  std::vector<const mix_row*> rounds;

  [[nodiscard]] const mix_row& first() const { return *rounds.front(); }
  /// The rounds that were not overloaded. The latency of the others only shows how long they ran.
  [[nodiscard]] rounds_of_size carried() const;
  /// The median over the rounds, or 0 in a closed loop.
  [[nodiscard]] double offered_per_s() const;
};

/// In the order in which they were first measured.
std::vector<mix_part> parts_of(const saved_mix& mix);

/// The highest load that met the SLO in every round, which is 0 if a round had none. Empty if no
/// round finished its search.
std::optional<double> slo_load_of(const saved_mix& mix);

/// Such as "62.5%".
std::string share_text(double share);

/// Moves the rounds of `later`, which is another run of the same test, to the end of `test`.
void append_rounds(saved_test& test, saved_test& later);

}  // namespace verbench::tools::results
