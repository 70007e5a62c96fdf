#pragma once
// The known defects of providers that no query or trial QP can find. This is the only place where a
// vendor's ID decides anything.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace verbench::detail {

/// What a provider offers, and gets wrong.
enum class provider_feature : std::uint8_t { wr_api };

struct provider_defect {
  std::uint32_t vendor_id;
  provider_feature broken;
  std::string_view reason;  ///< Users read this, after "because".
};

inline constexpr std::array provider_defects{
    // bnxt_re, from rdma-core 56 to at least 65. Its ibv_post_send has none of these faults.
    provider_defect{0x14e4, provider_feature::wr_api,
                    "Broadcom's ibv_wr_* finishes only the last WR of a list, and can give a UD "
                    "send the wrong length"},
};

/// Why a vendor's provider cannot be trusted with a feature. Empty if it can.
constexpr std::optional<std::string_view> known_defect(std::uint32_t vendor_id,
                                                       provider_feature feature) {
  for (const provider_defect& each : provider_defects) {
    if (each.vendor_id == vendor_id && each.broken == feature) return each.reason;
  }
  return std::nullopt;
}

}  // namespace verbench::detail
