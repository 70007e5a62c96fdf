#include "bench/host_load.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

namespace verbench::tools {

std::optional<double> other_load() {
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

}  // namespace verbench::tools
