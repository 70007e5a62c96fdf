#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/measure/histogram.hpp>
#include <verbench/measure/sampler.hpp>
#include <verbench/measure/statistics.hpp>

using doctest::Approx;
using verbench::detail::histogram;

namespace {

histogram of(const std::vector<std::uint64_t>& samples) {
  histogram filled;
  for (const std::uint64_t sample : samples) filled.record(sample);
  return filled;
}

histogram one_to(std::uint64_t last) {
  histogram filled;
  for (std::uint64_t sample = 1; sample <= last; ++sample) filled.record(sample);
  return filled;
}

}  // namespace

TEST_CASE("mean and deviation of a textbook sample") {
  const histogram samples = of({2, 4, 4, 4, 5, 5, 7, 9});
  CHECK(samples.count() == 8);
  CHECK(samples.mean() == 5);
  CHECK(samples.standard_deviation() == 2);
  CHECK(samples.min() == 2);
  CHECK(samples.max() == 9);
}

TEST_CASE("percentiles are by nearest rank over all samples") {
  CHECK(one_to(1000).percentile(500) == 500);
  CHECK(one_to(1000).percentile(990) == 990);
  CHECK(one_to(1000).percentile(999) == 999);
  CHECK(one_to(999).percentile(990) == 990);
  CHECK(one_to(999).percentile(999) == 999);
  CHECK(one_to(101).percentile(990) == 100);
  CHECK(one_to(5).percentile(500) == 3);
  CHECK(one_to(1).percentile(500) == 1);
}

TEST_CASE("the worst sample is the maximum, and counts in the mean") {
  std::vector<std::uint64_t> samples(999, 100);
  samples.push_back(1'000'000'100);
  CHECK(of(samples).max() == 1'000'000'100);
  CHECK(of(samples).mean() == 1'000'100);
  CHECK(of(samples).percentile(999) == 100);
  CHECK(of(samples).standard_deviation() == Approx(1e6 * std::sqrt(999.0)).epsilon(1e-12));
}

TEST_CASE("small jitter on a large value is not lost") {
  constexpr std::uint64_t large = std::uint64_t{1} << 50;
  CHECK(of({large, large + 1}).standard_deviation() == 0.5);
  CHECK(of({large, large, large}).standard_deviation() == 0);
}

TEST_CASE("every percentile is within 0.1% of the exact one, at any magnitude") {
  std::mt19937_64 random(1);
  for (const unsigned bits : {8U, 11U, 20U, 33U, 56U}) {
    std::vector<std::uint64_t> samples(2000);
    for (std::uint64_t& sample : samples) sample = 1 + (random() >> (64 - bits + (random() % 6)));
    const histogram filled = of(samples);
    std::ranges::sort(samples);
    double worst = 0;
    for (unsigned per_mille = 1; per_mille <= 1000; ++per_mille) {
      const auto exact = static_cast<double>(samples[(2 * per_mille) - 1]);
      worst = std::max(worst, std::abs(filled.percentile(per_mille) - exact) / exact);
    }
    CHECK(worst <= 0.001);
  }
}

TEST_CASE("the edges of the widest buckets are within 0.1% too") {
  for (unsigned bit = 9; bit < 63; ++bit) {
    for (const std::uint64_t sample : {(std::uint64_t{1} << bit) - 1, std::uint64_t{1} << bit}) {
      const double found = of({0, sample, ~std::uint64_t{0}}).percentile(500);
      CHECK(std::abs(found - static_cast<double>(sample)) <= static_cast<double>(sample) / 1000);
    }
  }
}

TEST_CASE("figures are in microseconds, halved where asked, and their buckets hold every sample") {
  const verbench::detail::timebase ten_ns(10);
  const auto whole = summarise(of({100, 200, 300, 600}), ten_ns, false);
  CHECK(whole.samples == 4);
  CHECK(whole.min_us == Approx(1));
  CHECK(whole.median_us == Approx(2));
  CHECK(whole.mean_us == Approx(3));
  CHECK(whole.stdev_us == Approx(std::sqrt(3.5)));
  CHECK(whole.max_us == Approx(6));
  REQUIRE(whole.histogram.size() == 4);
  CHECK(whole.histogram[2].us == Approx(3));
  CHECK(whole.histogram[2].count == 1);

  const auto halved = summarise(of({100, 200, 300, 600}), ten_ns, true);
  CHECK(halved.max_us == Approx(3));
  CHECK(halved.stdev_us == Approx(std::sqrt(3.5) / 2));
  CHECK(halved.round_trips_per_s == Approx(1e6 / 3));
}

TEST_CASE("the calibrated clock agrees with the system's") {
  using namespace verbench::detail;
  const timebase clock = timebase::calibrate();
  // Each reading lies between two of the system's, however long this thread is held up.
  const std::uint64_t outer_start = steady_ns();
  const ticks start = now();
  const std::uint64_t inner_start = steady_ns();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::uint64_t inner = steady_ns() - inner_start;
  const auto measured = static_cast<double>(clock.to_ns(now() - start));
  const std::uint64_t outer = steady_ns() - outer_start;
  CHECK(measured >= static_cast<double>(inner) * 0.999);
  CHECK(measured <= static_cast<double>(outer) * 1.001);
}

TEST_CASE("samples give the same statistics through samplers and merged histograms") {
  histogram direct;
  std::array<histogram, 3> parts;
  using verbench::detail::sampler;
  std::array fronts{sampler(parts[0]), sampler(parts[1])};
  for (std::uint64_t i = 0; i < 5000; ++i) {
    const std::uint64_t sample = (i % 100) * (i % 7) * 128;  // Repeats, on both sides of 32768.
    direct.record(sample);
    fronts.at(i % 2).record(sample);
  }
  for (sampler& front : fronts) front.flush();
  histogram merged;
  for (const histogram& part : parts) merged.add(part);
  CHECK(merged.count() == 5000);
  CHECK(merged.sum() == direct.sum());
  CHECK(merged.min() == direct.min());
  CHECK(merged.max() == direct.max());
  CHECK(merged.standard_deviation() == direct.standard_deviation());
  for (const unsigned per_mille : {500U, 900U, 990U})
    CHECK(merged.percentile(per_mille) == direct.percentile(per_mille));
}
