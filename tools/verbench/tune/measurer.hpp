#pragma once
// Measuring settings with real runs, each about as long as the others, within the budget.

#include <chrono>
#include <cstdint>
#include <map>

#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>

#include "remote/multiplexed_connection.hpp"
#include "tune/arguments.hpp"
#include "tune/measure_function.hpp"

namespace verbench::tools::tuning {

class trials {
 public:
  /// Makes a first run, which shows what the defaults are on these devices. The budget starts now.
  /// `far_side` is null where both ends are in this process.
  trials(const order& given, multiplexed_connection* far_side);

  [[nodiscard]] const result& first_run() const { return first_; }
  [[nodiscard]] const space& candidates() const { return space_; }

  /// A `meter`: messages a second, or the reciprocal of the median latency in microseconds.
  double measure(const setting& of, double until);

  /// The options of its latest run, with the count.
  [[nodiscard]] options options_of(const setting& measured) const;

 private:
  using seconds = std::chrono::duration<double>;

  result run_defaults();
  result run(const options& wanted, double until);
  [[nodiscard]] std::uint64_t first_count_for(const setting& fresh) const;

  const order& order_;
  multiplexed_connection* far_side_;
  deadline began_ = detail::steady_now();
  result first_;
  space space_;
  std::map<setting, std::uint64_t> counts_;  ///< For each queue pair.
  double best_per_s_ = 0;
  seconds defaults_take_{};
};

}  // namespace verbench::tools::tuning
