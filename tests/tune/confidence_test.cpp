// Confidence intervals, against tables and against made-up noise.

#include "results/stats/confidence.hpp"

#include <cmath>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

using verbench::tools::confidence_interval;
using verbench::tools::interval_of_mean;
using verbench::tools::interval_of_ratio;
using figures = std::vector<double>;

TEST_CASE("the interval of a mean is Student's") {
  for (const auto& pair : {std::pair{2U, 12.706}, std::pair{4U, 3.182}, std::pair{8U, 2.365},
                           std::pair{10U, 2.262}, std::pair{20U, 2.093}, std::pair{122U, 1.980}}) {
    const unsigned count = pair.first;
    figures samples(count, 9);
    samples.resize(count / 2);
    samples.resize(count, 11);
    const confidence_interval found = interval_of_mean(samples);
    const double standard_error = 1 / std::sqrt(count - 1);
    CHECK(found.estimate == doctest::Approx(10));
    CHECK(std::abs(((found.high - 10) / standard_error) - pair.second) < 0.002);
    CHECK(10 - found.low == doctest::Approx(found.high - 10));
  }
}

TEST_CASE("the interval of a ratio holds the truth 95 times in 100, whatever a pair shares") {
  std::mt19937 random(1);
  std::lognormal_distribution<double> noise(0, 0.05);
  std::lognormal_distribution<double> spell(0, 1);
  for (const int rounds : {3, 20}) {
    int held = 0;
    double width = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      figures before;
      figures after;
      for (int round = 0; round < rounds; ++round) {
        const double shared = spell(random);
        before.push_back(shared * noise(random));
        after.push_back(shared * noise(random) * 1.5);
      }
      const confidence_interval found = interval_of_ratio(before, after);
      held += found.low < 1.5 && found.high > 1.5 ? 1 : 0;
      width += std::log(found.high / found.low) / 2000;
    }
    CHECK(held > 1860);
    CHECK(held < 1940);
    CHECK(width < (rounds == 3 ? 0.35 : 0.07));
  }
}

TEST_CASE("figures that give no interval are refused") {
  CHECK_THROWS_AS(interval_of_mean(figures{1}), std::invalid_argument);
  CHECK_THROWS_AS(interval_of_ratio(figures{1, 2}, figures{1, 2, 3}), std::invalid_argument);
  CHECK_THROWS_AS(interval_of_ratio(figures{1, 0}, figures{1, 2}), std::invalid_argument);
}
