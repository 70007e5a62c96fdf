#pragma once
// Pseudo-random numbers from a seed. They use only integers, so all hosts draw the same ones.

#include <bit>
#include <cstdint>

#include <verbench/measure/histogram.hpp>

namespace verbench::detail {

/// The finaliser of SplitMix64.
constexpr std::uint64_t hash_of(std::uint64_t x) noexcept {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// SplitMix64. Two streams of one seed are unrelated.
class seeded_random {
 public:
  seeded_random(std::uint64_t seed, std::uint64_t stream) noexcept
      : state_(hash_of(hash_of(seed) + stream)) {}

  std::uint64_t word() noexcept { return hash_of(state_ += 0x9e3779b97f4a7c15); }

  /// Each of 0 to `count` - 1 is equally likely.
  std::uint64_t below(std::uint64_t count) noexcept {
    return static_cast<std::uint64_t>((uint128{word()} * count) >> 64);
  }

  /// A rank from 1 to `count`, with a probability in proportion to 1 / rank (Zipf's law).
  std::uint64_t zipf_rank(std::uint64_t count) noexcept {
    const auto doublings = static_cast<std::uint64_t>(64 - std::countl_zero(count));
    for (;;) {
      // Each doubling [low, 2 low) is equally likely, which gives each of its ranks 1 / low.
      // Keeping the rank in low out of `rank` cases turns that into 1 / rank.
      const std::uint64_t low = std::uint64_t{1} << below(doublings);
      const std::uint64_t rank = low + below(low);
      if (rank <= count && below(rank) < low) return rank;
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace verbench::detail
