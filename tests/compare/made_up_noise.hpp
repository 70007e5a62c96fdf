#pragma once
// Noise that is the same with every standard library.

#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <numbers>
#include <optional>
#include <random>
#include <string>

namespace made_up {

class noise_source {
 public:
  /// Box and Muller's, since the standard's distributions differ between libraries.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  double uniform() { return (static_cast<double>(random_()) + 0.5) / 0x1p32; }

 private:
  std::mt19937 random_{1};
};

/// The value of COMPARE_TRIALS.
inline std::optional<std::size_t> trials_asked_for() {
  const char* asked = std::getenv("COMPARE_TRIALS");
  return asked != nullptr ? std::optional(std::stoul(asked)) : std::nullopt;
}

}  // namespace made_up
