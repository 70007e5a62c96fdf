#pragma once
// The benchmarks' one table of flags. Parsing, --help, the manual pages, bash completion and
// docs/options.md all come from it.

#include <span>
#include <string_view>
#include <vector>

#include "bench/request.hpp"
#include "common/command_line.hpp"

namespace verbench::tools {

/// The programs that a flag is for.
struct scope {
  std::string_view programs;
  bool (*holds)(variant_id usual);
  /// Elsewhere it is not listed, but may say what is true anyway, as -q 1 does in a latency test.
  bool may_be_neutral = false;
};

struct scoped_flag {
  scope where;
  flag entry;
};

struct flag_section {
  std::string_view title;
  std::vector<scoped_flag> flags;
};

/// Flags of perftest that need a vendor's hardware or library.
struct absent_feature {
  std::string_view feature;
  std::string_view flags;  ///< With spaces between. One that takes a value ends in '='.
};

/// Each flag writes to `asked`.
std::vector<flag_section> flag_sections(request& asked);

std::span<const absent_feature> absent_features();

/// Every flag of every program. Those that this one cannot obey refuse, by name.
std::vector<flag> flags_to_parse(const identity& program, request& asked);

}  // namespace verbench::tools
