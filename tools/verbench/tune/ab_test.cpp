#include "tune/ab_test.hpp"

#include <cmath>
#include <vector>

namespace verbench::tools::tune {
namespace {

constexpr std::size_t least_rounds = 3;
constexpr std::size_t most_rounds = 20;

double geometric_mean(const std::vector<double>& figures) {
  double logarithms = 0;
  for (const double figure : figures) logarithms += std::log(figure);
  return std::exp(logarithms / static_cast<double>(figures.size()));
}

}  // namespace

comparison ab_test(const setting& defaults, const setting& candidate,
                   const measure_function& measure) {
  std::vector<double> before;
  std::vector<double> after;
  try {
    while (before.size() < most_rounds) {
      const bool defaults_first = before.size() % 2 == 0;
      const double first = measure(defaults_first ? defaults : candidate, 1);
      const double second = measure(defaults_first ? candidate : defaults, 1);
      before.push_back(defaults_first ? first : second);
      after.push_back(defaults_first ? second : first);
    }
  } catch (const out_of_time&) {
    if (before.size() < least_rounds) throw;
  }
  return {before.size(), geometric_mean(before), geometric_mean(after),
          interval_of_ratio(before, after)};
}

}  // namespace verbench::tools::tune
