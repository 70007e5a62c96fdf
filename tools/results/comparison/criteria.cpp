#include "results/comparison/criteria.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/stats/change.hpp"

namespace verbench::tools::results {
namespace {

figure figure_named(const flag_value& given) {
  std::vector<std::string_view> keys;
  for (const figure_info& entry : all_figures) {
    if (entry.key == given.value) return entry.which;
    keys.push_back(entry.key);
  }
  throw_usage(fmt::format("{} '{}' is not known", given.flag, given.value),
              fmt::format("use {}", fmt::join(keys, ", ")));
}

}  // namespace

std::vector<flag> criteria_flags(criteria& chosen) {
  return {
      {0, "tolerance", "PERCENT",
       fmt::format("Ignore changes up to PERCENT (default {:g}; with a single round, {:g} or {:g})",
                   default_floor_percent, connection_noise_percent, default_tolerance_percent),
       [&chosen](const flag_value& given) { chosen.tolerance_percent = given.real(); }},
      {0, "figure", "NAME",
       "Compare figure NAME, such as p99_us; may be repeated (default median_us, gbps)",
       [&chosen](const flag_value& given) {
         const figure which = figure_named(given);
         if (std::ranges::count(chosen.figures, which) == 0) chosen.figures.push_back(which);
       },
       "f"},  // --f meant --figure before --fail-unclear existed.
      {0, "allow-missing", "",
       "Do not count a missing or skipped test or message size as a regression",
       [&chosen](const flag_value& /*given*/) { chosen.allow_missing = true; }},
      {0, "fail-unclear", "", "Exit with 2 instead of 0 if noise makes any compared row unclear",
       [&chosen](const flag_value& /*given*/) { chosen.fail_unclear = true; }},
  };
}

}  // namespace verbench::tools::results
