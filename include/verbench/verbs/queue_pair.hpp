#pragma once
// Creates QPs, probes their limits, and connects them without rdma_cm.

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include <verbench/measure/result.hpp>
#include <verbench/variant/tags.hpp>
#include <verbench/verbs/efa.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/mlx5.hpp>

namespace verbench::detail {

constexpr std::uint32_t bytes_of(ibv_mtu mtu) { return 128U << static_cast<unsigned>(mtu); }

constexpr ibv_mtu mtu_of(std::uint32_t bytes) {
  ibv_mtu mtu = IBV_MTU_256;
  while (mtu != IBV_MTU_4096 && bytes_of(mtu) < bytes) mtu = static_cast<ibv_mtu>(mtu + 1);
  return mtu;
}

inline constexpr std::uint32_t datagram_qkey = 0x11111111;
inline constexpr std::uint8_t ack_timeout_67ms = 14;
inline constexpr std::uint8_t rnr_timer_640us = 12;
inline constexpr std::uint8_t most_retries = 7;

/// The type of the QP that posts send WRs.
constexpr ibv_qp_type qp_type_of(connection_kind connection) {
  switch (connection) {
    case connection_kind::rc: break;
    case connection_kind::uc: return IBV_QPT_UC;
    case connection_kind::ud: return IBV_QPT_UD;
    case connection_kind::xrc: return IBV_QPT_XRC_SEND;
    case connection_kind::raw: return IBV_QPT_RAW_PACKET;
    case connection_kind::dc:
    case connection_kind::srd: return IBV_QPT_DRIVER;
  }
  return IBV_QPT_RC;
}

/// The send_ops_flags that a QP needs to post `verb` through ibv_wr_*.
constexpr std::uint64_t extended_operation_of(verb_kind verb) {
  switch (verb) {
    case verb_kind::mix:
    case verb_kind::send: break;
    case verb_kind::send_imm: return IBV_QP_EX_WITH_SEND_WITH_IMM;
    case verb_kind::write: return IBV_QP_EX_WITH_RDMA_WRITE;
    case verb_kind::write_imm: return IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
    case verb_kind::read: return IBV_QP_EX_WITH_RDMA_READ;
    case verb_kind::fetch_add: return IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
    case verb_kind::compare_swap: return IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
  }
  return IBV_QP_EX_WITH_SEND;
}

/// The access flag that the target of `verb` must grant.
constexpr unsigned remote_access_of(verb_kind verb) {
  if (is_write(verb)) return IBV_ACCESS_REMOTE_WRITE;
  if (verb == verb_kind::read) return IBV_ACCESS_REMOTE_READ;
  return is_atomic(verb) ? unsigned{IBV_ACCESS_REMOTE_ATOMIC} : 0;
}

struct qp_init {
  ibv_pd* pd = nullptr;
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_qp_type type = IBV_QPT_RC;
  std::uint32_t send_slots = 1;
  std::uint32_t receive_slots = 1;
  std::uint32_t inline_size = 0;
  std::uint64_t extended_operations = 0;  ///< 0 asks for no ibv_wr_*.
  ibv_srq* srq = nullptr;
  connection_kind driver_type{};     ///< What IBV_QPT_DRIVER stands for: a DCI, or SRD.
  std::uint32_t mlx5_flags = 0;      ///< MLX5DV_QP_CREATE_* bits. Any of them needs libmlx5.
  std::uint8_t log_dci_streams = 0;  ///< 0 asks for a DCI without streams.
  efa::qp_init_attr srd{};
  std::uint32_t send_sges = 1;

  [[nodiscard]] bool is(connection_kind vendors) const {
    return type == IBV_QPT_DRIVER && driver_type == vendors;
  }

  /// The smallest QP of a connection type, on the same PD and CQs.
  [[nodiscard]] qp_init smallest(connection_kind connection) const {
    return {.pd = pd,
            .send_cq = send_cq,
            .receive_cq = receive_cq,
            .type = qp_type_of(connection),
            .driver_type = connection};
  }

  /// The same QP with one slot in each queue.
  [[nodiscard]] qp_init shallowest() const {
    qp_init shallow = *this;
    shallow.send_slots = shallow.receive_slots = 1;
    return shallow;
  }
};

/// Creates a QP through libibverbs, or through the vendor's library if `init` needs that.
inline ibv_qp* create_through_provider(const qp_init& init, ibv_qp_init_attr_ex& request) {
  if (init.is(connection_kind::srd)) return efa::create_srd_qp(request, init.srd);
  mlx5dv_qp_init_attr own = mlx5::with_flags(init.mlx5_flags);
  if (init.is(connection_kind::dc)) {
    own.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DC;
    own.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
    own.dc_init_attr.dci_streams = {init.log_dci_streams, 0};
    if (init.log_dci_streams != 0) own.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS;
  }
  if (own.comp_mask != 0) return mlx5::create_qp(init.pd->context, &request, own);
  return ibv_create_qp_ex(init.pd->context, &request);
}

/// Returns null, with errno, unless the device grants all of `init`. Some providers report success
/// and grant less inline space than was asked for.
inline owned<ibv_qp> try_create_qp(const qp_init& init) {
  ibv_qp_init_attr_ex request{};
  request.pd = init.pd;
  request.send_cq = init.send_cq;
  request.recv_cq = init.receive_cq;
  request.qp_type = init.type;
  request.cap = {init.send_slots, init.receive_slots, init.send_sges, 1, init.inline_size};
  request.comp_mask = IBV_QP_INIT_ATTR_PD;
  const bool only_sends = init.type == IBV_QPT_XRC_SEND || init.is(connection_kind::dc);
  if (init.type == IBV_QPT_XRC_SEND) request.recv_cq = nullptr;
  if (!only_sends) request.srq = init.srq;
  if (only_sends || request.recv_cq == nullptr || request.srq != nullptr)
    request.cap.max_recv_wr = request.cap.max_recv_sge = 0;
  if (init.extended_operations != 0) {
    request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    request.send_ops_flags = init.extended_operations;
  }
  owned<ibv_qp> qp = try_create([&] { return create_through_provider(init, request); });
  if (qp && (request.cap.max_inline_data < init.inline_size ||
             (init.extended_operations != 0 && ibv_qp_to_qp_ex(qp.get()) == nullptr))) {
    qp.reset();
    errno = EINVAL;
  }
  return qp;
}

/// The receiving end of an XRC connection. It has no queues of its own.
inline owned<ibv_qp> try_create_xrc_recv_qp(ibv_xrcd* domain, std::uint32_t mlx5_flags) {
  ibv_qp_init_attr_ex request{};
  request.qp_type = IBV_QPT_XRC_RECV;
  request.comp_mask = IBV_QP_INIT_ATTR_XRCD;
  request.xrcd = domain;
  if (mlx5_flags == 0) return try_create(ibv_create_qp_ex, domain->context, &request);
  return try_create(mlx5::create_qp, domain->context, &request, mlx5::with_flags(mlx5_flags));
}

/// A DC target (DCT), which receives into `init.srq` from any DCI that has the key. It has no
/// number until it reaches RTR.
inline owned<ibv_qp> try_create_dct(const qp_init& init, std::uint64_t key) {
  ibv_qp_init_attr_ex request{};
  request.pd = init.pd;
  request.send_cq = init.send_cq;
  request.recv_cq = init.receive_cq;
  request.srq = init.srq;
  request.qp_type = IBV_QPT_DRIVER;
  request.comp_mask = IBV_QP_INIT_ATTR_PD;
  mlx5dv_qp_init_attr own = mlx5::with_flags(init.mlx5_flags);
  own.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_DC;
  own.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
  own.dc_init_attr.dct_access_key = key;
  return try_create(mlx5::create_qp, init.pd->context, &request, own);
}

/// The largest value of one of `init`'s sizes, up to `wanted`, that the device grants beside the
/// rest of `init`. 0 if it grants none. This is a binary search with trial QPs.
inline std::uint32_t probe_limit(qp_init init, std::uint32_t qp_init::* size,
                                 std::uint32_t wanted) {
  std::uint32_t granted = 0;
  std::uint32_t refused = wanted + 1;
  for (init.*size = wanted; granted + 1 < refused; init.*size = granted + ((refused - granted) / 2))
    (try_create_qp(init) ? granted : refused) = init.*size;
  return granted;
}

/// A PD and a CQ on which to try QPs, because no query lists the types that a device has.
class qp_trial {
 public:
  explicit qp_trial(ibv_context* context)
      : pd_(must_create("allocate a protection domain", ibv_alloc_pd, context)),
        cq_(must_create("create a completion queue", ibv_create_cq, context, 2, nullptr, nullptr,
                        0)) {}

  [[nodiscard]] qp_init smallest(connection_kind connection) const {
    return qp_init{pd_.get(), cq_.get(), cq_.get()}.smallest(connection);
  }
  [[nodiscard]] bool has(connection_kind connection) const {
    return try_create_qp(smallest(connection)) != nullptr;
  }

 private:
  owned<ibv_pd> pd_;
  owned<ibv_cq> cq_;
};

/// Whether the device writes the bytes of each RDMA write to this QP's memory in order. Off x86,
/// libibverbs always answers no, unless it is new enough to be asked about the device alone.
inline bool places_writes_in_order(ibv_qp* qp) {
  // IBV_QUERY_QP_DATA_IN_ORDER_*, which older headers lack.
  constexpr std::uint32_t return_caps = 1U << 0;
  constexpr std::uint32_t device_only = 1U << 1;
  constexpr unsigned whole_message = 1U << 0;
  if (ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0) == 1) return true;
  const int caps = ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, return_caps | device_only);
  return caps > 0 && (static_cast<unsigned>(caps) & whole_message) != 0;
}

/// The attributes of a connection, whether or not rdma_cm makes it.
struct qp_attributes {
  unsigned access = 0;  ///< The remote access flags.
  std::uint32_t mtu = 4096;
  std::uint8_t initiator_reads = 1;
  std::uint8_t responder_reads = 1;
  std::uint8_t ack_timeout = ack_timeout_67ms;
  std::uint8_t retries = most_retries;
  std::uint16_t pkey_index = 0;
  ibv_rate static_rate = IBV_RATE_MAX;
  // If one of these is empty, rdma_cm's own choice is kept.
  std::optional<std::uint8_t> service_level{};
  std::optional<std::uint8_t> traffic_class{};
  std::optional<std::uint32_t> flow_label{};
};

inline void apply(const qp_attributes& attrs, ibv_ah_attr& route) {
  route.sl = attrs.service_level.value_or(route.sl);
  route.grh.traffic_class = attrs.traffic_class.value_or(route.grh.traffic_class);
  route.grh.flow_label = attrs.flow_label.value_or(route.grh.flow_label);
  if (attrs.static_rate != IBV_RATE_MAX) route.static_rate = attrs.static_rate;
}

/// Moves a QP from INIT to RTR and then to RTS, each with its attribute mask.
inline void make_ready(ibv_qp* qp, ibv_qp_attr modify, int to_receive, std::optional<int> to_send) {
  modify.qp_state = IBV_QPS_RTR;
  check_code(ibv_modify_qp(qp, &modify, to_receive | IBV_QP_STATE),
             "make a queue pair ready to receive (RTR)");
  if (!to_send) return;
  modify.qp_state = IBV_QPS_RTS;
  check_code(ibv_modify_qp(qp, &modify, *to_send | IBV_QP_STATE),
             "make a queue pair ready to send (RTS)");
}

/// The attributes of each step from RESET to RTS, apart from the state. Each mask must hold exactly
/// what the QP type takes, because hardware rejects extra bits too.
struct state_masks {
  int to_init = 0;
  int to_receive = 0;
  std::optional<int> to_send{};  ///< Empty for a QP that stays in RTR.
};

/// For the standard types. The vendors' types have their masks in setup/transport.
inline state_masks masks_of(ibv_qp_type type) {
  const auto is = [&](auto... types) { return ((type == types) || ...); };
  int to_init = IBV_QP_PORT;
  int to_receive = 0;
  int to_send = 0;
  if (!is(IBV_QPT_RAW_PACKET)) {
    to_init |= IBV_QP_PKEY_INDEX | (is(IBV_QPT_UD) ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    to_send |= IBV_QP_SQ_PSN;
  }
  if (!is(IBV_QPT_RAW_PACKET, IBV_QPT_UD))
    to_receive |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  if (is(IBV_QPT_RC, IBV_QPT_XRC_RECV)) {
    to_receive |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    to_send |= IBV_QP_TIMEOUT;
  }
  if (is(IBV_QPT_RC, IBV_QPT_XRC_SEND))
    to_send |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  return {to_init, to_receive, to_send};
}

/// Moves a QP from RESET to RTS, with the masks of its type unless others are given.
inline void connect_qp(ibv_qp* qp, const qp_attributes& attrs, const ibv_ah_attr& route,
                       const queue_address& local, const queue_address& peer,
                       const std::optional<state_masks>& own_masks = {}) {
  ibv_qp_attr modify{};
  modify.port_num = route.port_num;
  modify.pkey_index = attrs.pkey_index;
  modify.qkey = datagram_qkey;
  modify.qp_access_flags = attrs.access;
  modify.ah_attr = route;
  modify.path_mtu = mtu_of(attrs.mtu);
  modify.dest_qp_num = peer.number;
  modify.rq_psn = peer.first_psn;
  modify.sq_psn = local.first_psn;
  modify.max_dest_rd_atomic = attrs.responder_reads;
  modify.max_rd_atomic = attrs.initiator_reads;
  modify.min_rnr_timer = rnr_timer_640us;
  modify.timeout = attrs.ack_timeout;
  modify.retry_cnt = attrs.retries;
  modify.rnr_retry = most_retries;

  const state_masks masks = own_masks.value_or(masks_of(qp->qp_type));
  modify.qp_state = IBV_QPS_INIT;
  const int code = ibv_modify_qp(qp, &modify, masks.to_init | IBV_QP_STATE);
  // mlx5 may have atomics for RC and not for DC, and no query tells.
  if (code == EOPNOTSUPP && (attrs.access & IBV_ACCESS_REMOTE_ATOMIC) != 0)
    throw_unsupported("this device has no atomics for this type of queue pair",
                      "use `connection` RC");
  check_code(code, "initialise a queue pair");
  make_ready(qp, modify, masks.to_receive, masks.to_send);
}

}  // namespace verbench::detail
