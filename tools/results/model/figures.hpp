#pragma once
// The figures that can be limited, compared and drawn.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <verbench/variant/tags.hpp>

namespace verbench::tools::results {

enum class figure : std::uint8_t {
  min_us,
  median_us,
  mean_us,
  p99_us,
  p99_9_us,
  max_us,
  stdev_us,
  round_trips_per_s,
  gbps,
  peak_gbps,
  bytes_per_s,
  messages_per_s,
  peak_messages_per_s,
  worst_messages_per_s,
  share_of_line_rate,
  lost,
  cpu_share,
  client_cpu_ns_per_message,
  server_cpu_ns_per_message,
};

enum class figure_scope : std::uint8_t { latency, bandwidth, both };

struct figure_info {
  figure which;
  std::string_view key;  ///< The name in suite files, --figure and CSV.
  figure_scope tests;
  bool more_is_better;

  [[nodiscard]] constexpr bool belongs_to(test_kind test) const {
    return tests == figure_scope::both ||
           (tests == figure_scope::latency) == (test == test_kind::latency);
  }
};

/// In the order of `figure`.
inline constexpr auto all_figures = std::to_array<figure_info>({
    {figure::min_us, "min_us", figure_scope::latency, false},
    {figure::median_us, "median_us", figure_scope::latency, false},
    {figure::mean_us, "mean_us", figure_scope::latency, false},
    {figure::p99_us, "p99_us", figure_scope::latency, false},
    {figure::p99_9_us, "p99_9_us", figure_scope::latency, false},
    {figure::max_us, "max_us", figure_scope::latency, false},
    {figure::stdev_us, "stdev_us", figure_scope::latency, false},
    {figure::round_trips_per_s, "round_trips_per_s", figure_scope::latency, true},
    {figure::gbps, "gbps", figure_scope::bandwidth, true},
    {figure::peak_gbps, "peak_gbps", figure_scope::bandwidth, true},
    {figure::bytes_per_s, "bytes_per_s", figure_scope::bandwidth, true},
    {figure::messages_per_s, "messages_per_s", figure_scope::bandwidth, true},
    {figure::peak_messages_per_s, "peak_messages_per_s", figure_scope::bandwidth, true},
    {figure::worst_messages_per_s, "worst_messages_per_s", figure_scope::bandwidth, true},
    {figure::share_of_line_rate, "share_of_line_rate", figure_scope::bandwidth, true},
    {figure::lost, "lost", figure_scope::both, false},
    {figure::cpu_share, "cpu_share", figure_scope::both, false},
    {figure::client_cpu_ns_per_message, "client_cpu_ns_per_message", figure_scope::both, false},
    {figure::server_cpu_ns_per_message, "server_cpu_ns_per_message", figure_scope::both, false},
});

inline constexpr std::size_t figure_count = all_figures.size();

constexpr const figure_info& info_of(figure which) {
  return all_figures.at(static_cast<std::size_t>(which));
}

constexpr double gbps_of(double bytes_per_s) { return bytes_per_s * 8 / 1e9; }

}  // namespace verbench::tools::results
