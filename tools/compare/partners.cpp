#include "compare/partners.hpp"

#include <array>
#include <set>
#include <string>

namespace verbench::tools::comparing {
namespace {

using results::saved_test;
using identity = std::string (*)(const saved_test&);

constexpr std::array<identity, 3> identities{
    [](const saved_test& test) { return test.name; },
    [](const saved_test& test) { return test.variant; },
    [](const saved_test& test) {
      return test.program.empty() ? std::string() : test.program + ' ' + test.connection;
    },
};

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
  for (const identity identify : identities) {
    const auto candidates = singled_out(older, identify);
    for (const auto& [key, test] : singled_out(newer, identify)) {
      const auto candidate = candidates.find(key);
      if (candidate == candidates.end() || found.contains(test)) continue;
      if (taken.insert(candidate->second).second) found[test] = candidate->second;
    }
  }
  return found;
}

}  // namespace verbench::tools::comparing
