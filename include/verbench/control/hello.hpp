#pragma once
// The hello: the first 16 bytes each way, which tell verbench from perftest. The client sends
// first.

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/config/options.hpp>
#include <verbench/exchange/channel.hpp>

namespace verbench::detail {

/// perftest's version message, with our marker and protocol version in the tail that perftest never
/// reads. The first release ignores the protocol version, so it stays 1. Peers compare lists of
/// features instead: see features.hpp.
inline constexpr std::string_view hello_message{"6.06\0verbench\1\0\0", 16};

inline std::span<const std::byte> hello_bytes() { return std::as_bytes(std::span(hello_message)); }

/// What stock perftest announces, in hundredths: 606 for 6.06.
using perftest_version = unsigned;

inline std::string to_text(perftest_version announced) {
  return fmt::format("{}.{:02}", announced / 100, announced % 100);
}

/// Reads the peer's hello, and no byte after it.
class hello_reader {
 public:
  /// Returns whether the whole hello has arrived by `until`. Throws if it is from another program.
  bool read(channel& link, deadline until) {
    if (count_ == text_.size()) return true;
    count_ += link.receive(std::as_writable_bytes(std::span(text_)).subspan(count_), until);
    if (count_ < text_.size()) return false;
    const std::string_view theirs(text_.data(), text_.size());
    if (theirs.substr(5, 8) == hello_message.substr(5, 8)) return true;

    double number = 0;
    const char* const end = std::from_chars(&theirs.front(), &theirs.back(), number).ptr;
    if (theirs[1] != '.' || *end != '\0' || theirs.back() != '\0' || number < 1 || number >= 10)
      throw_failure(
          fmt::format("the peer is not verbench: it began with '{}'", to_printable(theirs)));
    stock = static_cast<perftest_version>(std::lround(number * 100));
    return true;
  }

  std::optional<perftest_version> stock;  ///< Empty if the peer is verbench.

 private:
  std::array<char, hello_message.size()> text_{};
  std::size_t count_ = 0;
};

[[noreturn]] inline void throw_perftest_peer(perftest_version announced) {
  throw_failure("the peer is stock perftest " + to_text(announced),
                "use verbench's programs, or with_perftest<> from <verbench/perftest.hpp>");
}

/// The client's side of the hellos. Returns the server's version if it is stock perftest.
inline std::optional<perftest_version> swap_hellos(channel& link, const options& opts) {
  const std::chrono::seconds limit(opts.timeout_s.value_or(default_timeout_s));
  const deadline until = after(limit);
  hello_reader theirs;
  try {
    link.send(hello_bytes(), until);
    while (!theirs.read(link, after(wait_slice))) {
      throw_if_stopped(opts.stop);
      if (expired(until)) throw_failure(fmt::format("it has been silent for {} s", limit.count()));
    }
  } catch (const error& problem) {
    throw_if_stopped(opts.stop);
    throw_failure(
        "the server did not answer our greeting: " + problem.cause(),
        "see its output, and check that `control_port` is the port of verbench or perftest");
  }
  return theirs.stock;
}

}  // namespace verbench::detail
