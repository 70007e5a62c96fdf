#pragma once
// Linux's efa driver. It provides the memory of the rings, which the library then maps.

#include <rdma/efa-abi.h>

#include "../model/driver.hpp"
#include "../model/registers.hpp"
#include "../model/sysfs.hpp"
#include "send_queue.hpp"

namespace rig::efa {

inline constexpr pci_function pci{"efa", 0x1d0f, 0xefa1, "7: unspecified"};

class driver final : public rig::driver {
 public:
  void get_context(const exchange& data) override {
    efa_ibv_alloc_ucontext_resp response{};
    response.cmds_supp_udata_mask =
        EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE | EFA_USER_CMDS_SUPP_UDATA_CREATE_AH;
    response.sub_cqs_per_cq = 1;
    response.inline_buf_size = sizeof(send_wqe::buffers);
    response.max_llq_size = max_send_depth * sizeof(send_wqe);
    response.max_tx_batch = 16;
    response.min_sq_wr = 16;
    data.reply(response);
  }

  void query_device(ib_uverbs_ex_query_device_resp& device, const exchange& data) override {
    efa_ibv_ex_query_device_resp response{};
    response.max_sq_wr = max_send_depth;
    response.max_rq_wr = max_receive_depth;
    response.max_sq_sge = 2;
    response.max_rq_sge = 3;
    response.max_rdma_size = has(capability::read | capability::write) ? max_rdma_size : 0;
    response.device_caps = capabilities_;
    data.reply(response);

    ib_uverbs_query_device_resp& base = device.base;
    base.vendor_id = pci.vendor;
    base.vendor_part_id = pci.part;
    base.max_qp_wr = max_send_depth;
    base.max_sge = response.max_sq_sge;
    base.max_sge_rd = 1;
    base.max_cqe = max_receive_depth;
  }

  void query_port(ib_uverbs_query_port_resp& port, u32 /*device*/) override {
    port.link_layer = IBV_LINK_LAYER_UNSPECIFIED;
    port.max_msg_sz = max_send_size;
    port.lmc = 1;
  }

  void alloc_pd(u32 handle, const exchange& data) override {
    efa_ibv_alloc_pd_resp response{};
    response.pdn = static_cast<u16>(handle);
    data.reply(response);
  }

  void create_cq(completion_queue& cq, u32 cqes, const exchange& data) override {
    const auto request = data.read<efa_ibv_create_cq>();
    require(cqes <= max_receive_depth && std::has_single_bit(cqes) &&
            request.cq_entry_size <= sizeof(cqe));
    require(cq.channel < 0 || has(capability::cq_events), EOPNOTSUPP);
    cq.cqes = new_ring(cqes * request.cq_entry_size, request.cq_entry_size);
    efa_ibv_create_cq_resp response{};
    response.comp_mask = EFA_CREATE_CQ_RESP_DB_OFF;
    response.cq_idx = static_cast<u16>(cq.handle);
    response.q_mmap_key = offer(pointer_to(cq.cqes.address));
    response.q_mmap_size = u64{cqes} * cq.cqes.stride;
    response.db_mmap_key = offer_doorbell([&cq](u32 doorbell) { ring_cq_doorbell(cq, doorbell); });
    data.reply(response);
  }

  void create_qp(queue_pair& qp, u8 verbs_type, const exchange& data) override {
    const auto request = data.read<create_qp_request>();
    require((verbs_type == IBV_QPT_UD || verbs_type == IBV_QPT_DRIVER) && qp.srq == 0, EOPNOTSUPP);
    require(request.flags == 0 ||
                (request.flags == unsolicited_writes && has(capability::unsolicited_write)),
            EOPNOTSUPP);
    require(qp.attributes.cap.max_inline_data <= sizeof(send_wqe::buffers));
    qp.type = verbs_type == IBV_QPT_UD ? transport::ud : transport::srd;
    qp.flags = request.flags;
    // Until it is told otherwise, a device that can resend to a receiver that is not ready always
    // does.
    qp.attributes.rnr_retry = has(capability::rnr_retry) ? 7 : 0;

    efa_ibv_create_qp_resp response{};
    if (request.rq_ring_size != 0) {
      qp.receives = new_ring(request.rq_ring_size, sizeof(receive_descriptor));
      response.rq_mmap_key = offer(pointer_to(qp.receives.address));
      response.rq_mmap_size = request.rq_ring_size;
      response.rq_db_mmap_key =
          offer_doorbell([&qp](u32 doorbell) { ring_receive_doorbell(qp, doorbell); });
    }
    if (request.sq_ring_size != 0) {
      const ring wqes = new_ring(request.sq_ring_size, sizeof(send_wqe));
      send_queue* const queue =
          (send_queues_[qp.handle] = std::make_shared<send_queue>(qp, wqes)).get();
      response.llq_desc_mmap_key = offer(pointer_to(wqes.address));
      response.sq_db_mmap_key =
          offer_doorbell([queue](u32 doorbell) { queue->ring_doorbell(doorbell); });
    }
    data.reply(response);
    trace("create_qp",
          "qpn={} device={} type={} flags={} sl={} max_inline={} send_cq={} recv_cq={}",
          qp.number(), qp.device, name(qp.type), qp.flags, request.service_level,
          qp.attributes.cap.max_inline_data, qp.send_cq, qp.recv_cq);
  }

  void modify_qp(queue_pair& qp, const exchange& /*data*/) override {
    require(qp.attributes.rnr_retry == 0 || has(capability::rnr_retry), EOPNOTSUPP);
    if (qp.state() == IBV_QPS_ERR) flush_receives(qp);
    if (qp.state() != IBV_QPS_RESET) return;
    qp.receives.count = qp.receives.doorbell = 0;
    if (send_queues_.contains(qp.handle)) send_queues_.at(qp.handle)->rewind();
  }

  void destroy_qp(queue_pair& qp) override { send_queues_.erase(qp.handle); }

  /// The GID alone says where the peer is.
  void create_ah(address_handle& ah, const exchange& data) override {
    require(ah.gid != decltype(ah.gid){});
    efa_ibv_create_ah_resp response{};
    response.efa_address_handle = static_cast<u16>(ah.handle);
    data.reply(response);
  }

 private:
  static constexpr u32 max_send_depth = 4096;
  static constexpr u32 max_receive_depth = 32768;

  /// Older kernel headers lack the last two fields.
  struct create_qp_request {
    u32 comp_mask;
    u32 rq_ring_size;
    u32 sq_ring_size;
    u32 driver_qp_type;
    u16 flags;
    u8 service_level;
  };

  /// All, except those that the setting names.
  static u32 offered_capabilities() {
    constexpr std::array<std::pair<std::string_view, u32>, 5> named{
        {{"read", capability::read},
         {"write", capability::write | capability::unsolicited_write},
         {"unsolicited", capability::unsolicited_write},
         {"rnr-retry", capability::rnr_retry},
         {"events", capability::cq_events}}};
    u32 offered = 0;
    u32 withheld = 0;
    for (const auto& [word, bits] : named) {
      offered |= bits;
      if (text_setting("EFA_LACKS", "").find(word) != std::string::npos) withheld |= bits;
    }
    return offered & ~withheld;
  }

  [[nodiscard]] bool has(u32 wanted) const { return (capabilities_ & wanted) != 0; }

  static ring new_ring(u32 bytes, u32 stride) {
    return {address_of(new_memory(bytes)), bytes / stride, stride};
  }

  u64 offer_doorbell(std::function<void(u32)> on_ring) {
    return offer(
        process_wide<register_pages>().add({.on_store = [on_ring](u32 offset, byte_view stored) {
          if (offset == 0 && stored.size() == sizeof(u32)) return on_ring(load<u32>(stored));
          violation("bad-register", "a store of {} bytes at offset {:#x} of a doorbell's page",
                    stored.size(), offset);
        }}));
  }

  u32 capabilities_ = offered_capabilities();
  std::map<u32, std::shared_ptr<send_queue>> send_queues_;
};

}  // namespace rig::efa
