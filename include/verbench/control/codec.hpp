#pragma once
// The encoding of control messages.
//
// Integers, enumerations and the bits of a double are unsigned LEB128. An optional is a flag and
// its value. A string or vector is a count and its items. A record is a length and its fields, in
// the order of `fields`. A reader skips fields beyond those that it knows, and leaves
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

#include <verbench/error.hpp>

namespace verbench::detail::wire {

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

}  // namespace verbench::detail::wire
