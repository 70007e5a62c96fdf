#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"
#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::report {

std::string_view unit_of(const saved_fabric& fabric) {
  return fabric.which == results::figure::gbps ? "Gb/s" : "µs";
}

std::string with_unit(double value, const saved_fabric& fabric) {
  return fmt::format("{} {}", rounded(value), unit_of(fabric));
}

std::string rank_name(const saved_fabric& fabric, rank_number rank) {
  return fmt::format("{} (rank {})", legible(fabric.ranks[rank].place(), 100), rank);
}

std::string notes_on(const saved_pair& pair, const saved_fabric& fabric) {
  std::vector<std::string> notes;
  if (pair.probe) notes.emplace_back("A probe");
  if (pair.values.size() > 1) {
    const auto [low, high] = std::ranges::minmax(pair.values);
    notes.push_back(fmt::format("{} to {} in {} repeats", rounded(low), with_unit(high, fabric),
                                pair.values.size()));
  }
  if (pair.again) {
    const std::optional<double> first = results::median_of(pair.values);
    notes.push_back(fmt::format("{} at first, and {} when run again",
                                first ? rounded(*first) : "Failed", rounded(*pair.again)));
  }
  if (!pair.errors().empty()) notes.push_back(pair.errors());
  return fmt::format("{}", fmt::join(notes, ". "));
}

}  // namespace verbench::tools::report
