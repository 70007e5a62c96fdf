#include "results/comparison/match_tests.hpp"

#include <array>
#include <set>
#include <string>

#include <fmt/format.h>

namespace verbench::tools::comparing {
namespace {

using results::saved_test;
using identity = std::string (*)(const saved_test&);

constexpr std::array<identity, 4> identities{
    [](const saved_test& test) { return test.name; },
    [](const saved_test& test) {
      if (test.local.empty()) return std::string();
      return fmt::format("{} {} {}", test.variant, results::value_of(test.local, "host"),
                         results::value_of(test.local, "device"));
    },
    [](const saved_test& test) { return test.variant; },
    [](const saved_test& test) {
      return test.program.empty() ? std::string() : test.program + ' ' + test.connection;
    },
};

/// All that is known of a table without a title.
std::string kind_of_figures(const saved_test& test) {
  if (test.measurements.empty()) return {};
  return test.measurements.back()[results::figure::gbps] ? "bandwidth" : "latency";
}

std::map<std::string, const saved_test*> singled_out(std::span<const saved_test> tests,
                                                     identity identify) {
  std::map<std::string, const saved_test*> found;
  std::set<std::string> ambiguous{""};
  for (const saved_test& test : tests) {
    const auto [place, is_first] = found.try_emplace(identify(test), &test);
    if (!is_first) ambiguous.insert(place->first);
  }
  for (const std::string& key : ambiguous) found.erase(key);
  return found;
}

}  // namespace

partners find_partners(std::span<const saved_test> older, std::span<const saved_test> newer) {
  partners found;
  std::set<const saved_test*> taken;
  const auto match_by = [&](identity identify, bool only_untitled) {
    const auto candidates = singled_out(older, identify);
    for (const auto& [key, test] : singled_out(newer, identify)) {
      const auto candidate = candidates.find(key);
      if (candidate == candidates.end() || found.contains(test)) continue;
      if (only_untitled && !test->program.empty() && !candidate->second->program.empty()) continue;
      if (taken.insert(candidate->second).second) found[test] = candidate->second;
    }
  };
  for (const identity identify : identities) match_by(identify, false);
  match_by(kind_of_figures, true);
  return found;
}

}  // namespace verbench::tools::comparing
