#pragma once
// Creating queue pairs, probing what they can do, and connecting them by hand.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

#include <verbench/measure/result.hpp>
#include <verbench/variant/tags.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

inline constexpr std::uint32_t datagram_qkey = 0x11111111;
inline constexpr std::uint8_t ack_timeout_67ms = 14;
inline constexpr std::uint8_t rnr_timer_640us = 12;
inline constexpr std::uint8_t most_retries = 7;

/// Of a queue pair that posts requests.
constexpr ibv_qp_type qp_type_of(connection_kind connection) {
  switch (connection) {
    case connection_kind::rc: break;
    case connection_kind::uc: return IBV_QPT_UC;
    case connection_kind::ud: return IBV_QPT_UD;
    case connection_kind::xrc: return IBV_QPT_XRC_SEND;
    case connection_kind::raw: return IBV_QPT_RAW_PACKET;
  }
  return IBV_QPT_RC;
}

/// What a queue pair must be created with to post `verb` through ibv_wr_*.
constexpr std::uint64_t extended_operation_of(verb_kind verb) {
  switch (verb) {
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

/// The right that the target of `verb` must grant.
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
};

/// Null, with errno, unless the device grants all of `shape`. Some grant less inline space than
/// was asked for and call that success.
inline owned<ibv_qp> try_create_qp(const qp_init& init) {
  ibv_qp_init_attr_ex request{};
  request.pd = init.pd;
  request.send_cq = init.send_cq;
  request.recv_cq = init.receive_cq;
  request.qp_type = init.type;
  request.cap = {init.send_slots, init.receive_slots, 1, 1, init.inline_size};
  request.comp_mask = IBV_QP_INIT_ATTR_PD;
  if (init.type == IBV_QPT_XRC_SEND) {
    request.recv_cq = nullptr;
  } else {
    request.srq = init.srq;
  }
  if (request.recv_cq == nullptr || request.srq != nullptr)
    request.cap.max_recv_wr = request.cap.max_recv_sge = 0;
  if (init.extended_operations != 0) {
    request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    request.send_ops_flags = init.extended_operations;
  }
  owned<ibv_qp> qp(ibv_create_qp_ex(init.pd->context, &request));
  if (qp && (request.cap.max_inline_data < init.inline_size ||
             (init.extended_operations != 0 && ibv_qp_to_qp_ex(qp.get()) == nullptr))) {
    qp.reset();
    errno = EINVAL;
  }
  return qp;
}

/// The end of an XRC connection that takes requests. It has no queues of its own.
inline owned<ibv_qp> try_create_xrc_target(ibv_xrcd* domain) {
  ibv_qp_init_attr_ex request{};
  request.qp_type = IBV_QPT_XRC_RECV;
  request.comp_mask = IBV_QP_INIT_ATTR_XRCD;
  request.xrcd = domain;
  return owned<ibv_qp>(ibv_create_qp_ex(domain->context, &request));
}

/// The largest value up to `wanted` that the device grants for one `field`, given that it grants
/// `known_good`. No query tells the inline limit, and it depends on the rest of the shape.
inline std::uint32_t probe_limit(qp_init init, std::uint32_t qp_init::* field,
                                 std::uint32_t known_good, std::uint32_t wanted) {
  std::uint32_t too_much = wanted + 1;
  for (init.*field = wanted; known_good + 1 < too_much;
       init.*field = known_good + ((too_much - known_good) / 2)) {
    (try_create_qp(init) ? known_good : too_much) = init.*field;
  }
  return known_good;
}

/// What both ways of connecting must be told.
struct qp_attributes {
  unsigned access = 0;  ///< The rights that the peer gets.
  std::uint32_t mtu = 4096;
  std::uint8_t initiator_reads = 1;
  std::uint8_t responder_reads = 1;
  std::uint8_t ack_timeout = ack_timeout_67ms;
  std::uint8_t retries = most_retries;
  std::uint16_t pkey_index = 0;
  ibv_rate static_rate = IBV_RATE_MAX;
  // Where these are empty, rdma_cm's own choice stands.
  std::optional<std::uint8_t> service_level{};
  std::optional<std::uint8_t> traffic_class{};
  std::optional<std::uint32_t> flow_label{};
};

inline void apply(const qp_attributes& terms, ibv_ah_attr& route) {
  route.sl = terms.service_level.value_or(route.sl);
  route.grh.traffic_class = terms.traffic_class.value_or(route.grh.traffic_class);
  route.grh.flow_label = terms.flow_label.value_or(route.grh.flow_label);
  if (terms.static_rate != IBV_RATE_MAX) route.static_rate = terms.static_rate;
}

inline ibv_ah_attr route_between(const port& from, const port_address& local,
                                 const port_address& peer, const qp_attributes& terms) {
  ibv_ah_attr route{};
  route.port_num = from.number;
  route.dlid = from.ethernet() ? 0 : peer.lid;
  if (local.gid_index) {
    route.is_global = 1;
    route.grh.sgid_index = static_cast<std::uint8_t>(*local.gid_index);
    route.grh.hop_limit = 64;
    std::memcpy(route.grh.dgid.raw, peer.gid.data(), peer.gid.size());
  }
  apply(terms, route);
  return route;
}

/// The two steps that follow INIT, each with its mask.
inline void make_ready(ibv_qp* qp, ibv_qp_attr attributes, int to_receive, int to_send) {
  attributes.qp_state = IBV_QPS_RTR;
  check_code(ibv_modify_qp(qp, &attributes, to_receive | IBV_QP_STATE),
             "make a queue pair ready to receive (RTR)");
  attributes.qp_state = IBV_QPS_RTS;
  check_code(ibv_modify_qp(qp, &attributes, to_send | IBV_QP_STATE),
             "make a queue pair ready to send (RTS)");
}

/// Takes a queue pair from reset to ready-to-send. Each mask holds what its type requires and no
/// more, because hardware rejects a surplus bit too.
inline void connect_qp(ibv_qp* qp, const qp_attributes& terms, const ibv_ah_attr& route,
                       const queue_address& local, const queue_address& peer) {
  ibv_qp_attr attributes{};
  attributes.port_num = route.port_num;
  attributes.pkey_index = terms.pkey_index;
  attributes.qkey = datagram_qkey;
  attributes.qp_access_flags = terms.access;
  attributes.ah_attr = route;
  attributes.path_mtu = mtu_of(terms.mtu);
  attributes.dest_qp_num = peer.number;
  attributes.rq_psn = peer.first_psn;
  attributes.sq_psn = local.first_psn;
  attributes.max_dest_rd_atomic = terms.responder_reads;
  attributes.max_rd_atomic = terms.initiator_reads;
  attributes.min_rnr_timer = rnr_timer_640us;
  attributes.timeout = terms.ack_timeout;
  attributes.retry_cnt = terms.retries;
  attributes.rnr_retry = most_retries;

  const auto is = [&](auto... types) { return ((qp->qp_type == types) || ...); };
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
  attributes.qp_state = IBV_QPS_INIT;
  check_code(ibv_modify_qp(qp, &attributes, to_init | IBV_QP_STATE), "initialise a queue pair");
  make_ready(qp, attributes, to_receive, to_send);
}

}  // namespace verbench::detail
