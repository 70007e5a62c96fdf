#pragma once
// The core of Linux's RDMA subsystem, as one open device sees it.

#include <rdma/ib_user_ioctl_cmds.h>
#include <sys/eventfd.h>

#include <map>
#include <memory>

#include "dma.hpp"
#include "driver.hpp"
#include "events.hpp"
#include "gpus.hpp"
#include "qp_states.hpp"

namespace rig {

class open_device {
 public:
  open_device(u32 device, int fd, std::unique_ptr<driver> vendor)
      : origin_{::getpid(), fd, device}, driver_(std::move(vendor)) {}
  open_device(const open_device&) = delete;
  open_device& operator=(const open_device&) = delete;

  ~open_device() {
    for (queue_pair& qp : fabric().qps.all())
      if (owns(qp)) driver_->destroy_qp(qp);
    release_all(fabric().qps, fabric().srqs, fabric().cqs, fabric().mrs, fabric().ahs,
                fabric().domains);
  }

  [[nodiscard]] u32 device() const { return origin_.device; }
  [[nodiscard]] pid_t owner() const { return origin_.owner; }
  void* map(u64 offset) { return driver_->map(offset); }

  void ioctl(const ioctl_command& command) {
    if (command.is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT)) {
      // write() can open a context too, but libibverbs then drops IBV_ACCESS_RELAXED_ORDERING.
      store(command.output(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS), u32{8});
      store(command.output(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT),
            u64{IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS});
      driver_->get_context(
          {command.input(UVERBS_ATTR_UHW_IN), command.output(UVERBS_ATTR_UHW_OUT)});
    } else if (command.is(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC)) {
      command.set_handle(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE,
                         static_cast<u64>(::eventfd(0, EFD_CLOEXEC)));
    } else if (command.is(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR)) {
      reg_dmabuf_mr(command);
    } else {
      driver_->ioctl(command);
    }
  }

  void write(write_command command) {
    created_ = nullptr;
    try {
      dispatch(command);
    } catch (const refusal&) {
      if (created_ != nullptr) release(*created_);
      throw;
    }
  }

 private:
  void dispatch(write_command& command) {
    constexpr u32 extended = IB_USER_VERBS_CMD_FLAG_EXTENDED;
    const exchange& core = command.core;
    switch (command.number()) {
      case IB_USER_VERBS_CMD_QUERY_DEVICE:
      case extended | IB_USER_VERBS_EX_CMD_QUERY_DEVICE: return query_device(command);
      case IB_USER_VERBS_CMD_QUERY_PORT: return query_port(core);
      case IB_USER_VERBS_CMD_ALLOC_PD: return alloc_pd(command);
      case IB_USER_VERBS_CMD_OPEN_XRCD: return core.reply(fabric().domains.add(origin_).handle);
      case IB_USER_VERBS_CMD_REG_MR: return reg_mr(core);
      case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: return core.reply(create_channel());
      case IB_USER_VERBS_CMD_CREATE_CQ:
      case extended | IB_USER_VERBS_EX_CMD_CREATE_CQ: return create_cq(command);
      case IB_USER_VERBS_CMD_CREATE_SRQ: return create_srq<ib_uverbs_create_srq>(command);
      case IB_USER_VERBS_CMD_CREATE_XSRQ: return create_srq<ib_uverbs_create_xsrq>(command);
      case IB_USER_VERBS_CMD_CREATE_QP:
      case extended | IB_USER_VERBS_EX_CMD_CREATE_QP: return create_qp(command);
      case IB_USER_VERBS_CMD_MODIFY_QP:
      case extended | IB_USER_VERBS_EX_CMD_MODIFY_QP: return modify_qp(command);
      case IB_USER_VERBS_CMD_QUERY_QP: return query_qp(core);
      case IB_USER_VERBS_CMD_CREATE_AH: return create_ah(command);
      case IB_USER_VERBS_CMD_DESTROY_QP: return destroy_qp(core);
      case IB_USER_VERBS_CMD_DESTROY_CQ: return destroy_cq(core);
      case IB_USER_VERBS_CMD_DESTROY_SRQ:
        return release(fabric().srqs.get(core.read<ib_uverbs_destroy_srq>().srq_handle));
      case IB_USER_VERBS_CMD_DESTROY_AH: return release(fabric().ahs.get(core.read<u32>()));
      case IB_USER_VERBS_CMD_DEREG_MR: return dereg_mr(core.read<u32>());
      case IB_USER_VERBS_CMD_DEALLOC_PD:
      case IB_USER_VERBS_CMD_CLOSE_XRCD: return release(fabric().domains.get(core.read<u32>()));
      default: throw refusal{EOPNOTSUPP};
    }
  }

  [[nodiscard]] bool owns(const object& made) const {
    return made.owner == origin_.owner && made.context == origin_.context;
  }

  static void release(object& made) { made.owner = 0; }

  void release_all(auto&... tables) const {
    const auto release_own = [this](auto& objects) {
      for (object& made : objects.all())
        if (owns(made)) release(made);
    };
    (release_own(tables), ...);
  }

  template <class Object>
  Object& create(table<Object>& objects) {
    Object& made = objects.add(origin_);
    created_ = &made;
    return made;
  }

  void query_device(const write_command& command) {
    ib_uverbs_ex_query_device_resp response{};
    const std::array gid = gid_of(device());
    response.base.node_guid = load<u64>(byte_view(gid).last(8));
    response.base.sys_image_guid = response.base.node_guid;
    response.base.max_mr_size = ~u64{0};
    response.base.page_size_cap = ~(page_size - 1);
    response.base.max_qp = response.base.max_cq = response.base.max_mr = response.base.max_pd =
        response.base.max_ah = table<object>::capacity;
    response.base.max_pkeys = 1;
    response.base.phys_port_cnt = 1;
    response.response_length = static_cast<u32>(std::min(sizeof response, command.core.out.size()));
    driver_->query_device(response, command.driver);
    command.core.reply(response);
  }

  void query_port(const exchange& core) {
    require(core.read<ib_uverbs_query_port>().port_num == 1);
    ib_uverbs_query_port_resp port{};
    port.state = IBV_PORT_ACTIVE;
    port.phys_state = 5;  // LinkUp
    port.max_mtu = port.active_mtu = IBV_MTU_4096;
    port.gid_tbl_len = port.pkey_tbl_len = 1;
    port.max_vl_num = 1;
    port.active_width = 2;   // 4X
    port.active_speed = 32;  // EDR
    driver_->query_port(port, device());
    core.reply(port);
  }

  void alloc_pd(write_command& command) {
    command.split<ib_uverbs_alloc_pd, ib_uverbs_alloc_pd_resp>();
    const u32 handle = fabric().domains.add(origin_).handle;
    driver_->alloc_pd(handle, command.driver);
    command.core.reply(handle);
  }

  memory_region& add_mr(u32 pd_handle, u32 access, u64 iova, u64 length,
                        const softnic::gpu_pages& pages) {
    require(pages.error == 0, pages.error);
    require((access & IBV_ACCESS_LOCAL_WRITE) != 0 ||
            (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) == 0);
    const u32 pd = fabric().domains.get(pd_handle).handle;
    memory_region& mr = create(fabric().mrs);
    mr.pd = pd;
    mr.access = access;
    mr.address = address_of(pages.bytes.get());
    mr.iova = iova;
    mr.length = length;
    if (pages.bytes) device_memory_[mr.handle] = pages.bytes;
    return mr;
  }

  static std::string gpu_field(const softnic::gpu_pages& pages) {
    return pages.gpu ? fmt::format(" gpu={}", *pages.gpu) : "";
  }

  void reg_mr(const exchange& core) {
    const auto request = core.read<ib_uverbs_reg_mr>();
    const u32 access = request.access_flags;
    require((access & IBV_ACCESS_ON_DEMAND) == 0, EOPNOTSUPP);
    const u64 lead = request.start % page_size;
    require(::msync(pointer_to(request.start - lead), request.length + lead, MS_ASYNC) == 0,
            EFAULT);
    const auto pages = softnic::pin_peer_memory(gpu_setup(), request.start, request.length, access);
    memory_region& mr = add_mr(request.pd_handle, access, request.hca_va, request.length, pages);
    if (!pages.bytes) mr.address = request.start;
    trace("reg_mr", "key={} length={} access={}{}", key_of(mr), mr.length, access,
          gpu_field(pages));
    core.reply(std::array{mr.handle, key_of(mr), key_of(mr)});
  }

  void reg_dmabuf_mr(const ioctl_command& command) {
    const auto offset = load<u64>(command.input(UVERBS_ATTR_REG_DMABUF_MR_OFFSET));
    const auto length = load<u64>(command.input(UVERBS_ATTR_REG_DMABUF_MR_LENGTH));
    const auto iova = load<u64>(command.input(UVERBS_ATTR_REG_DMABUF_MR_IOVA));
    const auto fd = load<int>(command.input(UVERBS_ATTR_REG_DMABUF_MR_FD));
    const auto access = load<u32>(command.input(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS));
    const bool is_data_direct = driver_->reg_dmabuf_mr(command, iova);
    const auto pages = softnic::pin_dmabuf(gpu_setup(), fd, offset, length, iova, access);
    const memory_region& mr =
        add_mr(command.handle(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE), access, iova, length, pages);
    trace("reg_dmabuf_mr", "key={} offset={} length={} iova={} access={} data_direct={:d}{}",
          key_of(mr), offset, length, iova, access, is_data_direct, gpu_field(pages));
    command.set_handle(UVERBS_ATTR_REG_DMABUF_MR_HANDLE, mr.handle);
    store(command.output(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY), key_of(mr));
    store(command.output(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY), key_of(mr));
  }

  void dereg_mr(u32 handle) {
    release(fabric().mrs.get(handle));
    device_memory_.erase(handle);
  }

  void create_cq(write_command& command) {
    command.split<ib_uverbs_create_cq, ib_uverbs_create_cq_resp>();
    const auto request = command.read_as_extended<ib_uverbs_ex_create_cq>();
    completion_queue& cq = create(fabric().cqs);
    cq.user_handle = request.user_handle;
    cq.channel = request.comp_channel;
    cq.ignores_overrun = request.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
    driver_->create_cq(cq, request.cqe, command.driver);
    trace("create_cq", "cqn={} entries={} cqe_size={} flags={}", cq.handle, cq.cqes.entries,
          cq.cqes.stride, request.flags);
    ib_uverbs_ex_create_cq_resp response{};
    response.base.cq_handle = cq.handle;
    response.base.cqe = request.cqe;
    response.response_length = sizeof response;
    command.core.reply(response);
  }

  static void destroy_cq(const exchange& core) {
    completion_queue& cq = fabric().cqs.get(core.read<ib_uverbs_destroy_cq>().cq_handle);
    for (const queue_pair& qp : fabric().qps.all())
      require(qp.owner != cq.owner || (qp.send_cq != cq.handle && qp.recv_cq != cq.handle), EBUSY);
    // libibverbs waits until this many events are acknowledged. The rig does not see them being
    // read.
    core.reply(
        ib_uverbs_destroy_cq_resp{pointer_to<ibv_cq>(cq.user_handle)->comp_events_completed, 0});
    release(cq);
  }

  template <class Request>
  void create_srq(write_command& command) {
    command.split<Request, ib_uverbs_create_srq_resp>();
    const auto request = command.core.read<Request>();
    shared_receive_queue& srq = create(fabric().srqs);
    srq.pd = fabric().domains.get(request.pd_handle).handle;
    if constexpr (requires { request.cq_handle; }) {
      if (request.srq_type == IBV_SRQT_XRC) srq.xrc_cq = request.cq_handle;
    }
    driver_->create_srq(srq, request.max_wr, request.max_sge, command.driver);
    command.core.reply(std::array{srq.handle, request.max_wr, request.max_sge, srq.handle});
  }

  void create_qp(write_command& command) {
    command.split<ib_uverbs_create_qp, ib_uverbs_create_qp_resp>();
    const auto request = command.read_as_extended<ib_uverbs_ex_create_qp>();
    require(request.create_flags == 0, EOPNOTSUPP);
    queue_pair& qp = create(fabric().qps);
    qp.pd = fabric().domains.get(request.pd_handle).handle;
    qp.send_cq = request.send_cq_handle;
    qp.recv_cq = request.recv_cq_handle;
    qp.srq = request.is_srq ? fabric().srqs.get(request.srq_handle).handle : 0;
    qp.signals_all = request.sq_sig_all;
    qp.attributes.cap = {request.max_send_wr, request.max_recv_wr, request.max_send_sge,
                         request.max_recv_sge, request.max_inline_data};
    driver_->create_qp(qp, request.qp_type, command.driver);
    ib_uverbs_ex_create_qp_resp response{};
    response.base.qp_handle = qp.handle;
    response.base.qpn = qp.type == transport::dct ? 0 : qp.number();  // A DCT's comes at RTR.
    copy_capacities(qp.attributes.cap, response.base);
    response.response_length = sizeof response;
    command.core.reply(response);
  }

  static void copy_capacities(const ibv_qp_cap& from, auto& to) {
    to.max_send_wr = from.max_send_wr;
    to.max_recv_wr = from.max_recv_wr;
    to.max_send_sge = from.max_send_sge;
    to.max_recv_sge = from.max_recv_sge;
    to.max_inline_data = from.max_inline_data;
  }

  void modify_qp(const write_command& command) {
    const auto request = command.core.read<ib_uverbs_modify_qp>();
    queue_pair& qp = fabric().qps.get(request.qp_handle);
    const ibv_qp_attr before = qp.attributes;
    try {
      change_state(qp, request);
      driver_->modify_qp(qp, command.driver);
    } catch (const refusal&) {
      qp.attributes = before;
      trace("refused_modify_qp", "qpn={} type={} from={} to={} mask={}", qp.number(), name(qp.type),
            static_cast<int>(before.qp_state), request.qp_state, request.attr_mask);
      throw;
    }
    const ibv_qp_attr& set = qp.attributes;
    trace("modify_qp",
          "qpn={} state={} mask={} driver_mask={} access={} mtu={} timeout={} rnr_retry={} "
          "max_rd_atomic={} max_dest_rd_atomic={}",
          qp.number(), static_cast<int>(set.qp_state), request.attr_mask,
          command.driver.read<u32>(), set.qp_access_flags, static_cast<int>(set.path_mtu),
          set.timeout, set.rnr_retry, set.max_rd_atomic, set.max_dest_rd_atomic);
  }

  static void query_qp(const exchange& core) {
    const queue_pair& qp = fabric().qps.get(core.read<ib_uverbs_query_qp>().qp_handle);
    const ibv_qp_attr& set = qp.attributes;
    ib_uverbs_query_qp_resp response{};
    copy_capacities(set.cap, response);
    response.qp_state = response.cur_qp_state = static_cast<u8>(set.qp_state);
    response.path_mtu = static_cast<u8>(set.path_mtu);
    response.dest.dlid = set.ah_attr.dlid;
    response.dest_qp_num = set.dest_qp_num;
    response.qp_access_flags = set.qp_access_flags;
    response.qkey = set.qkey;
    response.rq_psn = set.rq_psn;
    response.sq_psn = set.sq_psn;
    response.max_rd_atomic = set.max_rd_atomic;
    response.max_dest_rd_atomic = set.max_dest_rd_atomic;
    response.min_rnr_timer = set.min_rnr_timer;
    response.port_num = set.port_num;
    response.timeout = set.timeout;
    response.retry_cnt = set.retry_cnt;
    response.rnr_retry = set.rnr_retry;
    response.sq_sig_all = qp.signals_all;
    core.reply(response);
  }

  void destroy_qp(const exchange& core) {
    queue_pair& qp = fabric().qps.get(core.read<ib_uverbs_destroy_qp>().qp_handle);
    driver_->destroy_qp(qp);
    release(qp);
  }

  void create_ah(write_command& command) {
    command.split<ib_uverbs_create_ah, ib_uverbs_create_ah_resp>();
    const auto request = command.core.read<ib_uverbs_create_ah>();
    require(request.attr.port_num == 1);
    address_handle& ah = create(fabric().ahs);
    ah.pd = fabric().domains.get(request.pd_handle).handle;
    if (request.attr.is_global) std::ranges::copy(request.attr.grh.dgid, ah.gid.begin());
    driver_->create_ah(ah, command.driver);
    command.core.reply(ah.handle);
  }

  object origin_;
  std::unique_ptr<driver> driver_;
  std::map<u32, std::shared_ptr<std::byte>> device_memory_;  ///< Pinned, by the MR's handle.
  object* created_ = nullptr;                                ///< By the current command.
};

}  // namespace rig
