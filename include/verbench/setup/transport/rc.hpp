#pragma once
// RC: one connected QP for each peer QP, with ibv_modify_qp or through rdma_cm.

#include <verbench/setup/connect_rdma_cm.hpp>
#include <verbench/setup/transport/connected.hpp>

namespace verbench::detail {

template <>
inline constexpr transport_setup setup_for<connection_kind::rc>{
    create_qps, publish_qps, connect_each_qp, connect_by_rdma_cm,
    [](ibv_context*, const ibv_device_attr_ex& device) {
      return device.odp_caps.per_transport_caps.rc_odp_caps;
    }};

}  // namespace verbench::detail
