#include "mpi/benchmarks/flags.hpp"

#include <strings.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/nearest.hpp"
#include "common/whole_file.hpp"
#include "mpi/command.hpp"

namespace verbench::tools::mpi::benchmarks {

flag_table::flag_table(arguments& args, std::vector<test_flag> rows) : rows_(std::move(rows)) {
  const std::vector<test_flag> common{
      {any_test, 'c', "validation", "", "Run each size a second time, untimed, and check the data",
       set_true(&arguments::validate)},
      {any_test, 0, "json", "FILE", "Write the results to FILE as JSON; - means stdout",
       [](const flag_value& given, arguments& to) { to.json = given.text(); }},
      {any_test, 0, "timeout", "SECONDS",
       "Fail if no iteration finishes for this long (default 60; 0 disables the timeout)",
       [](const flag_value& given, arguments& to) {
         to.timeout = std::chrono::seconds(number_between(given, 0));
       }},
      {any_test, 'h', "help", "", "Show this help", [](const flag_value&, arguments&) {}}};
  rows_.insert(rows_.end(), common.begin(), common.end());
  for (const test_flag& row : rows_) {
    const auto apply = [this, &row, &args](const flag_value& given) {
      given_[row.name] = given.flag;
      row.set(given, args);
    };
    flags_.push_back({row.letter, row.name, row.argument, row.help, apply});
  }
}

std::vector<flag> flag_table::flags_for(std::span<const test_info* const> tests) const {
  std::vector<flag> found;
  for (std::size_t i = 0; i < flags_.size(); ++i) {
    if (std::ranges::any_of(tests,
                            [&](const test_info* each) { return rows_[i].applies_to(*each); }))
      found.push_back(flags_[i]);
  }
  return found;
}

void flag_table::check_against(std::span<const test_info* const> tests) const {
  const std::vector<flag> applicable = flags_for(tests);
  for (const auto& [name, typed] : given_) {
    if (std::ranges::count(applicable, name, &flag::name) != 0) continue;
    throw_usage(fmt::format("{} does not apply to {}", typed,
                            tests.size() == 1 ? tests[0]->full_name() : "any of these tests"),
                "leave it out");
  }
}

int number_between(const flag_value& given, int min, int max) {
  const std::uint64_t number = given.number();
  if (std::cmp_less(number, min) || std::cmp_greater(number, max)) {
    throw_usage(fmt::format("{} {} is out of range", given.flag, number),
                fmt::format("use {} to {}", min, max));
  }
  return static_cast<int>(number);
}

std::uint64_t message_size(const flag_value& given) {
  if (given.bytes() > max_count) {
    throw_usage(fmt::format("{} {} is more than MPI can count", given.flag, given.value),
                fmt::format("use at most {} bytes", max_count));
  }
  return given.bytes();
}

std::vector<std::string> lines_of_file(const flag_value& given) {
  constexpr std::size_t max = 16 * mebibyte;
  constexpr std::string_view blank = " \t\r";
  const std::string label = fmt::format("{} '{}'", given.flag, given.value);
  const std::string whole = read_start_of(given.text(), label, max + 1);
  if (whole.size() > max) throw_usage(label + " is larger than 16 MiB");
  std::istringstream text(whole);
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    line.erase(line.find_last_not_of(blank) + 1).erase(0, line.find_first_not_of(blank));
    if (!line.empty() && !line.starts_with('#')) lines.push_back(line);
  }
  if (lines.empty()) throw_usage(label + " lists nothing");
  return lines;
}

const test_info& test_named(suite family, std::string_view name) {
  std::vector<std::string> known;
  for (const test_info& each : catalogue()) {
    if (each.suite != family) continue;
    if (::strcasecmp(each.name.c_str(), std::string(name).c_str()) == 0) return each;
    known.push_back(each.name);
  }
  throw_usage(fmt::format("{} has no test '{}'", name_of(family), name),
              fmt::format("the nearest is {}, and --list shows all", nearest(name, known)));
}

arguments parse_arguments(std::span<char*> argv) {
  const std::string word = argv.front();
  if (word.starts_with("osu_")) return parse_osu_arguments(argv);
  std::vector<std::string> known{"fabric", "why"};
  for (const test_info& each : catalogue()) {
    if (!each.is_osu() && ::strcasecmp(word.c_str(), std::string(name_of(each.suite)).c_str()) == 0)
      return parse_imb_arguments(each.suite, argv);
    known.push_back(each.full_name());
    if (!each.is_osu()) known.emplace_back(name_of(each.suite));
  }
  // If only the prefix is missing, as in "PingPong" or "latency", suggest the full name.
  const auto bare = std::ranges::find_if(catalogue(), [&](const test_info& each) {
    return each.name == word || each.name == "osu_" + word;
  });
  throw_usage(fmt::format("unknown command '{}'", word),
              fmt::format("the nearest is {}, and --help lists them",
                          bare != catalogue().end() ? bare->full_name() : nearest(word, known)));
}

}  // namespace verbench::tools::mpi::benchmarks

std::vector<std::string> verbench::tools::mpi::mpi_test_names() {
  std::vector<std::string> names;
  for (const auto& each : benchmarks::catalogue()) names.push_back(each.full_name());
  return names;
}
