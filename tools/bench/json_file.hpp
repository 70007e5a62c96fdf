#pragma once

#include <exception>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::tools {

/// The file of --json, if there is one. It says "running" from the start, and is always whole.
class json_file {
 public:
  json_file(std::optional<std::filesystem::path> path, const result& planned);

  /// Saves the rows so far, unless saving would then take over a fifth of the run's time.
  void keep_rows(const result& so_far);

  /// `problem` is null after a good run.
  void finish(const result& run, const std::exception* problem) const;

 private:
  std::optional<std::filesystem::path> path_;
  deadline next_save_;
  std::optional<double> load_at_start_;
};

// The parts that other kinds of result share.

/// In UTC.
std::string start_of_process();
std::string_view status_after(const std::exception* problem);
nlohmann::ordered_json error_as_json(const std::exception* problem);
std::string options_as_json(const settings& chosen);
nlohmann::ordered_json host_as_json(const host& end);

}  // namespace verbench::tools
