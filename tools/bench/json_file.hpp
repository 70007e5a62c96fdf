#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <span>
#include <thread>

#include <verbench/measure/result.hpp>
#include <verbench/report/json.hpp>

#include "common/result_saver.hpp"
#include "rails/sum.hpp"

namespace verbench::tools {

/// The share of this host's CPUs, from 0 to 1, that other threads want right now.
/// Call it while no other thread of this process is at work. It takes up to 2 ms.
inline std::optional<double> other_load() {
  const auto cpus = static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN));
  double others = cpus;
  // Take the lowest of three samples, because a shell or a daemon may be awake during one.
  for (int look = 0; look < 3 && others > 0; ++look) {
    if (look != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    double average = 0;
    int runnable = 0;
    if (!(std::ifstream("/proc/loadavg") >> average >> average >> average >> runnable))
      return std::nullopt;
    others = std::clamp(runnable - 1.0, 0.0, others);
  }
  return others / cpus;
}

/// Each of `nics` is a whole result of its own, within that of their sum.
inline result_saver::formatter json_of(const result& run, std::span<const nic_run> nics,
                                       std::optional<double> load) {
  return [&run, nics, load](const report::outcome& end) {
    report::json whole = report::as_json(run, end, load);
    if (!nics.empty()) whole["roce"] = nullptr;  // Pauses and priorities are each port's own.
    for (const nic_run& nic : nics) {
      const report::outcome own{end.started, nic.problem ? &*nic.problem : nullptr, end.status};
      whole["nics"].push_back(report::as_json(nic.run, own, load));
    }
    return report::dump(whole);
  };
}

/// The --json file of a benchmark. It is written at once with the status "running", so that a run
/// that is killed cannot leave an earlier run's success in place.
class json_file {
 public:
  json_file(std::optional<std::filesystem::path> path, const result& planned)
      : saver_(std::move(path)), load_at_start_(saver_.is_open() ? other_load() : std::nullopt) {
    keep_rows(planned);
  }

  /// Saves the rows measured so far, within the time budget of `result_saver`.
  void keep_rows(const result& so_far, std::span<const nic_run> nics = {}) {
    saver_.save_progress(json_of(so_far, nics, load_at_start_));
  }

  /// `problem` is null after a good run.
  void finish(const result& run, const std::exception* problem,
              std::span<const nic_run> nics = {}) {
    if (!saver_.is_open()) return;
    saver_.finish(json_of(run, nics, std::min(load_at_start_, other_load())), problem);
  }

 private:
  result_saver saver_;
  std::optional<double> load_at_start_;
};

}  // namespace verbench::tools
