#pragma once

#include <chrono>

namespace verbench::tools::mpi {

/// Saves an unfinished result whenever there is more of it, while that takes at most half a second
/// and a twentieth of the run. Each save writes the whole file, so large results get fewer.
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
