#pragma once

#include <cstdint>
#include <string_view>

#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"
#include "bench/progress.hpp"

namespace verbench::tools {

/// Everything that a benchmark prints while it runs.
class presenter {
 public:
  /// Takes over the callbacks of `args`, and must outlive the run.
  presenter(std::string_view program, benchmark_arguments& args);

  /// Ends the table, if one was begun.
  void close();

  /// On a terminal, prints the measured time and the share of the line rate.
  void sum_up(const result& run);

 private:
  void notice(std::string_view text);
  void listening(std::uint16_t port);
  void connected(const result& run);
  void row_done(const result& run, const row& done);
  void note_overridden_variant(variant_id running);
  void note_few_samples(const result& run, const row& done);
  void show_progress(const result& run, std::uint32_t last_size);

  std::string_view program_;
  const benchmark_arguments& args_;
  const output_options& shown_;
  progress_line progress_;
  double measured_s_ = 0;
  bool table_is_open_ = false;
  bool said_few_samples_ = false;
};

}  // namespace verbench::tools
