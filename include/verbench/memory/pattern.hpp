#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

namespace verbench::detail {

/// The bytes that repeat through every message.
class pattern {
 public:
  /// The standard pattern has no zeros, and its prime period exposes a misplaced packet.
  explicit pattern(std::span<const std::uint8_t> custom) {
    std::vector<std::uint8_t> standard(251);
    std::iota(standard.begin(), standard.end(), std::uint8_t{1});
    const auto period =
        std::as_bytes(custom.empty() ? std::span<const std::uint8_t>(standard) : custom);
    while (tile_.size() < 2048) tile_.insert(tile_.end(), period.begin(), period.end());
  }

  void write(std::span<std::byte> message) const {
    for (std::size_t done = 0; done < message.size(); done += tile_.size())
      std::memcpy(&message[done], tile_.data(), std::min(tile_.size(), message.size() - done));
  }

  [[nodiscard]] bool starts_with_zero() const { return tile_.front() == std::byte{0}; }

  /// Counts the bytes before the first one that differs from the pattern.
  [[nodiscard]] std::size_t intact_prefix(std::span<const std::byte> message) const {
    for (std::size_t done = 0; done < message.size(); done += tile_.size()) {
      const auto part = message.subspan(done, std::min(tile_.size(), message.size() - done));
      if (std::memcmp(part.data(), tile_.data(), part.size()) == 0) continue;
      return done + static_cast<std::size_t>(std::ranges::mismatch(part, tile_).in1 - part.begin());
    }
    return message.size();
  }

 private:
  std::vector<std::byte> tile_;
};

}  // namespace verbench::detail
