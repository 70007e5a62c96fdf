#pragma once
// What verbench tune has found so far, which --json saves.

#include <optional>
#include <string>
#include <vector>

#include <verbench/measure/result.hpp>
#include <verbench/report/outcome.hpp>

#include "tune/ab_test.hpp"
#include "tune/arguments.hpp"
#include "tune/goal.hpp"
#include "tune/space.hpp"

namespace verbench::tools::tune {

/// One line of the table of candidates.
struct trial {
  setting candidate;
  std::optional<reading> first;  ///< Empty if it was skipped.
  std::string why_skipped{};
};

struct confirmation {
  setting winner;  ///< Of the search.
  comparison measured;
};

/// The setting to use, and the ways to ask for it.
struct advice {
  setting chosen;
  std::string command;
  std::string cpp_type;
  std::string cpp_options;
};

/// Each part stays empty until tune gets that far.
struct findings {
  std::optional<result> first_run;
  std::vector<trial> tried;
  bool tried_every_knob = false;
  std::optional<confirmation> confirmed;
  std::optional<advice> answer;
};

/// The file of --json. docs/tuning.md describes every key. Add keys, and never change one.
std::string json_text(const arguments& args, const findings& found,
                      const verbench::report::outcome& end);

}  // namespace verbench::tools::tune
