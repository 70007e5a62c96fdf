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

bool is_on(const flag_value& given) {
  return given.one_of({"off", "on", "0", "1", "no", "yes", "false", "true", "disable", "enable"}) %
             2 ==
         1;
}

std::vector<flag_value> parts_of(const flag_value& given, char separator, std::size_t min,
                                 std::size_t max) {
  std::vector<flag_value> parts = given.split(separator);
  if (parts.size() < min || parts.size() > max) {
    throw_usage(fmt::format("{} '{}' is not understood", given.flag, given.value),
                "-help shows its form");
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

void read_repetitions(const flag_value& given, repetition_rule& rule) {
  const std::vector<flag_value> parts = parts_of(given, ',', 1, 3);
  const auto part = [&](std::size_t i) {
    return static_cast<std::uint64_t>(number_between(parts[i], 1));
  };
  rule.max = part(0);
  if (parts.size() > 1) rule.volume_bytes = part(1) * mebibyte;
  rule.max_non_aggregate = parts.size() > 2 ? part(2) : std::min(rule.max, rule.max_non_aggregate);
}

void read_policy(const flag_value& given, repetition_rule& rule) {
  const std::size_t choice = given.one_of({"dynamic", "off", "multiple_np", "auto"});
  if (choice > 1) {
    throw_unsupported(fmt::format("verbench lacks {} {}", given.flag, given.value),
                      "use dynamic or off");
  }
  rule.fixed = choice == 1;
}

void read_cache(const flag_value& given, arguments& args) {
  const std::vector<flag_value> parts = parts_of(given, ',', 1, 2);
  if (parts.front().value == "-1") {
    // All ranks need the same size, so each rank cannot use its own host's cache size.
    throw_unsupported(fmt::format("verbench lacks a default for {} -1", given.flag),
                      "give the size of the last cache in MiB");
  }
  args.cache_bytes = static_cast<std::uint64_t>(std::ceil(amount(parts.front(), mebibyte)));
  if (parts.size() == 1) return;
  args.cache_line_bytes = static_cast<std::uint64_t>(number_between(parts.back(), 8, 4096));
  if (args.cache_line_bytes % sizeof(double) != 0)
    throw_usage(given.flag + " needs a line that is a multiple of 8 bytes");
}

void read_folder(const flag_value& given, arguments& args) {
  args.folder = given.text();
  if (::access((args.folder / "").c_str(), W_OK | X_OK) != 0) {
    const std::string reason = detail::describe_errno(errno);
    throw_usage(fmt::format("{} cannot write in '{}': {}", given.flag, given.value, reason),
                "name a folder that exists and is writable");
  }
}

void add_size_flags(flag_table& flags, arguments& args) {
  flags.add(&test_info::has_sizes, {0, "msglog", "[MIN:]MAX", "The sizes, as exponents of 2 (0:22)",
                                    [&](const flag_value& given) { read_exponents(given, args); }});
  flags.add(&test_info::has_sizes,
            {0, "msglen", "FILE", "The sizes, one to a line", [&](const flag_value& given) {
               args.listed_sizes.clear();
               for (const std::string& line : lines_of_file(given))
                 args.listed_sizes.push_back(message_size({given.flag, line}));
             }});
  flags.add(&test_info::has_sizes,
            {0, "zero_size", "on|off", "Start with 0 bytes (on)",
             [&](const flag_value& given) { args.zero_size = is_on(given); }});
  flags.add(&test_info::has_sizes,
            {0, "mem", "GB", "Leave out sizes that need more for each rank (1)",
             [&](const flag_value& given) {
               args.memory_bytes = static_cast<std::uint64_t>(amount(given, 1024 * mebibyte));
             }});
  flags.add(
      [](const test_info& each) {
        return each.has_sizes() && each.pattern != pattern::window_setup;
      },
      {0, "off_cache", "MB[,LINE]", "Rotate buffers through twice a cache of this size",
       [&](const flag_value& given) { read_cache(given, args); }});
  flags.add([](const test_info& each) { return each.has_sizes() && !each.is_reduction(); },
            {0, "data_type", "TYPE", "byte, char, int, float or double (byte)",
             [&](const flag_value& given) {
               args.types = {
                   static_cast<element>(given.one_of({"byte", "char", "int", "float", "double"}))};
             }});
  flags.add(&test_info::is_reduction,
            {0, "red_data_type", "TYPE", "The same for sums, but for byte (float)",
             [&](const flag_value& given) {
               args.reduction_type =
                   static_cast<element>(1 + given.one_of({"char", "int", "float", "double"}));
             }});
}

void add_method_flags(flag_table& flags, arguments& args) {
  flags.add(any_test,
            {0, "iter", "N[,MIB[,N]]",
             "Most repetitions, most volume, and most if not aggregate (1000,40,100)",
             [&](const flag_value& given) { read_repetitions(given, args.repetitions); }});
  flags.add(any_test, {0, "iter_policy", "dynamic|off", "Off: no volume or time cuts the count",
                       [&](const flag_value& given) { read_policy(given, args.repetitions); }});
  flags.add(any_test, {0, "time", "SECONDS", "Cut the repetitions to fit each size in this (10)",
                       [&](const flag_value& given) {
                         args.repetitions.seconds_per_size = amount(given, 1);
                       }});
  flags.add([](const test_info& each) { return each.suite != suite::imb_io; },
            {0, "warm_up", "on|off", "Untimed repetitions first (on)",
             [&](const flag_value& given) { args.warm_up = is_on(given); }});
  flags.add(&test_info::has_root,
            {0, "root_shift", "on|off", "Move the root each time (off)",
             [&](const flag_value& given) { args.rotate_root = is_on(given); }});
  flags.add([](const test_info& each) { return each.pattern == pattern::collective; },
            {0, "sync", "on|off", "A barrier between collectives (on)",
             [&](const flag_value& given) { args.barrier_between = is_on(given); }});
  flags.add(&test_info::has_window,
            {0, "window_size", "N", "Messages in flight (256)",
             [&](const flag_value& given) { args.window = number_between(given, 1, 65536); }});
  flags.add([](const test_info& each) { return each.suite == suite::imb_io; },
            {0, "folder", "FOLDER", "Where to make a folder for the files (the current one)",
             [&](const flag_value& given) { read_folder(given, args); }});
}

void add_rank_flags(flag_table& flags, arguments& args) {
  flags.add(
      [](const test_info& each) { return each.peers != peers::two && each.peers != peers::alone; },
      {0, "npmin", "N", "The first number of ranks, which then doubles (2; IO 1)",
       [&](const flag_value& given) { args.min_ranks = number_between(given, 1); }});
  flags.add(any_test, {0, "multi", "0|1", "Run groups at once, and show the worst (0) or each (1)",
                       [&](const flag_value& given) {
                         args.groups =
                             given.one_of({"0", "1"}) == 0 ? groups::show_worst : groups::show_each;
                       }});
  flags.add(any_test,
            {0, "map", "PxQ", "Take ranks along the rows of a grid that they fill by columns",
             [&](const flag_value& given) {
               const std::vector<flag_value> sides = parts_of(given, 'x', 2, 2);
               args.map = {number_between(sides[0], 1), number_between(sides[1], 1)};
             }});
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
      throw_unsupported(fmt::format("verbench lacks {}, and all non-blocking IO", name.value));
    tests.push_back(&test_named(family, name.value));
  }
}

std::string imb_help(suite family, const flag_table& flags) {
  std::vector<const test_info*> tests;
  for (const test_info& each : catalogue()) {
    if (each.suite == family) tests.push_back(&each);
  }
  std::string text =
      fmt::format("Usage: mpirun -np N verbench-mpi {} [TEST...] [FLAGS]\n\n", name_of(family));
  for (const flag& entry : flags.flags_for(tests)) {
    const std::string usage =
        entry.letter != 0 ? spelling(entry) : fmt::format("-{} {}", entry.name, entry.argument);
    text += fmt::format("  {:<26}{}\n", usage, entry.help);
  }
  return text + "\nverbench-mpi --list names the tests.\n";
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
  flag_table flags(args);
  flags.add(any_test,
            {0, "include", many_names, "Run these tests too",
             [&](const flag_value& given) { add_tests_named(family, given.value, included); }});
  flags.add(any_test, {0, "exclude", many_names, "Leave these out", [&](const flag_value& given) {
                         add_tests_named(family, given.value, excluded);
                       }});
  add_size_flags(flags, args);
  add_method_flags(flags, args);
  add_rank_flags(flags, args);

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
