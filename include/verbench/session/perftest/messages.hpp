#pragma once
// The messages of stock perftest. None has a length or a tag: both sides know what comes next.

#include <infiniband/verbs.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/control/codec.hpp>
#include <verbench/control/hello.hpp>
#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::detail::perftest {

inline constexpr perftest_version oldest_version = 570;
inline constexpr perftest_version version_with_out_of_order = 624;
inline constexpr perftest_version version_that_negotiates =
    628;  ///< Sends `negotiation` to every peer.
inline constexpr perftest_version version_with_long_keys = 629;

[[noreturn]] inline void throw_unexpected(std::string_view expected) {
  throw_failure(fmt::format("the perftest peer sent something other than {}", expected),
                "with a stock peer, both sides must run the same test with the same flags");
}

inline void put_big_endian(wire::bytes& out, std::size_t width, std::uint64_t value) {
  while (width-- != 0) out.push_back(static_cast<std::byte>(value >> (8 * width)));
}

template <class Number>
Number big_endian(std::span<const std::byte> bytes, std::size_t offset = 0) {
  std::uint64_t value = 0;
  for (const std::byte each : bytes.subspan(offset, sizeof(Number)))
    value = (value << 8) | static_cast<std::uint64_t>(each);
  return static_cast<Number>(value);
}

/// The address of one QP. perftest's barrier is the first QP's `dest`, sent again.
struct dest {
  std::uint16_t lid = 0;
  std::uint32_t reads = 0;
  std::uint32_t qpn = 0;
  std::uint32_t psn = 0;
  std::uint32_t rkey = 0;
  std::uint64_t address = 0;
  verbench::gid gid{};
  std::uint32_t srq = 0;
  std::optional<std::uint32_t> gid_index;  ///< Only the binary forms carry it.

  friend bool operator==(const dest&, const dest&) = default;
};

/// A `dest` is text over TCP, and binary over rdma_cm. The values are the sizes in bytes.
enum class dest_form : std::uint8_t {
  text = 59,
  text_with_gid = 108,
  binary = 56,
  long_binary = 64
};

inline bool is_text(dest_form form) {
  return form == dest_form::text || form == dest_form::text_with_gid;
}

inline wire::bytes encode(const dest& k, dest_form form) {
  wire::bytes out;
  if (is_text(form)) {
    std::string text = fmt::format("{:04x}:{:04x}:{:06x}:{:06x}:{:08x}:{:016x}:", k.lid, k.reads,
                                   k.qpn, k.psn, k.rkey, k.address);
    text += form == dest_form::text ? fmt::format("{:08x}", k.srq)
                                    : fmt::format("{:02x}:{:08x}:", fmt::join(k.gid, ":"), k.srq);
    for (const char each : text + '\0') out.push_back(static_cast<std::byte>(each));
    return out;
  }
  for (const std::uint32_t word : {std::uint32_t{k.lid}, k.reads, k.qpn, k.psn, k.rkey, 0U})
    put_big_endian(out, 4, word);
  put_big_endian(out, 8, k.address);
  if (form == dest_form::long_binary) put_big_endian(out, 8, 0);
  for (const std::uint8_t each : k.gid) put_big_endian(out, 1, each);
  put_big_endian(out, 4, k.srq);
  put_big_endian(out, 4, k.gid_index.value_or(~0U));
  return out;
}

inline dest decode_text(std::string_view text, bool with_gid) {
  dest k;
  const auto take = [&](auto& field) {
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), field, 16);
    const auto length = static_cast<std::size_t>(end - text.data());
    if (problem != std::errc{} || length == text.size()) throw_unexpected("a queue pair's address");
    text.remove_prefix(length + 1);
  };
  std::apply([&](auto&... field) { (take(field), ...); },
             std::tie(k.lid, k.reads, k.qpn, k.psn, k.rkey, k.address));
  if (with_gid) std::ranges::for_each(k.gid, take);
  take(k.srq);
  return k;
}

/// `bytes` must have the size of `form`.
inline dest decode(std::span<const std::byte> bytes, dest_form form) {
  if (is_text(form)) {
    return decode_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                       form == dest_form::text_with_gid);
  }
  const auto word = [&](std::size_t offset) { return big_endian<std::uint32_t>(bytes, offset); };
  const std::size_t tail = bytes.size() - 24;
  dest k{static_cast<std::uint16_t>(word(0)),  word(4), word(8),         word(12), word(16),
         big_endian<std::uint64_t>(bytes, 24), {},      word(tail + 16), {}};
  std::memcpy(k.gid.data(), &bytes[tail], k.gid.size());
  if (word(tail + 20) != ~0U) k.gid_index = word(tail + 20);
  return k;
}

/// The test's parameters, which perftest 6.28 compares with its peer's.
struct negotiation {
  struct field {
    std::string_view flags;
    std::size_t width;
    std::uint64_t value;
  };

  /// A perftest that was built without libmlx5 omits the last 8 bytes.
  static constexpr std::size_t shorter_bytes = 312;
  static constexpr std::size_t longer_bytes = 320;
  static constexpr std::size_t attributes_offset = 80;

  std::vector<field> fields;  ///< What precedes the device's attributes.

  [[nodiscard]] wire::bytes encode(const ibv_device_attr& limits, std::size_t bytes) const {
    wire::bytes out;
    for (const field& each : fields) put_big_endian(out, each.width, each.value);
    out.resize(bytes);
    std::memcpy(&out[attributes_offset], &limits,
                std::min(sizeof limits, shorter_bytes - attributes_offset));
    return out;
  }

  void compare(std::span<const std::byte> theirs) const {
    for (const field& each : fields) {
      const std::uint64_t value =
          each.width == 8 ? big_endian<std::uint64_t>(theirs) : big_endian<std::uint32_t>(theirs);
      theirs = theirs.subspan(each.width);
      if (value == each.value || each.flags.empty()) continue;
      throw_usage(fmt::format("the perftest peer differs in {}: it has {}, and this side has {}",
                              each.flags, value, each.value),
                  "give both sides the same flags");
    }
  }
};

}  // namespace verbench::detail::perftest
