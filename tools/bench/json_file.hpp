#pragma once

#include <verbench/measure/result.hpp>

#include "common/result_saver.hpp"

namespace verbench::tools {

/// The --json file of a benchmark. It is written at once with the status "running", so that a run
/// that is killed cannot leave an earlier run's success in place.
class json_file {
 public:
  json_file(std::optional<std::filesystem::path> path, const result& planned);

  /// Saves the rows measured so far, within the time budget of `result_saver`.
  void keep_rows(const result& so_far);

  /// `problem` is null after a good run.
  void finish(const result& run, const std::exception* problem);

 private:
  result_saver saver_;
  std::optional<double> load_at_start_;
};

}  // namespace verbench::tools
