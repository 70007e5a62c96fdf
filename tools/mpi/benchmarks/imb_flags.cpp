// The command line of the IMB tests, whose long flags have one dash.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/nearest.hpp"
#include "mpi/benchmarks/flags.hpp"

namespace verbench::tools::mpi::benchmarks {
namespace {

/// The argument of a flag that takes every word up to the next flag.
constexpr std::string_view many_names = "NAME...";

flag_setter set_on_off(bool arguments::* field) {
  return [=](const flag_value& given, arguments& args) {
    const std::size_t choice =
        given.one_of({"off", "on", "0", "1", "no", "yes", "false", "true", "disable", "enable"});
    args.*field = choice % 2 == 1;
  };
}

std::vector<flag_value> parts_of(const flag_value& given, char separator, std::size_t min,
                                 std::size_t max) {
  std::vector<flag_value> parts = given.split(separator);
  if (parts.size() < min || parts.size() > max) {
    throw_usage(fmt::format("{} '{}' is not understood", given.flag, given.value),
                "-help shows the syntax");
  }
  return parts;
}

/// A positive amount, counted in `unit`s.
double amount(const flag_value& given, double unit) {
  constexpr double max = 1e6;
  if (given.real() <= 0 || given.real() > max) {
    throw_usage(fmt::format("{} {} is out of range", given.flag, given.value),
                "use more than 0, and up to a million");
  }
  return given.real() * unit;
}

void read_exponents(const flag_value& given, arguments& args) {
  const std::vector<flag_value> ends = parts_of(given, ':', 1, 2);
  const int min = ends.size() == 2 ? number_between(ends.front(), 0, 30) : 0;
  args.min_bytes = std::uint64_t{1} << min;
  args.max_bytes = std::uint64_t{1} << number_between(ends.back(), min, 30);
}

void read_repetitions(const flag_value& given, arguments& args) {
  repetition_rule& rule = args.repetitions;
  const std::vector<flag_value> parts = parts_of(given, ',', 1, 3);
  const auto part = [&](std::size_t i) {
    return static_cast<std::uint64_t>(number_between(parts[i], 1));
  };
  rule.max = part(0);
  if (parts.size() > 1) rule.volume_bytes = part(1) * mebibyte;
  rule.max_non_aggregate = parts.size() > 2 ? part(2) : std::min(rule.max, rule.max_non_aggregate);
}

void read_policy(const flag_value& given, arguments& args) {
  const std::size_t choice = given.one_of({"dynamic", "off", "multiple_np", "auto"});
  if (choice > 1) {
    throw_unsupported(fmt::format("verbench lacks {} {}", given.flag, given.value),
                      "use dynamic or off");
  }
  args.repetitions.fixed = choice == 1;
}

void read_cache(const flag_value& given, arguments& args) {
  const std::vector<flag_value> parts = parts_of(given, ',', 1, 2);
  if (parts.front().value == "-1") {
    // All ranks need the same size, so each rank cannot use its own host's cache size.
    throw_unsupported(fmt::format("verbench lacks a default for {} -1", given.flag),
                      "give the size of the last-level cache in MiB");
  }
  args.cache_bytes = static_cast<std::uint64_t>(std::ceil(amount(parts.front(), mebibyte)));
  if (parts.size() == 1) return;
  args.cache_line_bytes = static_cast<std::uint64_t>(number_between(parts.back(), 8, 4096));
  if (args.cache_line_bytes % sizeof(double) != 0)
    throw_usage(given.flag + " needs a cache line size that is a multiple of 8 bytes");
}

void read_folder(const flag_value& given, arguments& args) {
  args.folder = given.text();
  if (::access((args.folder / "").c_str(), W_OK | X_OK) != 0) {
    const std::string reason = detail::describe_errno(errno);
    throw_usage(fmt::format("{} cannot write in '{}': {}", given.flag, given.value, reason),
                "name a folder that exists and is writable");
  }
}

void read_size_list(const flag_value& given, arguments& args) {
  args.listed_sizes.clear();
  for (const std::string& line : lines_of_file(given))
    args.listed_sizes.push_back(message_size({given.flag, line}));
}

void read_map(const flag_value& given, arguments& args) {
  const std::vector<flag_value> sides = parts_of(given, 'x', 2, 2);
  args.map = {number_between(sides[0], 1), number_between(sides[1], 1)};
}

std::vector<test_flag> imb_flags() {
  using test = const test_info&;
  using value = const flag_value&;
  return {
      {&test_info::has_sizes, 0, "msglog", "[MIN:]MAX",
       "Run message sizes from 2^MIN to 2^MAX bytes (default 0:22)", read_exponents},
      {&test_info::has_sizes, 0, "msglen", "FILE", "Read the message sizes from FILE, one per line",
       read_size_list},
      {&test_info::has_sizes, 0, "zero_size", "on|off",
       "Also run a message size of 0 bytes (default on)", set_on_off(&arguments::zero_size)},
      {&test_info::has_sizes, 0, "mem", "GB",
       "Skip message sizes that need more memory than this per rank (default 1)",
       [](value given, arguments& args) {
         args.memory_bytes = static_cast<std::uint64_t>(amount(given, 1024 * mebibyte));
       }},
      {[](test each) { return each.has_sizes() && each.pattern != pattern::window_setup; }, 0,
       "off_cache", "MB[,LINE]",
       "Rotate buffers, to miss a CPU cache of MB MiB with LINE-byte lines (default LINE 64)",
       read_cache},
      {[](test each) { return each.has_sizes() && !each.is_reduction(); }, 0, "data_type", "TYPE",
       "Datatype of messages: byte (default), char, int, float or double",
       [](value given, arguments& args) {
         args.types = {
             static_cast<element>(given.one_of({"byte", "char", "int", "float", "double"}))};
       }},
      {&test_info::is_reduction, 0, "red_data_type", "TYPE",
       "Datatype of reductions: char, int, float (default) or double",
       [](value given, arguments& args) {
         args.reduction_type =
             static_cast<element>(1 + given.one_of({"char", "int", "float", "double"}));
       }},
      {any_test, 0, "iter", "N[,MIB[,M]]",
       "Per size, run at most N repetitions or MIB MiB; M replaces N in non-aggregate mode "
       "(default 1000,40,100)",
       read_repetitions},
      {any_test, 0, "iter_policy", "dynamic|off",
       "dynamic (default) lowers the repetitions to fit -iter's MIB and -time; off does not",
       read_policy},
      {any_test, 0, "time", "SECONDS",
       "Lower the repetitions so that each size takes at most this long (default 10)",
       [](value given, arguments& args) { args.repetitions.seconds_per_size = amount(given, 1); }},
      {[](test each) { return each.suite != suite::imb_io; }, 0, "warm_up", "on|off",
       "Run untimed warm-up repetitions first (default on)", set_on_off(&arguments::warm_up)},
      {&test_info::has_root, 0, "root_shift", "on|off",
       "Move the root to the next rank after each repetition (default off)",
       set_on_off(&arguments::rotate_root)},
      {is_collective, 0, "sync", "on|off",
       "Put an untimed barrier between collective calls (default on)",
       set_on_off(&arguments::barrier_between)},
      {&test_info::has_window, 0, "window_size", "N",
       "Number of messages in flight in Uniband and Biband (default 256)",
       set_number(&arguments::window, 1, 65536)},
      {[](test each) { return each.suite == suite::imb_io; }, 0, "folder", "FOLDER",
       "Put the temporary test files under FOLDER (default: the current folder)", read_folder},
      {[](test each) { return each.peers != peers::two && each.peers != peers::alone; }, 0, "npmin",
       "N", "Start with N ranks, and double up to all ranks (default 2; IMB-IO 1)",
       set_number(&arguments::min_ranks, 1)},
      {any_test, 0, "multi", "0|1",
       "Run several groups of ranks at once; 0 shows the slowest group, 1 shows each",
       [](value given, arguments& args) {
         args.groups = given.one_of({"0", "1"}) == 0 ? groups::show_worst : groups::show_each;
       }},
      {any_test, 0, "map", "PxQ",
       "Reorder the ranks: fill a grid of P rows and Q columns by column, and form groups by row",
       read_map},
  };
}

const flag& flag_spelled(std::span<const flag> table, std::string_view word) {
  std::string name(word.substr(word.starts_with("--") ? 2 : 1));
  std::ranges::replace(name, '-', '_');
  std::vector<std::string> known;
  for (const flag& entry : table) {
    if (name == entry.name || (name.size() == 1 && name.front() == entry.letter)) return entry;
    known.push_back(entry.name);
  }
  throw_usage(fmt::format("unknown flag {}", word),
              fmt::format("the nearest is -{}, and -help lists them", nearest(name, known)));
}

/// Applies each flag, and returns the other words.
std::vector<std::string_view> parse_single_dash(std::span<char*> words,
                                                std::span<const flag> table) {
  std::vector<std::string_view> others;
  for (auto next = words.begin(); next != words.end();) {
    const std::string_view word = *next++;
    if (!word.starts_with('-')) {
      others.push_back(word);
      continue;
    }
    const std::size_t equals = word.find('=');
    const std::string spelled(word.substr(0, equals));
    const flag& entry = flag_spelled(table, spelled);
    if (equals != std::string_view::npos) {
      if (entry.argument.empty()) throw_usage(spelled + " takes no value", "use it alone");
      entry.apply({spelled, word.substr(equals + 1)});
      continue;
    }
    if (!entry.argument.empty() && next == words.end())
      throw_usage(spelled + " needs a value", fmt::format("use {} {}", spelled, entry.argument));
    entry.apply({spelled, entry.argument.empty() ? "" : *next++});
    while (entry.argument == many_names && next != words.end() && **next != '-')
      entry.apply({spelled, *next++});
  }
  return others;
}

void add_tests_named(suite family, std::string_view names, std::vector<const test_info*>& tests) {
  for (const flag_value& name : flag_value{"", names}.split(',')) {
    if (family == suite::imb_io &&
        (name.value.find("_IWrite") == 1 || name.value.find("_IRead") == 1))
      throw_unsupported(
          fmt::format("verbench lacks {}: it has no non-blocking IO tests", name.value));
    tests.push_back(&test_named(family, name.value));
  }
}

std::string imb_help(suite family, const flag_table& flags) {
  std::vector<const test_info*> tests;
  for (const test_info& each : catalogue()) {
    if (each.suite == family) tests.push_back(&each);
  }
  std::string text = fmt::format(
      "Usage: mpirun -np N verbench-mpi {0} [TEST...] [FLAGS]\n\n"
      "Runs the named {0} tests, or the default set if none is named.\n\nFlags:\n",
      name_of(family));
  for (const flag& entry : flags.flags_for(tests)) {
    const std::string usage =
        entry.letter != 0 ? spelling(entry) : fmt::format("-{} {}", entry.name, entry.argument);
    text += fmt::format("  {:<26}{}\n", usage, entry.help);
  }
  return text + "\nverbench-mpi --list prints the name of every test.\n";
}

void check_conflicts(const flag_table& flags, const arguments& args) {
  for (const std::string_view other : {"msglog", "zero_size"}) {
    if (flags.was_given("msglen") && flags.was_given(other))
      throw_usage(fmt::format("-msglen and -{} conflict", other), "use one of them");
  }
  if (flags.was_given("time") && args.repetitions.fixed)
    throw_usage("-time and -iter_policy off conflict", "use one of them");
}

}  // namespace

arguments parse_imb_arguments(suite family, std::span<char*> argv) {
  arguments args;
  args.zero_size = true;
  args.memory_bytes = 1024 * mebibyte;
  args.types = {element::byte};
  args.reduction_type = element::real;
  if (family == suite::imb_io) args.folder = ".";

  std::vector<const test_info*> included;
  std::vector<const test_info*> excluded;
  std::vector<test_flag> rows = imb_flags();
  rows.push_back({any_test, 0, "include", many_names,
                  "Run the named tests in addition to the others",
                  [&](const flag_value& given, arguments&) {
                    add_tests_named(family, given.value, included);
                  }});
  rows.push_back({any_test, 0, "exclude", many_names, "Do not run the named tests",
                  [&](const flag_value& given, arguments&) {
                    add_tests_named(family, given.value, excluded);
                  }});
  const flag_table flags(args, std::move(rows));

  std::vector<const test_info*> named;
  for (const std::string_view word : parse_single_dash(argv.subspan(1), flags.all()))
    add_tests_named(family, word, named);
  if (flags.was_given("help")) {
    args.help = imb_help(family, flags);
    return args;
  }

  const bool default_tests = named.empty();
  for (const test_info& each : catalogue()) {
    if (default_tests && each.suite == family && !each.traits.only_if_named) named.push_back(&each);
  }
  named.insert(named.end(), included.begin(), included.end());
  for (const test_info* each : named) {
    if (std::ranges::count(excluded, each) + std::ranges::count(args.tests, each) == 0)
      args.tests.push_back(each);
  }
  if (args.tests.empty()) throw_usage("-exclude leaves no test to run");
  flags.check_against(args.tests);
  check_conflicts(flags, args);
  return args;
}

}  // namespace verbench::tools::mpi::benchmarks
