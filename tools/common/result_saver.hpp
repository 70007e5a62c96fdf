#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <utility>

#include <verbench/report/outcome.hpp>

#include "common/whole_file.hpp"

namespace verbench::tools {

inline const auto process_start = std::chrono::system_clock::now();

/// Decides when the file of --json is written. Each save replaces the whole file.
class result_saver {
 public:
  using formatter = std::function<std::string(const report::outcome&)>;

  /// Without a path, nothing is ever saved.
  explicit result_saver(std::optional<std::filesystem::path> path) : path_(std::move(path)) {}

  /// True if there is a file, and it does not hold the final result yet.
  [[nodiscard]] bool is_open() const { return path_.has_value(); }

  /// Saves with the status "running", unless saving has already taken half a second plus 5% of
  /// the run. A pipe cannot be rewritten, so it gets only the final result.
  void save_progress(const formatter& format) {
    const clock::time_point now = clock::now();
    const auto budget = std::chrono::milliseconds(500) + ((now - began_) / 20);
    if (!path_ || spent_ > budget || is_stream(*path_)) return;
    write_whole_file(*path_, format({process_start, nullptr, "running"}));
    spent_ += clock::now() - now;
  }

  /// Saves the final result. Only the first call writes. `report::outcome` explains the arguments.
  void finish(const formatter& format, const std::exception* problem,
              std::string_view status = {}) {
    if (const auto path = std::exchange(path_, std::nullopt))
      write_whole_file(*path, format({process_start, problem, status}));
  }

 private:
  using clock = std::chrono::steady_clock;

  std::optional<std::filesystem::path> path_;
  clock::time_point began_ = clock::now();
  clock::duration spent_{};
};

}  // namespace verbench::tools
