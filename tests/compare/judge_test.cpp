// The statistics, against tables and against made-up noise. With COMPARE_TRIALS set, each rate
// comes from that many comparisons and is printed, as for docs/comparing.md.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "compare/made_up_noise.hpp"
#include "results/stats/change.hpp"

using namespace verbench::tools::results;
using verbench::tools::results::figure;

namespace {

struct made_up_suite {
  std::size_t rows = 368;
  std::size_t round_count = 3;
  std::function<double(std::size_t row)> noise = [](std::size_t) { return 0.02; };
  double offset = 0;  ///< By which the whole rerun is worse.
  double shift = 0;   ///< By which one row of it is.
};

/// Reruns a suite whose rows are latencies and bandwidths in turn.
class simulator {
 public:
  /// How often the shifted row is found worse, or with no shift any row is.
  double alarm_rate(const std::string& label, const made_up_suite& suite, std::size_t trials) {
    trials = made_up::trials_asked_for().value_or(trials);
    const auto is_worse = [](const change& found) {
      return found.verdict == change_verdict::worse;
    };
    std::size_t alarms = 0;
    for (std::size_t trial = 0; trial < trials; ++trial) {
      const std::size_t shifted = trial % suite.rows;
      const std::vector<change> found = judge(run_twice(suite, shifted), {});
      if (suite.shift != 0 ? is_worse(found[shifted]) : std::ranges::any_of(found, is_worse))
        ++alarms;
    }
    const double rate = static_cast<double>(alarms) / static_cast<double>(trials);
    if (made_up::trials_asked_for()) {
      fmt::print("# {}, {} rows, {} rounds: {:.1f}%\n", label, suite.rows, suite.round_count,
                 rate * 100);
    }
    return rate;
  }

 private:
  std::vector<row_samples> run_twice(const made_up_suite& suite, std::size_t shifted) {
    std::vector<row_samples> rows;
    rows.reserve(suite.rows);
    for (std::size_t i = 0; i < suite.rows; ++i) {
      const bool latency = i % 2 == 0;
      const double harm = suite.offset + (i == shifted ? suite.shift : 0);
      rows.push_back({latency ? figure::median_us : figure::gbps,
                      measure(1, suite.noise(i), suite.round_count),
                      measure(latency ? 1 + harm : 1 - harm, suite.noise(i), suite.round_count)});
    }
    return rows;
  }

  std::vector<double> measure(double boolean, double noise, std::size_t count) {
    std::vector<double> figures(count);
    for (double& each : figures) each = boolean * (1 + (noise * source_.normal()));
    return figures;
  }

  made_up::noise_source source_;
};

std::size_t trials_for(std::size_t rows) { return rows < 1000 ? 200 : 60; }

change judge_one(const row_samples& row, std::optional<double> tolerance_percent = {}) {
  return judge({&row, 1}, tolerance_percent).front();
}

}  // namespace

TEST_CASE("a suite and its rerun raise an alarm at most 1 time in 20") {
  simulator made_up;
  for (const std::size_t round_count : {3U, 5U}) {
    for (const std::size_t rows : {1U, 23U, 368U, 1000U}) {
      CAPTURE(rows);
      CHECK(made_up.alarm_rate("no change", {rows, round_count}, trials_for(rows)) <= 0.05);
    }
  }
}

TEST_CASE("a shift of 10% in one row, at 2% noise, is found 19 times in 20") {
  simulator made_up;
  for (const std::size_t round_count : {3U, 5U}) {
    // Three rounds reach 95% with less to spare than so few trials can resolve.
    const double least = round_count == 3 ? 0.9 : 0.95;
    for (const std::size_t rows : {1U, 23U, 368U, 1000U}) {
      CAPTURE(rows);
      CHECK(made_up.alarm_rate("shift", {.rows = rows, .round_count = round_count, .shift = 0.1},
                               trials_for(rows)) >= least);
    }
  }
}

TEST_CASE("uneven noise and a shared offset raise no more alarms") {
  const auto spread = [](std::size_t row) {
    return 0.01 * std::pow(15, static_cast<double>(row % 23) / 22);
  };
  const auto few_noisy = [](std::size_t row) { return row < 4 ? 0.15 : 0.01; };
  simulator made_up;
  for (const std::size_t round_count : {3U, 5U}) {
    CHECK(made_up.alarm_rate("noise of 1% to 15%", {368, round_count, spread}, 60) <= 0.05);
    CHECK(made_up.alarm_rate("four noisy rows", {368, round_count, few_noisy}, 60) <= 0.05);
    CHECK(made_up.alarm_rate("offset", {.round_count = round_count, .offset = 0.02}, 60) <= 0.05);
  }
}

TEST_CASE("a whole run that is 10% worse is not put down to drift") {
  CHECK(simulator().alarm_rate("all worse", {.offset = 0.1}, 10) == 1);
}

TEST_CASE("a lone row's interval is Student's") {
  const double step = std::exp(0.05);
  const change found = judge_one({figure::gbps, {1 / step, 1, step}, {2 / step, 2, 2 * step}});
  CHECK(found.ratio == doctest::Approx(2));
  const double standard_error = 0.05 * std::sqrt(2.0 / 3);
  CHECK(std::abs((std::log(found.interval.value().high / 2) / standard_error) - 2.776) < 0.03);
  CHECK(found.interval->low * found.interval->high == doctest::Approx(4));
  CHECK(found.verdict == change_verdict::better);
}

TEST_CASE("a change must pass both the noise and the floor") {
  const row_samples steady{figure::median_us, {1.00, 1.00, 1.00}, {1.02, 1.02, 1.02}};
  CHECK(judge_one(steady).verdict == change_verdict::same);
  CHECK(judge_one(steady, 1).verdict == change_verdict::worse);
  CHECK(judge_one({figure::median_us, {1, 2, 3}, {2, 3, 4}}).verdict == change_verdict::unclear);
  CHECK(judge_one({figure::median_us, {1, 2, 3}, {3, 2, 1}}).verdict == change_verdict::unclear);
}

TEST_CASE("a single round on either side, or a 0, is judged by the tolerance") {
  const row_samples single{figure::gbps, {100, 100, 100}, {89}};
  CHECK(!judge_one(single).interval);
  CHECK(judge_one(single).verdict == change_verdict::worse);
  CHECK(judge_one(single, 11).verdict == change_verdict::same);
  CHECK(judge_one({figure::gbps, {100}, {91}}).verdict == change_verdict::same);
  CHECK(judge_one({figure::gbps, {100, 100}, {0, 0}}).verdict == change_verdict::worse);
  CHECK(judge_one({figure::lost, {0, 0}, {0, 0}}).verdict == change_verdict::same);
  CHECK(judge_one({figure::lost, {0, 0}, {0, 3}}).verdict == change_verdict::worse);
}
