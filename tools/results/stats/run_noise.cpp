#include "results/stats/run_noise.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "results/stats/change.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::results {
namespace {

/// The squared differences between successive values. A step or a drift hardly moves their mean.
std::vector<double> squared_jumps(std::span<const double> values) {
  std::vector<double> jumps;
  for (std::size_t i = 1; i < values.size(); ++i)
    jumps.push_back((values[i] - values[i - 1]) * (values[i] - values[i - 1]));
  return jumps;
}

/// The smallest squared jump that may be a change and not noise. Noise can have two levels, as when
/// the scheduler picks a near core or a far one, but then some rows jump that far in every run.
double min_unusual_square(std::span<const log_series> rows) {
  constexpr double min_times_the_usual = 2;
  std::map<std::size_t, std::vector<double>> by_run;
  for (const log_series& row : rows) {
    const std::vector<double> jumps = squared_jumps(row.values);
    for (std::size_t i = 0; i < jumps.size(); ++i) by_run[row.runs[i + 1]].push_back(jumps[i]);
  }
  std::vector<double> means;
  means.reserve(by_run.size());
  for (const auto& [run, jumps] : by_run)
    means.push_back(std::accumulate(jumps.begin(), jumps.end(), 0.0) /
                    static_cast<double>(jumps.size()));
  const double usual = std::sqrt(*median_of(std::move(means), middle_of_two::lower));
  return std::pow(std::max(min_times_the_usual * usual, std::log1p(connection_noise_percent / 100)),
                  2);
}

/// Leaves out a few jumps that are far larger than all others, so that one change does not hide the
/// next. If a row has many such jumps, they are its noise.
pooled_stddev stddev_from_jumps(std::vector<double> squares, double min_square) {
  constexpr double min_times_the_rest = 8;
  constexpr std::size_t min_kept = 3;
  const std::size_t count = squares.size();
  const std::size_t most = count > min_kept ? std::min(2 + (count / 16), count - min_kept) : 0;
  const auto others = squares.begin() + static_cast<std::ptrdiff_t>(most);
  std::ranges::partial_sort(squares, others, std::greater{});

  // Add the largest jumps back, from the smallest of them up, until one stands out.
  double sum = std::accumulate(others, squares.end(), 0.0);
  auto kept = static_cast<double>(count - most);
  for (std::size_t i = most; i-- > 0; ++kept) {
    if (squares[i] > std::max(min_square, std::pow(min_times_the_rest, 2) * sum / kept)) break;
    sum += squares[i];
  }
  // Successive jumps share a value, so they are worth about two thirds of their number.
  const double degrees_of_freedom = std::round(2 * kept * kept / ((3 * kept) - 1));
  return {std::sqrt(sum / kept / 2), static_cast<std::size_t>(degrees_of_freedom)};
}

std::vector<double> all_but(std::vector<double> values, std::size_t index) {
  values.erase(values.begin() + static_cast<std::ptrdiff_t>(index));
  return values;
}

/// One estimate from each of several rows, and where to put its half width.
class noise_estimates {
 public:
  void add(const log_series& row, pooled_stddev found, double& half_width) {
    // Runs cannot agree better than their own rounds allow, except by chance.
    found.deviation = std::max(found.deviation, row.round_error);
    stddevs_.push_back(found);
    targets_.push_back(&half_width);
  }

  void fill_in(double risk) const {
    double degrees_of_freedom = 0;
    double squares = 0;
    for (const pooled_stddev& each : stddevs_) {
      degrees_of_freedom += static_cast<double>(each.degrees_of_freedom);
      squares += each.deviation * each.deviation;
    }
    const double typical = std::sqrt(squares / static_cast<double>(stddevs_.size()));
    const std::vector<double> half_widths = half_widths_of(stddevs_, risk);
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      // With three runs of one row, Student's t would accept a drop by half as noise. So the width
      // has a limit. It is low where there is little to go by, and in three or four runs of quiet
      // rows. The tolerance then decides, as it does for two files of one round.
      const bool is_short_and_quiet = stddevs_[i].degrees_of_freedom <= 2 && typical < 0.015;
      const double max_deviations = degrees_of_freedom < 8 || is_short_and_quiet ? 6 : 12;
      const double deviation = std::max({typical, stddevs_[i].deviation, min_deviation});
      *targets_[i] = std::min(half_widths[i], max_deviations * deviation);
    }
  }

 private:
  std::vector<pooled_stddev> stddevs_;
  std::vector<double*> targets_;
};

}  // namespace

straight_line::straight_line(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  const double middle = (count - 1) / 2;
  const double spread = count * ((count * count) - 1) / 12;
  double slope = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    slope += (static_cast<double>(i) - middle) * (values[i] - mean) / spread;
  first = mean - (slope * middle);
  last = mean + (slope * middle);
  for (std::size_t i = 0; i < values.size(); ++i)
    squares += std::pow(values[i] - first - (slope * static_cast<double>(i)), 2);
  rise_error = (count - 1) / std::sqrt(spread);
}

std::vector<run_noise> noise_between_runs(std::span<const log_series> rows, double risk) {
  std::vector<run_noise> found(rows.size());
  // All rows leave out the same run, because an update changes many of them at once.
  std::map<std::size_t, noise_estimates> without_jump;
  std::map<std::size_t, noise_estimates> without_run;
  noise_estimates around_line;
  const double min_square = min_unusual_square(rows);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const log_series& series = rows[row];
    const std::size_t count = series.values.size();
    const std::vector<double> jumps = squared_jumps(series.values);
    run_noise& noise = found[row];
    noise.without_jump.resize(count);
    noise.without_run.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      without_run[series.runs[i]].add(
          series, stddev_from_jumps(squared_jumps(all_but(series.values, i)), min_square),
          noise.without_run[i]);
      if (i == 0) continue;
      without_jump[series.runs[i]].add(series, stddev_from_jumps(all_but(jumps, i - 1), min_square),
                                       noise.without_jump[i]);
    }
    const double variance = straight_line(series.values).squares / static_cast<double>(count - 2);
    around_line.add(series, {std::sqrt(variance), count - 2}, noise.around_line);
  }
  for (const auto& [run, estimates] : without_jump) estimates.fill_in(risk);
  for (const auto& [run, estimates] : without_run) estimates.fill_in(risk);
  around_line.fill_in(risk);
  return found;
}

}  // namespace verbench::tools::results
