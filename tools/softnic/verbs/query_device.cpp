// The capabilities and limits that a device reports.

#include <algorithm>
#include <cstring>

#include <verbench/version.hpp>

#include "softnic/verbs/device.hpp"
#include "softnic/verbs/port.hpp"

namespace softnic {

int query_device(ibv_context* base, const ibv_query_device_ex_input* /*input*/,
                 ibv_device_attr_ex* attributes, std::size_t size) {
  const profile& nic = context::of(base).nic();
  ibv_device_attr_ex limits{};
  ibv_query_device(base, &limits.orig_attr);
  limits.device_cap_flags_ex = limits.orig_attr.device_cap_flags;
  limits.phys_port_cnt_ex = limits.orig_attr.phys_port_cnt;
  if (nic.has_on_demand_paging) {
    constexpr std::uint32_t ud =
        IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
    constexpr std::uint32_t uc =
        IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE;
    constexpr std::uint32_t rc = ud | uc | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
    limits.odp_caps = {IBV_ODP_SUPPORT, {rc, uc, ud}};
    limits.xrc_odp_caps = rc;
  }
  if (nic.has_raw_packets)
    limits.packet_pacing_caps = {min_rate_kbps, max_rate_kbps, 1U << IBV_QPT_RAW_PACKET};
  std::memset(attributes, 0, size);
  std::memcpy(attributes, &limits, std::min(size, sizeof limits));
  return 0;
}

}  // namespace softnic

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  const softnic::device& model = *softnic::context::of(context).model;
  const softnic::profile& nic = model.nic();
  ibv_device_attr& limits = *device_attr = {};
  verbench::version.copy(limits.fw_ver, sizeof limits.fw_ver - 1);
  limits.node_guid = limits.sys_image_guid = ibv_get_device_guid(context->device);
  limits.max_mr_size = ~std::uint64_t{0};
  limits.page_size_cap = ~std::uint64_t{0xfff};
  limits.vendor_id = nic.vendor_id;
  limits.vendor_part_id = nic.part_id;
  limits.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN;
  if (nic.has_xrc) limits.device_cap_flags |= IBV_DEVICE_XRC;
  if (nic.has_raw_packets) limits.device_cap_flags |= IBV_DEVICE_MANAGED_FLOW_STEERING;
  limits.max_qp = softnic::max_queue_pairs;
  limits.max_qp_wr = softnic::max_queue_depth;
  limits.max_sge = softnic::max_sges;
  limits.max_sge_rd = nic.read_sges;
  limits.max_cq = limits.max_pd = limits.max_ah = 1 << 16;
  limits.max_cqe = nic.max_cqe;
  limits.max_mr = softnic::max_mrs;
  limits.max_qp_rd_atom = nic.responder_reads;
  limits.max_qp_init_rd_atom = nic.initiator_reads;
  limits.max_res_rd_atom = limits.max_qp * nic.responder_reads;
  limits.atomic_cap = nic.has_atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE;
  if (nic.has_srq) {
    limits.max_srq = 1 << 16;
    limits.max_srq_wr = softnic::max_queue_depth;
    limits.max_srq_sge = softnic::max_sges;
  }
  if (nic.has_ud) {
    limits.max_mcast_grp = limits.max_mcast_qp_attach = limits.max_total_mcast_qp_attach =
        softnic::max_attachments;
  }
  limits.max_pkeys = softnic::partition_keys.size();
  limits.phys_port_cnt = static_cast<std::uint8_t>(model.ports.size());
  return 0;
}
