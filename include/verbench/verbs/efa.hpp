#pragma once
// The calls into libefa, the provider of AWS's Elastic Fabric Adapter (EFA).
//
// libefa's structures grow at their ends, and each call is told their size. They are declared here,
// so that a program built with an old efadv.h can use what a newer library has.

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdint>
#include <optional>

#include <verbench/verbs/provider_library.hpp>

namespace verbench::detail::efa {

template <class Function>
Function* find(const char* name) noexcept {
  return provider_function<Function>("libefa.so.1", name, "EFA_1.1");
}

/// A library reports only the capabilities that it knows. rdma-core 44 knows the first two.
enum class capability : std::uint8_t {
  rdma_read = 1,
  rnr_retry = 2,
  rdma_write = 8,
  unsolicited_write = 16,
};

/// efadv_device_attr.
struct device_attr {
  std::uint64_t comp_mask;
  std::uint32_t max_sq_wr;
  std::uint32_t max_rq_wr;
  std::uint16_t max_sq_sge;
  std::uint16_t max_rq_sge;
  std::uint16_t inline_buf_size;
  std::uint16_t inline_buf_size_ex;
  std::uint32_t device_caps;
  std::uint32_t max_rdma_size;

  [[nodiscard]] bool has(capability wanted) const {
    return (device_caps & static_cast<std::uint32_t>(wanted)) != 0;
  }

  /// Only the WQEs of 128 bytes, which hold more inline data, have room for any in a write.
  [[nodiscard]] bool has_long_wqes() const { return inline_buf_size_ex > inline_buf_size; }
};

/// Empty on another vendor's device.
inline std::optional<device_attr> query(ibv_context* context) noexcept {
  auto* const call = find<int(ibv_context*, device_attr*, std::uint32_t)>("efadv_query_device");
  device_attr found{};
  if (call == nullptr || call(context, &found, sizeof found) != 0) return std::nullopt;
  return found;
}

/// efadv_qp_init_attr. A library refuses a flag or a service level that it does not know.
struct qp_init_attr {
  static constexpr std::uint16_t unsolicited_write = 1;
  static constexpr std::uint16_t inline_write = 2;

  std::uint64_t comp_mask = 0;
  std::uint32_t driver_qp_type = 0;  ///< SRD.
  std::uint16_t flags = 0;
  std::uint8_t service_level = 0;
  std::uint8_t reserved = 0;
};

/// Returns null, with errno, on failure and on another vendor's device.
inline ibv_qp* create_srd_qp(ibv_qp_init_attr_ex& request, qp_init_attr own) noexcept {
  auto* const create =
      find<ibv_qp*(ibv_context*, ibv_qp_init_attr_ex*, qp_init_attr*, std::uint32_t)>(
          "efadv_create_qp_ex");
  ibv_context* const context = request.pd->context;
  const std::optional<device_attr> device = query(context);
  constexpr auto writes = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  const bool inlines_writes =
      request.cap.max_inline_data != 0 && (request.send_ops_flags & writes) != 0;
  if (inlines_writes) own.flags |= qp_init_attr::inline_write;
  // libefa takes that flag on any device, and then writes WQEs that are too long for an older one.
  if (create != nullptr && device && (!inlines_writes || device->has_long_wqes()))
    return create(context, &request, &own, sizeof own);
  errno = EOPNOTSUPP;
  return nullptr;
}

}  // namespace verbench::detail::efa
