#pragma once
// The figures of a mix that a comparison and a trend judge.

#include <span>
#include <vector>

#include "results/model/mix.hpp"

namespace verbench::tools::results {

/// Closer to the highest rate, latency follows the noise in that rate and the length of the step.
inline constexpr double highest_judged_share = 0.9;

struct judged_part {
  mix_part part;
  std::vector<figure> figures;  ///< The part need not have them.

  /// The rounds in which `which` means something.
  [[nodiscard]] rounds_of_size rounds_for(figure which) const;
};

/// `test` must be a mix. `chosen` is from --figure, and replaces the defaults if the mix has any.
std::vector<judged_part> judged_parts(const saved_test& test, std::span<const figure> chosen);

}  // namespace verbench::tools::results
