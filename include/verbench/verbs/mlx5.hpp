#pragma once
// The calls into libmlx5, the provider of ConnectX and BlueField NICs.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <verbench/verbs/provider_library.hpp>

namespace verbench::detail::mlx5 {

template <class Function>
Function* find(const char* name, const char* version) noexcept {
  return provider_function<Function>("libmlx5.so.1", name, version);
}

/// Whether libmlx5 drives this device. Some of its functions do not check that themselves.
inline bool drives(const ibv_context* context) noexcept {
  auto* const is_supported = find<decltype(mlx5dv_is_supported)>("mlx5dv_is_supported", "MLX5_1.8");
  return is_supported != nullptr && is_supported(context->device);
}

/// Returns null, with errno, on failure and on another vendor's device.
inline ibv_qp* create_qp(ibv_qp_init_attr_ex& request, mlx5dv_qp_init_attr own) noexcept {
  ibv_context* const context = request.pd->context;
  auto* const create = find<decltype(mlx5dv_create_qp)>("mlx5dv_create_qp", "MLX5_1.3");
  if (create != nullptr && drives(context)) return create(context, &request, &own);
  errno = EOPNOTSUPP;
  return nullptr;
}

/// The handle for libmlx5's own WR setters. `qp` must come from `create_qp`.
inline mlx5dv_qp_ex* setters_of(ibv_qp_ex* qp) noexcept {
  return find<decltype(mlx5dv_qp_ex_from_ibv_qp_ex)>("mlx5dv_qp_ex_from_ibv_qp_ex",
                                                     "MLX5_1.10")(qp);
}

/// Each is 0 if the device or the library does not report it.
struct dc_limits {
  std::uint32_t odp_caps = 0;  ///< IBV_ODP_SUPPORT_* bits.
  std::uint8_t log_streams = 0;
  std::uint64_t initiator_reads = 0;
  std::uint64_t responder_reads = 0;
};

inline dc_limits query_dc(ibv_context* context) noexcept {
  // The read limits follow the last field that rdma-core 44's header has.
  constexpr std::uint64_t mask_dc_reads = 1 << 14;
  constexpr std::size_t reads_offset = offsetof(mlx5dv_context, crypto_caps) + 16;
  struct {
    mlx5dv_context known;
    std::uint64_t room_for_newer_fields[2];  // NOLINT(modernize-avoid-c-arrays)
  } found{};
  static_assert(sizeof(mlx5dv_crypto_caps) == 12 && offsetof(mlx5dv_context, crypto_caps) % 8 == 0);
  found.known.comp_mask =
      MLX5DV_CONTEXT_MASK_DC_ODP_CAPS | MLX5DV_CONTEXT_MASK_DCI_STREAMS | mask_dc_reads;
  auto* const query = find<decltype(mlx5dv_query_device)>("mlx5dv_query_device", "MLX5_1.0");
  if (query == nullptr || !drives(context) || query(context, &found.known) != 0) return {};

  dc_limits limits{found.known.dc_odp_caps, found.known.dci_streams_caps.max_log_num_concurent};
  const auto* const reads = reinterpret_cast<const std::byte*>(&found) + reads_offset;
  std::memcpy(&limits.initiator_reads, reads, 8);
  std::memcpy(&limits.responder_reads, reads + 8, 8);
  return limits;
}

}  // namespace verbench::detail::mlx5
