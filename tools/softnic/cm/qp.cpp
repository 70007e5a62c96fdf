// The attributes that rdma_cm gives a queue pair, and the queue pairs that it manages.

#include "softnic/verbs/qp.hpp"

#include <algorithm>

#include "softnic/cm/cm.hpp"
#include "softnic/verbs/port.hpp"

namespace softnic::cm {
namespace {

constexpr unsigned all_remote_access =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

/// The QP attributes for all state transitions. `mask_of` selects those of one transition.
ibv_qp_attr attributes_of(const cm_id& id) {
  const handshake& mine = id.mine;
  const handshake& theirs = id.theirs;
  const bool has_own_params = mine.qp_number != 0;
  ibv_qp_attr attributes{};
  attributes.port_num = id.port_num;
  attributes.qkey = RDMA_UDP_QKEY;
  attributes.qp_access_flags = all_remote_access;
  attributes.ah_attr = route_to_peer(id);
  attributes.path_mtu = std::min(mine.mtu, theirs.mtu);
  attributes.dest_qp_num = theirs.qp_number;
  attributes.rq_psn = theirs.psn;
  attributes.sq_psn = mine.psn;
  attributes.max_dest_rd_atomic =
      has_own_params ? mine.responder_resources : theirs.initiator_depth;
  attributes.max_rd_atomic =
      std::min(has_own_params ? mine.initiator_depth : id.model().nic().initiator_reads,
               theirs.responder_resources);
  attributes.min_rnr_timer = 0;  // 655 ms, as librdmacm sets it.
  attributes.timeout = id.ack_timeout;
  attributes.retry_cnt = id.is_passive ? theirs.retry_count : mine.retry_count;
  attributes.rnr_retry = theirs.rnr_retry_count;
  return attributes;
}

int mask_of(const cm_id& id, ibv_qp_state state) {
  if (id.model().iwarp()) return state == IBV_QPS_RTS ? 0 : IBV_QP_STATE | IBV_QP_ACCESS_FLAGS;
  if (state == IBV_QPS_INIT) {
    return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
           (id.datagram() ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  }
  if (id.datagram()) return IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
  if (state == IBV_QPS_RTR) {
    return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  }
  return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
         IBV_QP_MAX_QP_RD_ATOMIC;
}

int step(const cm_id& id, ibv_qp* qp, std::initializer_list<ibv_qp_state> states) {
  ibv_qp_attr attributes = attributes_of(id);
  for (const ibv_qp_state state : states) {
    attributes.qp_state = state;
    if (const int code = ibv_modify_qp(qp, &attributes, mask_of(id, state))) return code;
  }
  return 0;
}

int attach_qp(rdma_cm_id* id, ibv_qp* qp) {
  if (qp == nullptr) return -1;
  cm_id& owner = cm_id::of(id);
  if (!owner.datagram()) ibv_query_ece(qp, &owner.mine.ece);
  const int code = owner.datagram() ? step(owner, qp, {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
                                    : step(owner, qp, {IBV_QPS_INIT});
  if (code != 0) {
    ibv_destroy_qp(qp);
    return fail_with(code);
  }
  id->qp = qp;
  id->pd = qp->pd;
  return 0;
}

}  // namespace

ibv_ah_attr route_to_peer(const cm_id& id) {
  ibv_ah_attr route{};
  route.port_num = id.port_num;
  route.dlid = id.theirs.port.lid;
  if (id.mine.port.kind == network::roce) {
    route.is_global = 1;
    route.grh.hop_limit = 64;
    route.grh.traffic_class = id.is_passive ? id.theirs.tos : id.mine.tos;
    // Rails have no routable IPv6 address.
    const bool ipv4 = id.mine.destination.family() == AF_INET || id.model().nic().has_rails;
    route.grh.sgid_index = roce_v2_index(ipv4);
    std::ranges::copy(id.theirs.port.gids.at(route.grh.sgid_index).address, route.grh.dgid.raw);
  }
  return route;
}

int make_ready(cm_id& id) {
  if (!id.model().iwarp()) {
    if (id.qp == nullptr) return 0;
    if (id.mine.ece.vendor_id != 0 && id.mine.ece.vendor_id == id.theirs.ece.vendor_id) {
      id.mine.ece = id.theirs.ece;
      if (const int code = ibv_set_ece(id.qp, &id.mine.ece)) return code;
    }
    const int code = step(id, id.qp, {IBV_QPS_RTR, IBV_QPS_RTS});
    if (code == 0 && !id.datagram()) ibv_query_ece(id.qp, &id.mine.ece);
    return code;
  }
  queue_pair* const qp = find_queue_pair(id.mine.qp_number);
  if (qp == nullptr) return EINVAL;
  const auto held = qp->own_node().lock();
  qp->shared->attributes = attributes_of(id);
  qp->shared->attributes.retry_cnt = 7;  // TCP does the retrying.
  qp->shared->awaits_first_message = id.is_passive;
  qp->shared->state = qp->qp_base.state = IBV_QPS_RTS;
  return 0;
}

void stop_queue_pair(const cm_id& id) {
  if (id.qp == nullptr && !id.model().iwarp()) return;
  if (queue_pair* const qp = find_queue_pair(id.mine.qp_number)) enter_error_state(*qp);
}

}  // namespace softnic::cm

namespace cm = softnic::cm;
using softnic::fail_with;

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  const auto held = cm::lock();
  const cm::cm_id& source = cm::cm_id::of(id);
  if (id->verbs == nullptr) return fail_with(EINVAL);
  const ibv_qp_state state = qp_attr->qp_state;
  *qp_attr = cm::attributes_of(source);
  qp_attr->qp_state = state;
  // For UD, the kernel returns only the INIT attributes.
  *qp_attr_mask = cm::mask_of(source, source.datagram() ? IBV_QPS_INIT : state);
  return 0;
}

// These two are for queue pairs that rdma_cm does not manage.
int rdma_set_local_ece(rdma_cm_id* id, ibv_ece* ece) {
  const auto held = cm::lock();
  if (id->qp != nullptr || ece->vendor_id == 0 || ece->comp_mask != 0) return fail_with(EINVAL);
  cm::cm_id::of(id).mine.ece = *ece;
  return 0;
}

int rdma_get_remote_ece(rdma_cm_id* id, ibv_ece* ece) {
  const auto held = cm::lock();
  if (id->qp != nullptr) return fail_with(EINVAL);
  *ece = cm::cm_id::of(id).theirs.ece;
  return 0;
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const auto held = cm::lock();
  if (id->verbs == nullptr || id->qp != nullptr || (pd != nullptr && pd->context != id->verbs))
    return fail_with(EINVAL);
  return cm::attach_qp(id, ibv_create_qp(pd != nullptr ? pd : id->pd, qp_init_attr));
}

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  const auto held = cm::lock();
  if ((qp_init_attr->comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || qp_init_attr->pd == nullptr) {
    qp_init_attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
    qp_init_attr->pd = id->pd;
  }
  if (id->verbs == nullptr || id->qp != nullptr || qp_init_attr->pd->context != id->verbs)
    return fail_with(EINVAL);
  return cm::attach_qp(id, softnic::create_qp(id->verbs, qp_init_attr));
}

void rdma_destroy_qp(rdma_cm_id* id) {
  const auto held = cm::lock();
  if (id->qp != nullptr) ibv_destroy_qp(std::exchange(id->qp, nullptr));
}
