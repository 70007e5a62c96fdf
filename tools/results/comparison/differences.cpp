#include <array>
#include <cstddef>
#include <map>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/comparison/summary.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_tests_named = 3;

std::vector<std::string> differences_between(const facts& older, const facts& newer,
                                             const comparison& found) {
  // A saved log has far fewer keys than JSON, so a key that only one of them has is not reported.
  const bool same_format = (found.older->kind == origin::log) == (found.newer->kind == origin::log);
  return fact_differences(older, newer, same_format);
}

}  // namespace

std::vector<std::string> fact_differences(const facts& older, const facts& newer,
                                          bool absence_counts) {
  constexpr std::string_view absent = "(none)";
  std::map<std::string_view, std::array<std::string_view, 2>> by_key;
  for (const auto& [key, value] : older) by_key[key] = {value, absent};
  for (const auto& [key, value] : newer)
    by_key.try_emplace(key, std::array{absent, absent}).first->second.back() = value;
  // The table shows the sizes.
  by_key.erase("sizes_bytes");

  std::vector<std::string> lines;
  for (const auto& [key, values] : by_key) {
    const auto [before, after] = values;
    if (before != after && (absence_counts || (before != absent && after != absent)))
      lines.push_back(fmt::format("{}: {} -> {}", key, before, after));
  }
  return lines;
}

std::vector<std::string> environment_differences(const comparison& found) {
  std::vector<std::string> lines;
  for (const std::string& line : differences_between(found.older->local, found.newer->local, found))
    lines.push_back("local " + line);
  for (const std::string& line : differences_between(found.older->peer, found.newer->peer, found))
    lines.push_back("peer " + line);
  return lines;
}

std::vector<std::string> option_differences(const comparison& found) {
  std::map<std::string, std::vector<std::string_view>> tests_by_difference;
  for (const compared_test& test : found.tests) {
    // A run that never connected has no options.
    if (test.older->options.empty() || test.newer->options.empty()) continue;
    std::vector<std::string> lines =
        differences_between(test.older->options, test.newer->options, found);
    if (test.older->variant != test.newer->variant)
      lines.push_back(fmt::format("variant: {} -> {}", test.older->variant, test.newer->variant));
    for (const std::string& line : lines) tests_by_difference[line].push_back(test.newer->name);
  }

  std::vector<std::string> lines;
  lines.reserve(tests_by_difference.size());
  for (const auto& [difference, names] : tests_by_difference) {
    lines.push_back(names.size() > max_tests_named
                        ? fmt::format("{}  [ {} tests ]", difference, names.size())
                        : fmt::format("{}  [ {} ]", difference, fmt::join(names, ", ")));
  }
  return lines;
}

}  // namespace verbench::tools::results
