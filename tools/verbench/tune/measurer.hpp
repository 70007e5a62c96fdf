#pragma once
// Measures settings with real runs of about equal length, within the time budget.

#include <chrono>
#include <cstdint>
#include <map>

#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>

#include "remote/multiplexed_connection.hpp"
#include "tune/arguments.hpp"
#include "tune/search.hpp"

namespace verbench::tools::tune {

class measurer {
 public:
  /// Makes a first run, which shows what the defaults are on these devices. The budget starts now.
  /// `server` is null if both ends are in this process.
  measurer(const arguments& args, multiplexed_connection* server);

  [[nodiscard]] const result& first_run() const { return first_; }
  [[nodiscard]] const space& candidates() const { return space_; }

  /// A `measure_function`. Returns messages per second, or the reciprocal of the median latency in
  /// microseconds.
  double measure(const setting& of, double until);

  /// The options for a setting that was measured, including its iteration count.
  [[nodiscard]] options options_of(const setting& measured) const;

 private:
  using seconds = std::chrono::duration<double>;

  result run_defaults();
  result run(const options& wanted, double until);
  [[nodiscard]] std::uint64_t first_count_for(const setting& fresh) const;

  const arguments& args_;
  multiplexed_connection* server_;
  deadline began_ = detail::steady_now();
  result first_;
  space space_;
  std::map<setting, std::uint64_t> counts_;  ///< Each setting's iterations per QP.
  double best_per_s_ = 0;
  seconds defaults_take_{};
};

}  // namespace verbench::tools::tune
