#pragma once

#include <chrono>

namespace softnic {

/// Spends a profile's stated cost. It spins, because a sleep is neither short nor exact.
inline void spend(std::chrono::microseconds cost) {
  if (cost.count() == 0) return;
  const auto until = std::chrono::steady_clock::now() + cost;
  while (std::chrono::steady_clock::now() < until) {
  }
}

}  // namespace softnic
