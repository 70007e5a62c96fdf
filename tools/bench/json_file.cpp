#include "bench/json_file.hpp"

#include <algorithm>

#include <verbench/report/json.hpp>

#include "bench/host_load.hpp"

namespace verbench::tools {
namespace {

result_saver::formatter json_of(const result& run, std::optional<double> load) {
  return [&run, load](const report::outcome& end) {
    return report::dump(report::as_json(run, end, load));
  };
}

}  // namespace

json_file::json_file(std::optional<std::filesystem::path> path, const result& planned)
    : saver_(std::move(path)), load_at_start_(saver_.is_open() ? other_load() : std::nullopt) {
  keep_rows(planned);
}

void json_file::keep_rows(const result& so_far) {
  saver_.save_progress(json_of(so_far, load_at_start_));
}

void json_file::finish(const result& run, const std::exception* problem) {
  if (!saver_.is_open()) return;
  saver_.finish(json_of(run, std::min(load_at_start_, other_load())), problem);
}

}  // namespace verbench::tools
