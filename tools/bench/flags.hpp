#pragma once
// The benchmarks' one table of flags. Parsing, --help, the manual pages, bash completion and
// docs/options.md all come from it.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/arguments.hpp"
#include "common/command_line.hpp"

namespace verbench::tools {

/// What a program does with a flag that is not for it, and that its help does not list.
enum class elsewhere : std::uint8_t {
  no_effect,  ///< Gives a notice, or with --strict refuses.
  by_value,   ///< The same, unless it says what is true anyway, as -q 1 does in a latency test.
  refused     ///< It is not perftest's, or a run without it would seem to test what it has not.
};

/// The programs that a flag is for.
struct scope {
  std::string_view programs;
  bool (*holds)(variant_id usual);
  elsewhere outside = elsewhere::no_effect;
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
  /// With spaces between. One that takes a value ends in '=', or in "=0" if 0 asks for nothing.
  std::string_view flags;
  /// Those that ask for nothing: they turn the feature off, or only adjust it.
  std::string_view idle_flags{};
};

/// Each flag writes to `asked`.
std::vector<flag_section> flag_sections(benchmark_arguments& asked);

std::span<const absent_feature> absent_features();

/// Every flag of every program. Those that this one cannot obey refuse, or add a concession.
std::vector<flag> flags_to_parse(const program_info& program, benchmark_arguments& asked);

/// Says that the flag of this long name is ignored. `circumstance` is such as "without -b".
std::string no_effect_notice(std::string_view name, std::string_view circumstance);

}  // namespace verbench::tools
