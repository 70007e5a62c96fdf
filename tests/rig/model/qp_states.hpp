#pragma once
// The transitions that Linux allows a QP, and the attributes that each one needs and accepts.
// Alternate paths and the SQD state are left out.

#include <rdma/ib_user_verbs.h>

#include <optional>

#include "fabric.hpp"

namespace rig {

struct attribute_masks {
  int required = 0;
  int optional = 0;
};

inline attribute_masks masks_to_init(transport type) {
  constexpr int port = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  switch (type) {
    case transport::ud:
    case transport::srd: return {port | IBV_QP_QKEY};
    case transport::dci: return {port};
    default: return {port | IBV_QP_ACCESS_FLAGS};
  }
}

inline attribute_masks masks_to_rtr(transport type) {
  constexpr int path = IBV_QP_AV | IBV_QP_PATH_MTU;
  constexpr int peer = path | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  constexpr int responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  constexpr int optional = IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX;
  switch (type) {
    case transport::ud:
    case transport::srd: return {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY};
    case transport::dci: return {IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV};
    case transport::dct: return {path | IBV_QP_MIN_RNR_TIMER};
    case transport::uc: return {peer, optional};
    case transport::xrc_send: return {peer, optional | responder};  // The kernel ignores these.
    default: return {peer | responder, optional};
  }
}

inline attribute_masks masks_to_rts(transport type) {
  constexpr int requester = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                            IBV_QP_MAX_QP_RD_ATOMIC;
  constexpr int optional = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS;
  switch (type) {
    case transport::ud: return {IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY};
    case transport::srd: return {IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY | IBV_QP_RNR_RETRY};
    case transport::uc: return {IBV_QP_SQ_PSN, optional};
    case transport::dci: return {requester, IBV_QP_MIN_RNR_TIMER};
    case transport::xrc_send: return {requester, optional};
    case transport::xrc_recv:
      return {IBV_QP_SQ_PSN | IBV_QP_TIMEOUT, optional | requester | IBV_QP_MIN_RNR_TIMER};
    default: return {requester, optional | IBV_QP_MIN_RNR_TIMER};
  }
}

/// Nothing if the transition is not allowed.
inline std::optional<attribute_masks> masks_for(transport type, ibv_qp_state from,
                                                ibv_qp_state to) {
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return masks_to_init(type);
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) return masks_to_rtr(type);
  if (type == transport::dct) return std::nullopt;
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) return masks_to_rts(type);
  if (from == IBV_QPS_INIT && to == from) return attribute_masks{0, masks_to_init(type).required};
  if (from == IBV_QPS_RTS && to == from)
    return attribute_masks{0, masks_to_rts(type).optional & ~IBV_QP_RNR_RETRY};
  if (to == IBV_QPS_ERR && from != IBV_QPS_RESET) return attribute_masks{};
  if (to == IBV_QPS_RESET && type != transport::dci) return attribute_masks{};
  return std::nullopt;
}

inline constexpr u8 max_read_depth = 16;

/// Checks a request, and stores its attributes.
inline void change_state(queue_pair& qp, const ib_uverbs_modify_qp& request) {
  const auto mask = static_cast<int>(request.attr_mask);
  const auto state = mask & IBV_QP_STATE ? static_cast<ibv_qp_state>(request.qp_state) : qp.state();
  const std::optional<attribute_masks> allowed = masks_for(qp.type, qp.state(), state);
  require(allowed && (mask & allowed->required) == allowed->required &&
          (mask & ~(allowed->required | allowed->optional | IBV_QP_STATE)) == 0);

  ibv_qp_attr next = qp.attributes;
  next.qp_state = state;
  const auto take = [mask]<class Field>(int bit, Field& field, u32 value, u32 least, u32 most) {
    if ((mask & bit) == 0) return;
    require(value >= least && value <= most);
    field = static_cast<Field>(value);
  };
  constexpr u32 any = ~0U;
  constexpr u32 low_24_bits = 0xffffff;
  take(IBV_QP_PORT, next.port_num, request.port_num, 1, 1);
  take(IBV_QP_PKEY_INDEX, next.pkey_index, request.pkey_index, 0, 0);
  take(IBV_QP_QKEY, next.qkey, request.qkey, 0, any);
  take(IBV_QP_ACCESS_FLAGS, next.qp_access_flags, request.qp_access_flags, 0, any);
  take(IBV_QP_AV, next.ah_attr.port_num, request.dest.port_num, 1, 1);
  take(IBV_QP_AV, next.ah_attr.dlid, request.dest.dlid, 0, any);
  take(IBV_QP_PATH_MTU, next.path_mtu, request.path_mtu, IBV_MTU_256, IBV_MTU_4096);
  take(IBV_QP_DEST_QPN, next.dest_qp_num, request.dest_qp_num, 0, low_24_bits);
  take(IBV_QP_RQ_PSN, next.rq_psn, request.rq_psn & low_24_bits, 0, any);
  take(IBV_QP_SQ_PSN, next.sq_psn, request.sq_psn & low_24_bits, 0, any);
  take(IBV_QP_TIMEOUT, next.timeout, request.timeout, 0, 31);
  take(IBV_QP_RETRY_CNT, next.retry_cnt, request.retry_cnt, 0, 7);
  take(IBV_QP_RNR_RETRY, next.rnr_retry, request.rnr_retry, 0, 7);
  take(IBV_QP_MIN_RNR_TIMER, next.min_rnr_timer, request.min_rnr_timer, 0, 31);
  take(IBV_QP_MAX_QP_RD_ATOMIC, next.max_rd_atomic, request.max_rd_atomic, 0, max_read_depth);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, next.max_dest_rd_atomic, request.max_dest_rd_atomic, 0,
       max_read_depth);
  qp.attributes = next;
}

}  // namespace rig
