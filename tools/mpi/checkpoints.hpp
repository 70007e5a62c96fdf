#pragma once

#include <chrono>

namespace verbench::tools::mpi {

/// Limits the time spent on saving partial results to 0.5 s plus 5% of the run. Each save rewrites
/// the whole file, so a large result is saved less often.
class checkpoints {
 public:
  void save_if_affordable(const auto& save) {
    const clock::time_point now = clock::now();
    if (spent_ > std::chrono::milliseconds(500) + ((now - began_) / 20)) return;
    save();
    spent_ += clock::now() - now;
  }

 private:
  using clock = std::chrono::steady_clock;

  clock::time_point began_ = clock::now();
  clock::duration spent_{};
};

}  // namespace verbench::tools::mpi
