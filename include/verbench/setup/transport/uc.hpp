#pragma once
// UC: one connected QP for each peer QP. rdma_cm has no UC.

#include <verbench/setup/transport/connected.hpp>

namespace verbench::detail {

template <>
inline constexpr transport_setup setup_for<connection_kind::uc>{
    create_qps, publish_qps, connect_each_qp, nullptr,
    [](ibv_context*, const ibv_device_attr_ex& device) {
      return device.odp_caps.per_transport_caps.uc_odp_caps;
    }};

}  // namespace verbench::detail
