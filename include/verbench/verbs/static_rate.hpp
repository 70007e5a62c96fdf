#pragma once
// The static rates that an address vector can set for a QP.

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include <fmt/format.h>

namespace verbench::detail {

struct static_rate {
  double gbps;
  ibv_rate code;
};

// Older headers lack these two names.
inline constexpr auto rate_800_gbps = static_cast<ibv_rate>(23);
inline constexpr auto rate_1200_gbps = static_cast<ibv_rate>(24);

inline constexpr auto static_rates = std::to_array<static_rate>({
    {2.5, IBV_RATE_2_5_GBPS}, {5, IBV_RATE_5_GBPS},     {10, IBV_RATE_10_GBPS},
    {14, IBV_RATE_14_GBPS},   {20, IBV_RATE_20_GBPS},   {25, IBV_RATE_25_GBPS},
    {28, IBV_RATE_28_GBPS},   {30, IBV_RATE_30_GBPS},   {40, IBV_RATE_40_GBPS},
    {50, IBV_RATE_50_GBPS},   {56, IBV_RATE_56_GBPS},   {60, IBV_RATE_60_GBPS},
    {80, IBV_RATE_80_GBPS},   {100, IBV_RATE_100_GBPS}, {112, IBV_RATE_112_GBPS},
    {120, IBV_RATE_120_GBPS}, {168, IBV_RATE_168_GBPS}, {200, IBV_RATE_200_GBPS},
    {300, IBV_RATE_300_GBPS}, {400, IBV_RATE_400_GBPS}, {600, IBV_RATE_600_GBPS},
    {800, rate_800_gbps},     {1200, rate_1200_gbps},
});

inline std::optional<ibv_rate> static_rate_of(double gbps) {
  const auto* const found = std::ranges::find(static_rates, gbps, &static_rate::gbps);
  return found == static_rates.end() ? std::nullopt : std::optional(found->code);
}

inline std::string list_static_rates() {
  std::string text;
  for (const static_rate& each : static_rates)
    text += fmt::format("{}{}", text.empty() ? "" : ", ", each.gbps);
  return text;
}

}  // namespace verbench::detail
