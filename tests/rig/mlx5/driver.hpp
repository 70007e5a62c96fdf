#pragma once
// Linux's mlx5_ib driver, for a ConnectX-5 with one InfiniBand port.

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "../model/driver.hpp"
#include "../model/qp_states.hpp"
#include "../model/sysfs.hpp"
#include "uar.hpp"

namespace rig::mlx5 {

inline constexpr pci_function pci{"mlx5_core", 0x15b3, 4119, "1: CA"};

class driver final : public rig::driver {
 public:
  driver() { flush_periodically(qps_); }

  void get_context(const exchange& data) override {
    mlx5_ib_alloc_ucontext_resp response{};
    response.response_length = sizeof response;
    response.qp_tab_size = 1 << 17;
    response.bf_reg_size = register_size;
    response.tot_bfregs = 0;  // The library then allocates UAR pages by ioctl, and deals them out.
    response.log_uar_size = std::countr_zero(page_size);
    response.num_uars_per_page = 1;
    response.cache_line_size = 64;
    response.max_sq_desc_sz = 1024;
    response.max_rq_desc_sz = 512;
    response.max_send_wqebb = response.max_recv_wr = response.max_srq_recv_wr = max_depth;
    response.num_ports = 1;
    response.cqe_version = 1;
    response.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE;
    response.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET;
    response.clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1;
    data.reply(response);
  }

  void query_device(ib_uverbs_ex_query_device_resp& device, const exchange& data) override {
    ib_uverbs_query_device_resp& base = device.base;
    base.fw_ver = u64{16} << 32 | 35 << 16 | 1012;
    base.vendor_id = 0x02c9;  // Mellanox's OUI, and not its PCI vendor ID.
    base.vendor_part_id = pci.part;
    base.device_cap_flags = IBV_DEVICE_XRC | IBV_DEVICE_RC_RNR_NAK_GEN;
    base.max_qp_wr = max_depth;
    base.max_sge = base.max_sge_rd = base.max_srq_sge = 30;
    base.max_cqe = max_cqes;
    base.max_qp_rd_atom = base.max_qp_init_rd_atom = max_read_depth;
    base.max_res_rd_atom = base.max_qp * max_read_depth;
    base.atomic_cap = IBV_ATOMIC_HCA;
    base.max_srq = base.max_qp;
    base.max_srq_wr = max_depth - 1;
    base.local_ca_ack_delay = 16;
    device.device_cap_flags_ex = base.device_cap_flags;
    device.timestamp_mask = timestamp_mask;
    device.hca_core_clock = clock_khz;

    mlx5_ib_query_device_resp response{};
    response.response_length = sizeof response;
    response.flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_SCAT2CQE_DCT;
    if (places_out_of_order_) response.flags |= out_of_order_capability;
    response.dci_streams_caps = {max_log_streams_, max_log_streams_};
    data.reply(response);
  }

  void query_port(ib_uverbs_query_port_resp& port, u32 device) override {
    port.link_layer = IBV_LINK_LAYER_INFINIBAND;
    port.max_msg_sz = max_message_size;
    port.lid = lid_of(device);
    port.sm_lid = lid_of(0);
  }

  void alloc_pd(u32 handle, const exchange& data) override {
    data.reply(mlx5_ib_alloc_pd_resp{handle});
  }

  void create_cq(completion_queue& cq, u32 cqes, const exchange& data) override {
    const auto request = data.read<mlx5_ib_create_cq>();
    require(cqes <= max_cqes && (request.cqe_size == 64 || request.cqe_size == 128));
    require(request.cqe_comp_en == 0, EOPNOTSUPP);
    cq.cqes = {request.buf_addr, std::bit_ceil(cqes + 1), request.cqe_size, request.db_addr};
    data.reply(mlx5_ib_create_cq_resp{cq.handle, 0});
  }

  void create_srq(shared_receive_queue& srq, u32 wrs, u32 sges, const exchange& data) override {
    const auto request = data.read<mlx5_ib_create_srq>();
    require(wrs < max_depth);
    const u32 stride = std::bit_ceil(segment_size * (1 + std::max(sges, 1U)));
    srq.wqes = {request.buf_addr, std::bit_ceil(wrs + 1), stride, request.db_addr};
    srq.user_index = request.uidx;
    data.reply(mlx5_ib_create_srq_resp{srq.handle, 0});
  }

  void create_qp(queue_pair& qp, u8 verbs_type, const exchange& data) override {
    const auto request = data.read<mlx5_ib_create_qp>();
    qp.type = transport_of(verbs_type, request.flags);
    qp.flags = request.flags;
    qp.user_index = request.uidx;
    require(request.sq_wqe_count <= max_depth && request.rq_wqe_count <= max_depth);
    if (qp.type == transport::dct) {
      require(qp.srq != 0 && fabric().cqs.find(qp.recv_cq) != nullptr);
      qp.dc_key = request.access_key;
    }
    if (request.flags & MLX5_QP_FLAG_DCI_STREAM) {
      require(max_log_streams_ != 0 && request.dci_streams.log_num_concurent <= max_log_streams_ &&
                  request.dci_streams.log_num_errored <= max_log_streams_,
              EOPNOTSUPP);
      qp.dci_streams = 1U << request.dci_streams.log_num_concurent;
    }
    // The send queue follows the receive queue, and so does its word of the doorbell record.
    qp.receives = {request.buf_addr, request.rq_wqe_count, 1U << request.rq_wqe_shift,
                   request.db_addr};
    if (request.sq_wqe_count != 0) {
      require(request.bfreg_index < uars_.size());
      const ring blocks{request.buf_addr + (u64{qp.receives.entries} * qp.receives.stride),
                        request.sq_wqe_count, block_size, request.db_addr + sizeof(u32)};
      send_queues_[qp.number()] = std::make_shared<send_queue>(qp, blocks, request.bfreg_index);
    }
    qps_->push_back(&qp);
    trace("create_qp",
          "qpn={} device={} type={} flags={} uar={} sq_blocks={} rq_entries={} max_inline={} "
          "signals_all={:d} streams={} send_cq={} recv_cq={} srq={}",
          qp.number(), qp.device, name(qp.type), qp.flags, request.bfreg_index,
          request.sq_wqe_count, request.rq_wqe_count, qp.attributes.cap.max_inline_data,
          qp.signals_all, qp.dci_streams, qp.send_cq, qp.recv_cq, qp.srq);
  }

  void modify_qp(queue_pair& qp, const exchange& data) override {
    require(data.read<mlx5_ib_modify_qp>().comp_mask == 0 || places_out_of_order_, EOPNOTSUPP);
    const auto queue = send_queues_.find(qp.number());
    if (qp.state() == IBV_QPS_RESET) {
      qp.receives.count = 0;
      if (queue != send_queues_.end()) queue->second = queue->second->emptied();
    }
    if (qp.state() == IBV_QPS_ERR) flush_receives(qp);
    mlx5_ib_modify_qp_resp response{};
    response.response_length = sizeof response;
    if (qp.type == transport::dct && qp.state() == IBV_QPS_RTR) response.dctn = qp.number();
    data.reply(response);
  }

  void destroy_qp(queue_pair& qp) override {
    if (const auto queue = send_queues_.extract(qp.number())) {
      queue.mapped()->check_all_were_rung();
      uars_.at(queue.mapped()->uar())->forget(qp.number());
    }
    std::erase(*qps_, &qp);
  }

  bool reg_dmabuf_mr(const ioctl_command& command, u64 iova) override {
    if (load<u32>(command.input(first_driver_id)) == 0) return false;
    require(iova % page_size == 0, EOPNOTSUPP);
    require(has_data_direct_);
    return true;
  }

  void ioctl(const ioctl_command& command) override {
    if (command.is(UVERBS_OBJECT_DEVICE, get_data_direct_path)) {
      require(has_data_direct_, ENODEV);
      return store(command.output(first_driver_id),
                   std::to_array("/devices/pci0000:16/0000:16:01.0/0000:17:00.0"));
    }
    if (command.is(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY)) return;
    if (places_out_of_order_ && command.is(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER))
      return query_hca_caps(command);
    require(command.is(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC), ENOTTY);
    const auto number = static_cast<u32>(uars_.size());
    uar_page* const uar =
        uars_.emplace_back(std::make_unique<uar_page>(number, send_queues_)).get();
    void* const page = process_wide<register_pages>().add(
        {.on_store = [uar](u32 offset, byte_view stored) { uar->on_store(offset, stored); }});
    command.set_handle(MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, number);
    store(command.output(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID), number);
    store(command.output(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET), offer(page));
    store(command.output(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH), u32{page_size});
  }

  void* map(u64 offset) override {
    const u64 command = offset / page_size >> 8;
    if (command == MLX5_IB_MMAP_CORE_CLOCK) return process_wide<register_pages>().add(clock_page());
    if (command != MLX5_IB_MMAP_CLOCK_INFO) return rig::driver::map(offset);
    void* const page = new_memory(page_size);
    store({static_cast<u8*>(page), page_size}, clock_info());
    return page;
  }

 private:
  using qp_list = std::vector<queue_pair*>;

  static constexpr u32 max_depth = 32768;
  static constexpr u32 max_cqes = (1 << 22) - 1;
  static constexpr u32 out_of_order_capability = 1 << 4;  // Older kernel headers lack it.
  // Older kernel headers lack Data Direct too. Each of its two methods has one attribute of mlx5's.
  static constexpr u32 first_driver_id = 1U << UVERBS_ID_NS_SHIFT;
  static constexpr u32 get_data_direct_path = first_driver_id + 1;

  static transport transport_of(u8 verbs_type, u32 flags) {
    switch (verbs_type) {
      case IBV_QPT_RC: return transport::rc;
      case IBV_QPT_UC: return transport::uc;
      case IBV_QPT_UD: return transport::ud;
      case IBV_QPT_XRC_SEND: return transport::xrc_send;
      case IBV_QPT_XRC_RECV: return transport::xrc_recv;
      case IBV_QPT_DRIVER: return flags & MLX5_QP_FLAG_TYPE_DCT ? transport::dct : transport::dci;
      default: throw refusal{EOPNOTSUPP};
    }
  }

  /// libmlx5 asks the firmware which types of QP can place data out of order: here RC, DC and XRC.
  static void query_hca_caps(const ioctl_command& command) {
    constexpr std::array<u8, 2> query_hca_cap{0x01, 0x00};
    constexpr std::size_t dp_ordering_byte = 0x76;
    const byte_view request = command.input(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
    require(load<std::array<u8, 2>>(request) == query_hca_cap, EOPNOTSUPP);
    const std::span<u8> caps = command.output(MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT);
    std::ranges::fill(caps, 0);
    caps[dp_ordering_byte] = 0b0011'1000;
  }

  /// Posting a receive rings no doorbell, so the NIC has to look for those of a QP in error.
  static void flush_periodically(std::weak_ptr<qp_list> weak) {
    const std::shared_ptr<qp_list> qps = weak.lock();
    if (!qps) return;
    for (queue_pair* qp : *qps)
      if (qp->state() == IBV_QPS_ERR) flush_receives(*qp);
    schedule(now() + 20ms, [weak] { flush_periodically(weak); });
  }

  bool places_out_of_order_ = number_setting("OUT_OF_ORDER") != 0;
  bool has_data_direct_ = number_setting("DATA_DIRECT") != 0;
  u8 max_log_streams_ = static_cast<u8>(number_setting("MAX_LOG_DCI_STREAMS", "4"));
  std::shared_ptr<qp_list> qps_ = std::make_shared<qp_list>();
  send_queues send_queues_;
  std::vector<std::unique_ptr<uar_page>> uars_;
};

}  // namespace rig::mlx5
