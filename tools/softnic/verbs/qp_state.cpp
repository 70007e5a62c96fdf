// The QP state machine, and the attributes that each transition takes.

#include <array>
#include <string>
#include <string_view>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/device.hpp"
#include "softnic/verbs/port.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {
namespace {

struct masks {
  int required = 0;
  int optional = 0;
};

std::optional<masks> raw_masks_for(ibv_qp_state from, ibv_qp_state to) {
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return masks{IBV_QP_PORT, 0};
  if (from == IBV_QPS_INIT && (to == IBV_QPS_INIT || to == IBV_QPS_RTR)) return masks{};
  if ((from == IBV_QPS_RTR || from == IBV_QPS_RTS) && to == IBV_QPS_RTS)
    return masks{0, IBV_QP_RATE_LIMIT};
  return std::nullopt;
}

/// Empty if the transition is not allowed.
std::optional<masks> masks_for(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to) {
  if (to == IBV_QPS_RESET || to == IBV_QPS_ERR) return masks{};
  if (type == IBV_QPT_RAW_PACKET) return raw_masks_for(from, to);
  const bool datagram = type == IBV_QPT_UD;
  const bool acknowledges = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;
  const int rights = datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  const int identity = IBV_QP_PKEY_INDEX | IBV_QP_PORT | rights;
  const int path = datagram ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  const int responder = acknowledges ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0;
  const int timer = type == IBV_QPT_RC || is_xrc(type) ? IBV_QP_TIMEOUT : 0;
  const int requester = is_reliable_requester(type)
                            ? IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC
                            : 0;
  const int alternate = datagram ? 0 : IBV_QP_ALT_PATH;
  const int while_sending = IBV_QP_CUR_STATE | rights | alternate |
                            (datagram ? 0 : IBV_QP_PATH_MIG_STATE) |
                            (acknowledges ? IBV_QP_MIN_RNR_TIMER : 0);

  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return masks{identity, 0};
  if (from == IBV_QPS_INIT && to == IBV_QPS_INIT) return masks{0, identity};
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR)
    return masks{path | responder, IBV_QP_PKEY_INDEX | rights | alternate};
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS)
    return masks{IBV_QP_SQ_PSN | timer | requester, while_sending};
  if (from == IBV_QPS_RTS && to == IBV_QPS_RTS) return masks{0, while_sending};
  return std::nullopt;
}

/// Linux ignores the mask bits of the other kind of XRC QP, and perftest relies on that.
int bits_ignored_for(ibv_qp_type type) {
  if (type == IBV_QPT_XRC_SEND) return IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  if (type == IBV_QPT_XRC_RECV)
    return IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
  return 0;
}

std::string names_of(int mask) {
  // clang-format off
  constexpr std::array<std::string_view, 21> bits{
      "STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT", "QKEY",
      "AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN", "MAX_QP_RD_ATOMIC",
      "ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC", "PATH_MIG_STATE", "CAP",
      "DEST_QPN"};
  // clang-format on
  std::string names;
  for (std::size_t bit = 0; bit < bits.size(); ++bit) {
    if ((mask & (1 << bit)) != 0) names.append(" IBV_QP_").append(bits.at(bit));
  }
  return names.empty() ? " an unknown bit" : names;
}

int check_mask(const queue_pair& qp, ibv_qp_state to, int mask) {
  if (qp.ctx->model->iwarp()) {
    // On iWARP, rdma_cm makes the transitions, so the program cannot set a path.
    const bool starts_sending = to == IBV_QPS_RTS && qp.shared->state != IBV_QPS_RTS;
    if ((mask & (IBV_QP_AV | IBV_QP_DEST_QPN)) == 0 && !starts_sending) return 0;
    return violation("iwarp-connect", "an iWARP queue pair is connected by rdma_cm, never by hand");
  }
  const std::optional<masks> step = masks_for(qp.qp_base.qp_type, qp.shared->state, to);
  if (!step) return violation("qp-state", "states follow one another as RESET, INIT, RTR, RTS");
  if (const int missing = step->required & ~mask)
    return violation("qp-mask", "this step lacks" + names_of(missing));
  if (const int surplus = mask & ~(step->required | step->optional | IBV_QP_STATE))
    return violation("qp-mask", "this step does not take" + names_of(surplus));
  return 0;
}

int check_values(const queue_pair& qp, const ibv_qp_attr& wanted, int mask) {
  const device& model = *qp.ctx->model;
  const auto over = [&](int bit, std::uint32_t value, std::uint32_t max) {
    return (mask & bit) != 0 && value > max;
  };
  constexpr std::uint32_t bits_24 = 0xffffff;
  const std::uint8_t port = (mask & IBV_QP_PORT) != 0 ? wanted.port_num : qp.port_number();
  if (!model.has_port(port) ||
      over(IBV_QP_PKEY_INDEX, wanted.pkey_index, partition_keys.size() - 1)) {
    return violation("qp-value", "the device has no such port or partition key");
  }
  if (qp.raw() && (mask & IBV_QP_PORT) != 0 && model.port(port).kind == network::infiniband &&
      !model.nic().raw_on_any_port)
    return violation("raw-port", "a raw queue pair needs an Ethernet port");
  if (over(IBV_QP_RQ_PSN, wanted.rq_psn, bits_24) || over(IBV_QP_SQ_PSN, wanted.sq_psn, bits_24) ||
      over(IBV_QP_DEST_QPN, wanted.dest_qp_num, bits_24)) {
    return violation("qp-value", "sequence and queue pair numbers have 24 bits");
  }
  if (over(IBV_QP_RETRY_CNT, wanted.retry_cnt, 7) || over(IBV_QP_RNR_RETRY, wanted.rnr_retry, 7) ||
      over(IBV_QP_TIMEOUT, wanted.timeout, 31) ||
      over(IBV_QP_MIN_RNR_TIMER, wanted.min_rnr_timer, 31)) {
    return violation("qp-value", "retry counts have 3 bits, and timers 5");
  }
  if ((mask & IBV_QP_PATH_MTU) != 0 &&
      (wanted.path_mtu < IBV_MTU_256 || wanted.path_mtu > active_mtu(model))) {
    return violation("path-mtu", "path_mtu is an ibv_mtu of at most the port's active_mtu");
  }
  if (over(IBV_QP_MAX_QP_RD_ATOMIC, wanted.max_rd_atomic, model.nic().initiator_reads) ||
      over(IBV_QP_MAX_DEST_RD_ATOMIC, wanted.max_dest_rd_atomic, model.nic().responder_reads)) {
    return violation("read-depth",
                     "max_rd_atomic or max_dest_rd_atomic is more than the device allows");
  }
  if (over(IBV_QP_RATE_LIMIT, wanted.rate_limit, max_rate_kbps))
    return violation("rate-limit", "a rate limit lies within packet_pacing_caps");
  if (over(IBV_QP_QKEY, wanted.qkey, 0x7fffffff) && ::geteuid() != 0)
    return violation("qkey", "a qkey with its top bit set needs privilege", EPERM);
  if ((mask & IBV_QP_AV) == 0) return 0;
  if (wanted.ah_attr.port_num != port)
    return violation("route", "the address names another port than the queue pair's");
  return check_route(model, wanted.ah_attr);
}

void copy_attributes(ibv_qp_attr& to, const ibv_qp_attr& from, int mask) {
  const auto copy = [&](int bit, auto ibv_qp_attr::* field) {
    if ((mask & bit) != 0) to.*field = from.*field;
  };
  copy(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  copy(IBV_QP_PORT, &ibv_qp_attr::port_num);
  copy(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  copy(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  copy(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  copy(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  copy(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  copy(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  copy(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  copy(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  copy(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  copy(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  copy(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  copy(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  copy(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
}

void trace_step(const ibv_qp& qp, const ibv_qp_attr& given, int mask) {
  constexpr std::array<std::string_view, 7> states{"RESET", "INIT", "RTR", "RTS",
                                                   "SQD",   "SQE",  "ERR"};
  trace_fields fields{{"qpn", qp.qp_num}, {"state", states.at(qp.state)}};
  const auto add = [&](int bit, std::string_view key, auto ibv_qp_attr::* field) {
    if ((mask & bit) != 0) fields.emplace_back(key, given.*field);
  };
  add(IBV_QP_PORT, "port", &ibv_qp_attr::port_num);
  add(IBV_QP_PKEY_INDEX, "pkey_index", &ibv_qp_attr::pkey_index);
  add(IBV_QP_QKEY, "qkey", &ibv_qp_attr::qkey);
  if ((mask & IBV_QP_PATH_MTU) != 0) fields.emplace_back("path_mtu", bytes_of(given.path_mtu));
  if ((mask & IBV_QP_AV) != 0) add_route(fields, given.ah_attr);
  add(IBV_QP_TIMEOUT, "timeout", &ibv_qp_attr::timeout);
  add(IBV_QP_RETRY_CNT, "retry_cnt", &ibv_qp_attr::retry_cnt);
  add(IBV_QP_RNR_RETRY, "rnr_retry", &ibv_qp_attr::rnr_retry);
  add(IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", &ibv_qp_attr::min_rnr_timer);
  add(IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", &ibv_qp_attr::max_rd_atomic);
  add(IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", &ibv_qp_attr::max_dest_rd_atomic);
  trace("modify_qp", fields);
}

}  // namespace

void enter_error_state(const node& owner, shared_qp& qp) {
  const bool just_failed = qp.state.exchange(IBV_QPS_ERR) != IBV_QPS_ERR;
  if (is_xrc(qp.type)) return;
  auto& queue = owner.at<shared_receive_queue>(qp.resources.receive_queue);
  if (queue.srq_handle != nullptr) {
    if (just_failed)
      raise_event(owner,
                  {.element = {.qp = qp.handle}, .event_type = IBV_EVENT_QP_LAST_WQE_REACHED});
    return;
  }
  while (const std::optional<receive_request> oldest = queue.entries.pop()) {
    const ibv_wc flushed = failed_completion(oldest->id, IBV_WC_WR_FLUSH_ERR, qp.number);
    push_completion(owner, owner.at<shared_cq>(qp.resources.receive_cq),
                    {flushed, queue.slots_in_use, 1});
  }
}

int modify_rate_limit(ibv_qp* base, ibv_qp_rate_limit_attr* limit) {
  const queue_pair& qp = queue_pair::of(base);
  if (!qp.raw()) return EOPNOTSUPP;
  if (qp.shared->state != IBV_QPS_RTS || limit->rate_limit > max_rate_kbps || limit->comp_mask != 0)
    return violation("rate-limit",
                     "a rate limit is set in RTS, and lies within packet_pacing_caps");
  trace("rate_limit", {{"qpn", base->qp_num},
                       {"kbps", limit->rate_limit},
                       {"burst", limit->max_burst_sz},
                       {"packet_size", limit->typical_pkt_sz}});
  return 0;
}

}  // namespace softnic

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  softnic::queue_pair& changing = softnic::queue_pair::of(qp);
  attr_mask &= ~softnic::bits_ignored_for(qp->qp_type);
  const ibv_qp_state to =
      (attr_mask & IBV_QP_STATE) != 0 ? attr->qp_state : changing.shared->state.load();
  if (const int code = softnic::check_mask(changing, to, attr_mask)) return code;
  if (const int code = softnic::check_values(changing, *attr, attr_mask)) return code;
  // Attach to the peer now. Later, a lack of descriptors or memory would look like a silent peer.
  if ((attr_mask & IBV_QP_DEST_QPN) != 0 &&
      !changing.ctx->find_node(attr->dest_qp_num >> softnic::index_bits) &&
      verbench::detail::is_shortage(errno))
    return errno;
  if (to == IBV_QPS_RESET) {
    changing.clear();
  } else if (to == IBV_QPS_ERR) {
    softnic::enter_error_state(changing);
  } else {
    const auto lock = changing.own_node().lock();
    softnic::copy_attributes(changing.shared->attributes, *attr, attr_mask);
    if (to == IBV_QPS_RTR) changing.shared->connected_at = softnic::steady::now();
    changing.shared->state = to;
  }
  qp->state = to;
  softnic::trace_step(*qp, *attr, attr_mask);
  if ((attr_mask & IBV_QP_RATE_LIMIT) == 0) return 0;
  ibv_qp_rate_limit_attr limit{attr->rate_limit, 0, 0, 0};
  return softnic::modify_rate_limit(qp, &limit);
}
