#pragma once
// The calls into libmlx5, the provider of ConnectX and BlueField NICs.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>

#include <verbench/variant/kinds.hpp>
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

inline constexpr std::uint32_t create_out_of_order = 1U << 7;  ///< MLX5DV_QP_CREATE_OOO_DP

/// By default a small message arrives inside its CQE, and polling copies it out with the CPU.
inline std::uint32_t flags_for_device_memory(const ibv_context* context) noexcept {
  return drives(context) ? std::uint32_t{MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE} : 0;
}

inline mlx5dv_qp_init_attr with_flags(std::uint32_t create_flags) noexcept {
  mlx5dv_qp_init_attr own{};
  own.create_flags = create_flags;
  if (create_flags != 0) own.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
  return own;
}

/// Returns null, with errno, on failure and on another vendor's device.
inline ibv_qp* create_qp(ibv_context* context, ibv_qp_init_attr_ex* request,
                         mlx5dv_qp_init_attr own) noexcept {
  auto* const create = find<decltype(mlx5dv_create_qp)>("mlx5dv_create_qp", "MLX5_1.3");
  if (create != nullptr && drives(context)) return create(context, request, &own);
  errno = EOPNOTSUPP;
  return nullptr;
}

/// The handle for libmlx5's own WR setters. `qp` must come from `create_qp`.
inline mlx5dv_qp_ex* setters_of(ibv_qp_ex* qp) noexcept {
  return find<decltype(mlx5dv_qp_ex_from_ibv_qp_ex)>("mlx5dv_qp_ex_from_ibv_qp_ex",
                                                     "MLX5_1.10")(qp);
}

/// The answer of mlx5dv_query_device. A field is 0 if the device or the library does not report it.
struct device_caps {
  static constexpr std::uint64_t mask_dc_reads = 1U << 14;
  static constexpr std::uint64_t mask_out_of_order = 1U << 16;

  mlx5dv_context known;
  /// The fields that follow `crypto_caps`, the last one in rdma-core 44's header.
  struct {
    std::uint64_t max_dc_rd_atom, max_dc_init_rd_atom;
    std::uint64_t reg_c0;
    std::uint32_t ooo_max_rc, ooo_max_xrc, ooo_max_dct, ooo_max_ud, ooo_max_uc;
  } newer;
};

inline device_caps query_device(ibv_context* context, std::uint64_t mask) noexcept {
  device_caps found{};
  found.known.comp_mask = mask;
  auto* const query = find<decltype(mlx5dv_query_device)>("mlx5dv_query_device", "MLX5_1.0");
  if (query == nullptr || !drives(context) || query(context, &found.known) != 0) return {};
  // With a newer header, the library has put those fields inside `known`.
  static_assert(sizeof(mlx5dv_crypto_caps) == 12 && offsetof(mlx5dv_context, crypto_caps) % 8 == 0);
  constexpr std::size_t offset = offsetof(mlx5dv_context, crypto_caps) + 16;
  std::memmove(&found.newer, reinterpret_cast<const std::byte*>(&found) + offset,
               sizeof found.newer);
  return found;
}

/// The most receives of a QP that places data out of order. 0 if QPs of this type cannot.
inline std::uint32_t out_of_order_receives(ibv_context* context, connection_kind type) noexcept {
  const auto found = query_device(context, device_caps::mask_out_of_order).newer;
  switch (type) {
    case connection_kind::rc: return found.ooo_max_rc;
    case connection_kind::xrc: return found.ooo_max_xrc;
    case connection_kind::dc: return found.ooo_max_dct;
    default: return 0;  // perftest leaves the unreliable types in order.
  }
}

/// Each is 0 if the device or the library does not report it.
struct dc_limits {
  std::uint32_t odp_caps = 0;  ///< IBV_ODP_SUPPORT_* bits.
  std::uint8_t log_streams = 0;
  std::uint64_t initiator_reads = 0;
  std::uint64_t responder_reads = 0;
};

inline dc_limits query_dc(ibv_context* context) noexcept {
  const auto [known, newer] =
      query_device(context, MLX5DV_CONTEXT_MASK_DC_ODP_CAPS | MLX5DV_CONTEXT_MASK_DCI_STREAMS |
                                device_caps::mask_dc_reads);
  return {known.dc_odp_caps, known.dci_streams_caps.max_log_num_concurent, newer.max_dc_rd_atom,
          newer.max_dc_init_rd_atom};
}

// Data Direct is a second PCIe function of the NIC, which sits beside a GPU. Its calls are from
// rdma-core 54, so the header of an older one does not declare them.
using reg_dmabuf_mr_function = ibv_mr*(ibv_pd* pd, std::uint64_t offset, std::size_t length,
                                       std::uint64_t iova, int fd, int access, int mlx5_access);
using data_direct_path_function = int(ibv_context* context, char* path, std::size_t length);
inline constexpr int access_data_direct = 1;  ///< MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT
#ifdef MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT
static_assert(std::is_same_v<reg_dmabuf_mr_function, decltype(mlx5dv_reg_dmabuf_mr)>);
static_assert(
    std::is_same_v<data_direct_path_function, decltype(mlx5dv_get_data_direct_sysfs_path)>);
static_assert(access_data_direct == MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT);
#endif

/// Null if libmlx5 is too old.
inline reg_dmabuf_mr_function* find_reg_dmabuf_mr() noexcept {
  return find<reg_dmabuf_mr_function>("mlx5dv_reg_dmabuf_mr", "MLX5_1.25");
}

/// The sysfs folder of the device's Data Direct function. Empty if it has none, or libmlx5 is old.
inline std::string data_direct_folder(ibv_context* context) {
  auto* const get =
      find<data_direct_path_function>("mlx5dv_get_data_direct_sysfs_path", "MLX5_1.25");
  std::array<char, 4096> path{};
  if (get == nullptr || !drives(context) || get(context, path.data(), path.size() - 1) != 0)
    return {};
  return std::string(path.front() == '/' ? "/sys" : "/sys/") + path.data();
}

}  // namespace verbench::detail::mlx5
