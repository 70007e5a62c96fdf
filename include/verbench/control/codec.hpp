#pragma once
// The encoding of control messages, and the frames that carry them after the hellos.
//
// Integers, enumerations and the bits of a double are unsigned LEB128. An optional is a flag and
// its value. A string or vector is a count and its items. A record is a length and its fields, in
// the order that `fields` lists them. A reader skips fields beyond those that it knows, and leaves
// missing ones at their defaults, so records may grow at their end, and only there.

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::detail {
namespace wire {

using bytes = std::vector<std::byte>;

/// The limit on the items in a string or vector. It equals the limit on QPs.
inline constexpr std::size_t max_items = 16384;

/// The protocol's own types have a `fields` member. messages.hpp overloads this for other types,
/// and argument-dependent lookup finds those overloads because `visit` is from this namespace.
void fields(auto& m, auto visit) { std::remove_cvref_t<decltype(m)>::fields(m, visit); }

template <class T>
concept is_optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept is_sequence = requires(T items) { items.begin(); };
template <class T>
concept is_resizable = requires(T items) { items.resize(0); };

inline void put_number(bytes& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<std::byte>(value | 0x80));
  out.push_back(static_cast<std::byte>(value));
}

template <class T>
void put(bytes& out, const T& value) {
  if constexpr (std::is_same_v<T, double>) {
    put_number(out, std::bit_cast<std::uint64_t>(value));
  } else if constexpr (std::is_same_v<T, char>) {
    put_number(out, static_cast<unsigned char>(value));
  } else if constexpr (std::is_scalar_v<T>) {
    put_number(out, static_cast<std::uint64_t>(value));
  } else if constexpr (is_optional<T>) {
    put(out, value.has_value());
    if (value) put(out, *value);
  } else if constexpr (is_sequence<T>) {
    if constexpr (is_resizable<T>) put_number(out, value.size());
    for (const auto& item : value) put(out, item);
  } else {
    bytes body;
    fields(value, [&](const auto&... field) { (put(body, field), ...); });
    put_number(out, body.size());
    out.insert(out.end(), body.begin(), body.end());
  }
}

[[noreturn]] inline void malformed() { throw_failure("the peer sent a malformed control message"); }

class reader {
 public:
  explicit reader(std::span<const std::byte> input) : rest_(input) {}

  /// Strings are made printable. A double that is negative or not finite is malformed.
  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, double>) {
      value = std::bit_cast<double>(number());
      if (!std::isfinite(value) || value < 0) malformed();
    } else if constexpr (std::is_same_v<T, char>) {
      value = static_cast<char>(number(0xff));
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(number(std::numeric_limits<std::underlying_type_t<T>>::max()));
    } else if constexpr (std::is_scalar_v<T>) {
      value = static_cast<T>(number(std::numeric_limits<T>::max()));
    } else if constexpr (is_optional<T>) {
      if (number(1) == 1) get(value.emplace());
    } else if constexpr (is_sequence<T>) {
      if constexpr (is_resizable<T>) value.resize(number(std::min(max_items, rest_.size())));
      for (auto& item : value) get(item);
      if constexpr (std::is_same_v<T, std::string>) value = to_printable(value);
    } else {
      reader body(take(number()));
      fields(value, [&](auto&... field) { (body.get_if_present(field), ...); });
    }
  }

 private:
  void get_if_present(auto& field) {
    if (!rest_.empty()) get(field);
  }

  std::span<const std::byte> take(std::uint64_t count) {
    if (count > rest_.size()) malformed();
    const std::span<const std::byte> taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  std::uint64_t number(std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto group = static_cast<std::uint64_t>(take(1).front());
      value |= (group & 0x7f) << shift;
      if (group >= 0x80) continue;
      if (value > most) break;
      return value;
    }
    malformed();
  }

  std::span<const std::byte> rest_;
};

template <class T>
T decode(std::span<const std::byte> input) {
  T value{};
  reader(input).get(value);
  return value;
}

}  // namespace wire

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
