#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <verbench/measure/seeded_random.hpp>

namespace verbench::detail {

/// The contents of the messages on one QP, in one direction.
///
/// A message starts with its number, in half of its bytes but at most 8. The rest is generated from
/// that number. So a message can be checked even if earlier ones were lost or come later.
class validation_pattern {
 public:
  /// With `by_header`, the receiver knows a message's number only as far as the message holds it.
  validation_pattern(std::uint64_t seed, std::uint64_t stream, bool by_header)
      : key_(hash_of(seed + hash_of(stream))), by_header_(by_header) {}

  void write(std::uint64_t number, std::span<std::byte> message) const {
    for_each_byte(number, message.size(), [&](std::size_t offset, std::byte value) {
      message[offset] = value;
      return true;
    });
  }

  struct mismatch {
    std::size_t offset;
    std::byte expected;
  };

  /// `size` is the size of the whole message. `checked` may be only its first part.
  [[nodiscard]] std::optional<mismatch> compare(std::uint64_t number, std::size_t size,
                                                std::span<const std::byte> checked) const {
    std::optional<mismatch> found;
    for_each_byte(number, size, [&](std::size_t offset, std::byte value) {
      if (offset < checked.size() && checked[offset] != value) found = {offset, value};
      return !found;
    });
    return found;
  }

  /// The first number from `earliest` on whose low bytes match the start of `message`.
  static std::uint64_t number_in(std::span<const std::byte> message, std::uint64_t earliest) {
    std::uint64_t low_bits = 0;
    for (std::size_t i = header_bytes(message.size()); i-- != 0;)
      low_bits = (low_bits << 8) | static_cast<std::uint64_t>(message[i]);
    return earliest + ((low_bits - earliest) & header_mask(message.size()));
  }

  /// For atomics. Never 0, which is what cleared memory holds.
  [[nodiscard]] std::uint64_t word(std::uint64_t number) const {
    return hash_of(key_ + number) | 1;
  }

 private:
  static constexpr std::size_t header_bytes(std::size_t size) {
    return std::min<std::size_t>(8, size / 2);
  }

  static constexpr std::uint64_t header_mask(std::size_t size) {
    return size >= 16 ? ~std::uint64_t{0} : (std::uint64_t{1} << (8 * header_bytes(size))) - 1;
  }

  /// Calls `visit(offset, value)` for each byte of a message, until it returns false.
  template <class Visitor>
  void for_each_byte(std::uint64_t number, std::size_t size, Visitor visit) const {
    const std::uint64_t body_key = word(by_header_ ? number & header_mask(size) : number);
    std::uint64_t bits = number;
    for (std::size_t offset = 0, end = header_bytes(size); offset < size;
         end = std::min(size, end + 8)) {
      for (; offset < end; ++offset, bits >>= 8) {
        if (!visit(offset, static_cast<std::byte>(bits))) return;
      }
      bits = hash_of(body_key + offset) | 1;
    }
  }

  std::uint64_t key_;
  bool by_header_;
};

}  // namespace verbench::detail
