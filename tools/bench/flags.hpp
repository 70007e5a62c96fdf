#pragma once
// The benchmarks' flags: one for each entry of the library's table of options, and those that only
// the programs have. The parser, --help, the manual pages, bash completion and docs/options.md all
// use this list.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/config/option_table.hpp>

#include "bench/arguments.hpp"
#include "bench/program_set.hpp"
#include "common/command_line.hpp"

namespace verbench::tools {

/// What a program does with a flag that is for other programs.
enum class if_misplaced : std::uint8_t {
  notice,   ///< It ignores the flag with a notice. With --strict it refuses the flag.
  parse,    ///< It reads the value, which may be harmless, as -q 1 is in a latency test.
  refuse,   ///< Without the flag, the run would seem to test something that it does not.
  tolerate  ///< It ignores the flag with a notice, even with --strict.
};

struct benchmark_flag {
  help_section section;
  program_set programs;
  flag entry;
  if_misplaced otherwise = if_misplaced::notice;
  const option_descriptor* option = nullptr;  ///< Null for a flag that only the programs have.
};

/// A feature of perftest that needs a vendor's hardware or library.
struct absent_feature {
  std::string_view feature;
  /// Separated by spaces. A flag that takes a value ends in '=', or in "=0" if 0 turns it off.
  std::string_view flags;
  /// Flags that only turn the feature off or adjust it, so that a test can run without them.
  std::string_view ignored_flags{};
};

/// The flag of one option. It writes to `into`.
flag flag_of(const option_descriptor& option, options& into);

/// The benchmarks' -d, -i and -x, followed by a command's `own` flags.
inline std::vector<flag> with_port_flags(options& into, const std::vector<flag>& own) {
  std::vector<flag> table{flag_of(descriptor_of(&options::device), into),
                          flag_of(descriptor_of(&options::device_port), into),
                          flag_of(descriptor_of(&options::gid_index), into)};
  table.insert(table.end(), own.begin(), own.end());
  return table;
}

/// The flags of all the benchmarks, in the order of --help. Each writes to `args`.
std::vector<benchmark_flag> benchmark_flags(benchmark_arguments& args);

std::span<const absent_feature> absent_features();

/// Every flag that a program recognises, including those that it ignores or refuses.
std::vector<flag> flags_to_parse(const program_info& program, benchmark_arguments& args);

/// Such as "latency tests" or "ib_write_lat and ib_write_bw".
std::string names_of(program_set programs);

/// Says that the flag with this long name is ignored. `circumstance` is such as "without -b".
std::string no_effect_notice(std::string_view name, std::string_view circumstance);

}  // namespace verbench::tools
