#pragma once
// The frames that follow the hellos in verbench's own protocol.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <fmt/format.h>

#include <verbench/control/codec.hpp>
#include <verbench/error.hpp>

namespace verbench::detail {

inline constexpr std::size_t max_frame_bytes = std::size_t{1} << 20;

struct frame {
  std::uint8_t kind = 0;
  wire::bytes body;
};

/// A kind, a 3-byte big-endian length, and the message.
template <class Message>
wire::bytes frame_of(const Message& message) {
  wire::bytes out(4);
  wire::put(out, message);
  const std::size_t length = out.size() - 4;
  out[0] = std::byte{Message::kind};
  out[1] = static_cast<std::byte>(length >> 16);
  out[2] = static_cast<std::byte>(length >> 8);
  out[3] = static_cast<std::byte>(length);
  return out;
}

/// Reassembles frames from bytes that arrive in pieces of any size.
class frame_parser {
 public:
  void feed(std::span<const std::byte> bytes) {
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  }

  std::optional<frame> next() {
    if (pending_.size() < 4) return std::nullopt;
    const auto byte = [&](std::size_t i) { return static_cast<std::size_t>(pending_[i]); };
    const std::size_t length = (byte(1) << 16) | (byte(2) << 8) | byte(3);
    if (length > max_frame_bytes) {
      throw_failure(fmt::format("the peer sent a frame of {} bytes, over the limit of {}", length,
                                max_frame_bytes));
    }
    if (pending_.size() < 4 + length) return std::nullopt;
    const auto end = pending_.begin() + static_cast<std::ptrdiff_t>(4 + length);
    frame whole{static_cast<std::uint8_t>(byte(0)), {pending_.begin() + 4, end}};
    pending_.erase(pending_.begin(), end);
    return whole;
  }

 private:
  wire::bytes pending_;
};

}  // namespace verbench::detail
