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

flag_table::flag_table(arguments& args) {
  add(any_test, {'c', "validation", "", "Run each size again, untimed, and check every byte",
                 [&](const flag_value&) { args.validate = true; }});
  add(any_test, {0, "json", "FILE", "Write the whole result there; - is stdout",
                 [&](const flag_value& given) { args.json = given.text(); }});
  add(any_test, {0, "timeout", "SECONDS", "Fail if no iteration ends in this time (60; 0 is never)",
                 [&](const flag_value& given) {
                   args.timeout = std::chrono::seconds(number_between(given, 0));
                 }});
  add(any_test, {'h', "help", "", "Show this", [](const flag_value&) {}});
}

void flag_table::add(scope applies_to, flag entry) {
  entry.apply = [this, index = flags_.size(),
                 apply = std::move(entry.apply)](const flag_value& given) {
    given_as_[index] = given.flag;
    apply(given);
  };
  flags_.push_back(std::move(entry));
  scopes_.push_back(std::move(applies_to));
  given_as_.emplace_back();
}

std::vector<flag> flag_table::flags_for(std::span<const test_info* const> tests) const {
  std::vector<flag> found;
  for (std::size_t i = 0; i < flags_.size(); ++i) {
    if (std::ranges::any_of(tests, [&](const test_info* each) { return scopes_[i](*each); }))
      found.push_back(flags_[i]);
  }
  return found;
}

bool flag_table::was_given(std::string_view name) const {
  const auto index = std::ranges::find(flags_, name, &flag::name) - flags_.begin();
  return !given_as_.at(static_cast<std::size_t>(index)).empty();
}

void flag_table::check_against(std::span<const test_info* const> tests) const {
  const std::vector<flag> suitable = flags_for(tests);
  for (std::size_t i = 0; i < flags_.size(); ++i) {
    if (given_as_[i].empty() || std::ranges::count(suitable, flags_[i].name, &flag::name) != 0)
      continue;
    throw_usage(fmt::format("{} does not apply to {}", given_as_[i],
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
