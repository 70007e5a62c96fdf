#pragma once
// The parts of a report that show a mix. They pass over the tests of a group that are no mix.

#include <string>
#include <vector>

#include "report/sections.hpp"
#include "results/model/mix.hpp"

namespace verbench::tools::report {

using results::mix_part;
using results::mix_row;
using results::mix_subject;

inline size_rounds all_rounds(const mix_part& part) {
  return {part.first().size_bytes, {part.rounds.begin(), part.rounds.end()}};
}

/// Every latency comes from these. They may be none.
inline size_rounds carried_rounds(const mix_part& part) {
  return {part.first().size_bytes, part.carried()};
}

// tables.cpp

/// The highest rate and the SLO's highest load, or the latency at a fixed load.
std::string mix_headline(const file_test& one);

/// What a reader must know about the tables, and the outcome of each SLO.
std::vector<std::string> mix_notes(const grouped_results& all, const test_group& test);

/// All requests together, with a row for each load.
table loads_table(const grouped_results& all, const test_group& test);

/// Each class and the probe at each load, except the loads that refine an SLO.
table classes_table(const grouped_results& all, const test_group& test);

// plots.cpp: HTML

std::string mix_charts(const grouped_results& all, const test_group& test);

}  // namespace verbench::tools::report
