#include "results/comparison/match_tests.hpp"

#include <array>
#include <set>
#include <string>

#include <fmt/format.h>

namespace verbench::tools::results {
namespace {

using key_function = std::string (*)(const saved_test&);

constexpr std::array<key_function, 4> key_functions{
    [](const saved_test& test) { return test.name; },
    [](const saved_test& test) {
      if (test.local.empty()) return std::string();
      return fmt::format("{} {} {}", test.variant, value_of(test.local, "host"),
                         value_of(test.local, "device"));
    },
    [](const saved_test& test) { return test.variant; },
    [](const saved_test& test) {
      return test.program.empty() ? std::string() : test.program + ' ' + test.connection;
    },
};

/// The only key that a table without a title has.
std::string kind_of_figures(const saved_test& test) {
  if (test.measurements.empty()) return {};
  return test.measurements.back()[figure::gbps] ? "bandwidth" : "latency";
}

std::map<std::string, const saved_test*> by_unique_key(std::span<const saved_test> tests,
                                                       key_function key_of) {
  std::map<std::string, const saved_test*> found;
  std::set<std::string> ambiguous{""};
  for (const saved_test& test : tests) {
    const auto [place, is_first] = found.try_emplace(key_of(test), &test);
    if (!is_first) ambiguous.insert(place->first);
  }
  for (const std::string& key : ambiguous) found.erase(key);
  return found;
}

}  // namespace

test_matches match_tests(std::span<const saved_test> older, std::span<const saved_test> newer) {
  test_matches found;
  std::set<const saved_test*> taken;
  const auto match_by = [&](key_function key_of, bool only_untitled) {
    const auto candidates = by_unique_key(older, key_of);
    for (const auto& [key, test] : by_unique_key(newer, key_of)) {
      const auto candidate = candidates.find(key);
      if (candidate == candidates.end() || found.contains(test)) continue;
      if (only_untitled && !test->program.empty() && !candidate->second->program.empty()) continue;
      if (taken.insert(candidate->second).second) found[test] = candidate->second;
    }
  };
  for (const key_function key_of : key_functions) match_by(key_of, false);
  match_by(kind_of_figures, true);
  return found;
}

}  // namespace verbench::tools::results
