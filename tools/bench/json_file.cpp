#include "bench/json_file.hpp"

#include <algorithm>
#include <utility>

#include <verbench/report/json.hpp>

#include "bench/host_load.hpp"
#include "common/whole_file.hpp"

namespace verbench::tools {
namespace {

const auto process_start = std::chrono::system_clock::now();

}  // namespace

std::string start_of_process() { return report::envelope("", {process_start})["started"]; }

std::string_view status_after(const std::exception* problem) { return report::status_of(problem); }

report::json error_as_json(const std::exception* problem) {
  return report::envelope("", {.problem = problem})["error"];
}

std::string options_as_json(const settings& chosen) { return report::as_json(chosen).dump(); }

report::json host_as_json(const host& end) { return report::as_json(end); }

json_file::json_file(std::optional<std::filesystem::path> path, const result& planned)
    : path_(std::move(path)), load_at_start_(path_ ? other_load() : std::nullopt) {
  keep_rows(planned);
  next_save_ = {};
}

void json_file::keep_rows(const result& so_far) {
  using clock = std::chrono::steady_clock;
  const deadline began = clock::now();
  if (!path_ || began < next_save_ || is_stream(*path_)) return;
  const report::outcome running{.started = process_start, .status = "running"};
  write_whole_file(*path_, report::dump(report::as_json(so_far, running, load_at_start_)));
  const deadline ended = clock::now();
  next_save_ = ended + 4 * (ended - began);
}

void json_file::finish(const result& run, const std::exception* problem) const {
  if (!path_) return;
  const std::optional<double> load = std::min(load_at_start_, other_load());
  write_whole_file(*path_, report::dump(report::as_json(run, {process_start, problem}, load)));
}

}  // namespace verbench::tools
