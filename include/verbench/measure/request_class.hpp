#pragma once
// The terms in which options and results describe an application's traffic.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/variant/kinds.hpp>

namespace verbench {

/// One kind of request in a mix. Its share of the requests is its weight over the sum of weights.
struct request_class {
  verb_kind verb{};
  std::uint32_t size = 0;  ///< In bytes.
  std::uint32_t weight = 1;

  friend bool operator==(const request_class&, const request_class&) = default;
};

inline constexpr std::size_t max_classes = 16;
inline constexpr std::uint32_t max_weight = 1'000'000'000;
/// The limit on the sum of a mix's weights, once their common factor is taken out.
inline constexpr std::uint64_t max_weight_sum = 10'000;

// These values travel in the control protocol: append, never renumber.
enum class access_pattern : std::uint8_t { sequential, random, zipf };
enum class arrival_process : std::uint8_t { poisson, fixed };

inline constexpr std::array<std::string_view, 3> access_pattern_names{"sequential", "random",
                                                                      "zipf"};
inline constexpr std::array<std::string_view, 2> arrival_process_names{"poisson", "fixed"};

constexpr std::string_view name(access_pattern access) {
  return access_pattern_names.at(static_cast<std::size_t>(access));
}

constexpr std::string_view name(arrival_process arrivals) {
  return arrival_process_names.at(static_cast<std::size_t>(arrivals));
}

/// A service level objective (SLO): `percentile` percent of the requests take at most `limit_us`.
struct latency_slo {
  double percentile = 99;  ///< With at most one decimal, such as 99.9.
  double limit_us = 0;

  friend bool operator==(const latency_slo&, const latency_slo&) = default;
};

/// Such as "p99=20us".
inline std::string to_text(const latency_slo& slo) {
  return fmt::format("p{:g}={:.12g}us", slo.percentile, slo.limit_us);
}

/// Such as "read:64".
inline std::string verb_and_size(const request_class& each) {
  return fmt::format("{}:{}", name(each.verb), each.size);
}

/// Such as "read:64:90,write:4096:10".
inline std::string to_text(std::span<const request_class> mix) {
  std::string text;
  for (const request_class& each : mix)
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", verb_and_size(each), each.weight);
  return text;
}

}  // namespace verbench
