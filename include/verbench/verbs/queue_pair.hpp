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

constexpr ibv_qp_type qp_type_of(connection_kind connection) {
  switch (connection) {
    case connection_kind::rc: break;
    case connection_kind::uc: return IBV_QPT_UC;
    case connection_kind::ud: return IBV_QPT_UD;
  }
  return IBV_QPT_RC;
}

/// What a queue pair must be created with to post `verb` through ibv_wr_*.
constexpr std::uint64_t extended_operation_of(verb_kind verb) {
  switch (verb) {
    case verb_kind::send: break;
    case verb_kind::write: return IBV_QP_EX_WITH_RDMA_WRITE;
    case verb_kind::read: return IBV_QP_EX_WITH_RDMA_READ;
    case verb_kind::fetch_add: return IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
    case verb_kind::compare_swap: return IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
  }
  return IBV_QP_EX_WITH_SEND;
}

/// The right that the target of `verb` must grant.
constexpr unsigned remote_access_of(verb_kind verb) {
  if (verb == verb_kind::write) return IBV_ACCESS_REMOTE_WRITE;
  if (verb == verb_kind::read) return IBV_ACCESS_REMOTE_READ;
  return is_atomic(verb) ? unsigned{IBV_ACCESS_REMOTE_ATOMIC} : 0;
}

struct qp_shape {
  ibv_pd* pd = nullptr;
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_qp_type type = IBV_QPT_RC;
  std::uint32_t send_slots = 1;
  std::uint32_t receive_slots = 1;
  std::uint32_t inline_size = 0;
  std::uint64_t extended_operations = 0;  ///< 0 asks for no ibv_wr_*.
};

/// Null, with errno, unless the device grants all of `shape`. Some grant less inline space than
/// was asked for and call that success.
inline owned<ibv_qp> try_create_qp(const qp_shape& shape) {
  ibv_qp_init_attr_ex request{};
  request.pd = shape.pd;
  request.send_cq = shape.send_cq;
  request.recv_cq = shape.receive_cq;
  request.qp_type = shape.type;
  request.cap = {shape.send_slots, shape.receive_slots, 1, 1, shape.inline_size};
  request.comp_mask = IBV_QP_INIT_ATTR_PD;
  if (shape.extended_operations != 0) {
    request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    request.send_ops_flags = shape.extended_operations;
  }
  owned<ibv_qp> qp(ibv_create_qp_ex(shape.pd->context, &request));
  if (qp && (request.cap.max_inline_data < shape.inline_size ||
             (shape.extended_operations != 0 && ibv_qp_to_qp_ex(qp.get()) == nullptr))) {
    qp.reset();
    errno = EINVAL;
  }
  return qp;
}

/// The largest value up to `wanted` that the device grants for one `field`, given that it grants
/// `known_good`. No query tells the inline limit, and it depends on the rest of the shape.
inline std::uint32_t probe_limit(qp_shape shape, std::uint32_t qp_shape::* field,
                                 std::uint32_t known_good, std::uint32_t wanted) {
  std::uint32_t too_much = wanted + 1;
  for (shape.*field = wanted; known_good + 1 < too_much;
       shape.*field = known_good + ((too_much - known_good) / 2)) {
    (try_create_qp(shape) ? known_good : too_much) = shape.*field;
  }
  return known_good;
}

inline ibv_ah_attr route_between(const port& from, const addressing& local,
                                 const addressing& peer) {
  ibv_ah_attr route{};
  route.port_num = from.number;
  route.dlid = from.ethernet() ? 0 : peer.lid;
  if (local.gid_index) {
    route.is_global = 1;
    route.grh.sgid_index = static_cast<std::uint8_t>(*local.gid_index);
    route.grh.hop_limit = 64;
    std::memcpy(route.grh.dgid.raw, peer.gid.data(), peer.gid.size());
  }
  return route;
}

/// What both ways of connecting must be told.
struct link_terms {
  unsigned access = 0;  ///< The rights that the peer gets.
  std::uint32_t mtu = 4096;
  std::uint8_t initiator_reads = 1;
  std::uint8_t responder_reads = 1;
  std::uint8_t ack_timeout = ack_timeout_67ms;
};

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
inline void connect_by_hand(ibv_qp* qp, const link_terms& terms, const ibv_ah_attr& route,
                            const queue_address& local, const queue_address& peer) {
  ibv_qp_attr attributes{};
  attributes.port_num = route.port_num;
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
  attributes.retry_cnt = most_retries;
  attributes.rnr_retry = most_retries;

  int to_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  int to_receive = 0;
  int to_send = IBV_QP_SQ_PSN;
  if (qp->qp_type == IBV_QPT_UD) {
    to_init |= IBV_QP_QKEY;
  } else {
    to_init |= IBV_QP_ACCESS_FLAGS;
    to_receive |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  }
  if (qp->qp_type == IBV_QPT_RC) {
    to_receive |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    to_send |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  attributes.qp_state = IBV_QPS_INIT;
  check_code(ibv_modify_qp(qp, &attributes, to_init | IBV_QP_STATE), "initialise a queue pair");
  make_ready(qp, attributes, to_receive, to_send);
}

}  // namespace verbench::detail
