// Creating and destroying queue pairs, and posting their receives.

#include "qp.hpp"

#include <algorithm>
#include <memory>
#include <span>

#include "null.hpp"
#include "rules.hpp"

namespace softnic {
namespace {

std::uint64_t operations_of(const profile& nic, ibv_qp_type type) {
  std::uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  if (type != IBV_QPT_UD)
    operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  if (type == IBV_QPT_RC) operations |= IBV_QP_EX_WITH_RDMA_READ;
  if (type == IBV_QPT_RC && nic.has_atomics) {
    operations |= IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  }
  return operations;
}

/// Programs find a device's limits by running into them, so most refusals here break no rule.
int check_creation(const profile& nic, ibv_qp_init_attr_ex& request) {
  const ibv_qp_type type = request.qp_type;
  if (type != IBV_QPT_RC && !(type == IBV_QPT_UC && nic.has_uc) &&
      !(type == IBV_QPT_UD && nic.has_ud)) {
    return EOPNOTSUPP;
  }
  if (request.comp_mask != IBV_QP_INIT_ATTR_PD) {
    if (request.comp_mask != (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ||
        !nic.has_extended_posting || (request.send_ops_flags & ~operations_of(nic, type)) != 0) {
      return EOPNOTSUPP;
    }
  }
  if (request.send_cq == nullptr || request.recv_cq == nullptr) return EINVAL;
  ibv_qp_cap& wanted = request.cap;
  if (request.srq != nullptr && (type == IBV_QPT_UC || wanted.max_recv_wr != 0)) {
    return broke("srq", "a queue pair with an SRQ is RC or UD, and asks for max_recv_wr 0");
  }
  if (nic.grants_less_inline)
    wanted.max_inline_data = std::min(wanted.max_inline_data, nic.inline_bytes);
  const bool fits = std::max(wanted.max_send_wr, wanted.max_recv_wr) <= max_queue_depth &&
                    std::max(wanted.max_send_sge, wanted.max_recv_sge) <= max_segments &&
                    wanted.max_inline_data <= nic.inline_bytes;
  return fits ? 0 : EINVAL;
}

/// Gives the queue pair a number, by which peers find it. False if the table is full.
bool publish(queue_pair& qp) {
  ibv_qp& base = qp.qp_base;
  node_header& table = qp.home().header();
  const shared_lock lock(table.lock);
  for (std::uint32_t tried = 0; lock && tried < max_queue_pairs; ++tried) {
    const std::uint32_t index = ++qp.opened->last_qp % max_queue_pairs;
    shared_qp& entry = table.queue_pairs.at(index);
    if (entry.number != 0) continue;
    entry.state = IBV_QPS_RESET;
    entry.must_listen_first = false;
    entry.handle = &base;
    entry.type = base.qp_type;
    entry.pd = base.pd->handle;
    entry.receive_queue =
        base.srq != nullptr ? srq::of(base.srq).queue.where() : qp.receives.where();
    entry.receive_cq = completion_queue::of(base.recv_cq).where;
    entry.attributes = {};
    entry.number = base.qp_num = (qp.home().number() << index_bits) | index;
    qp.shared = &entry;
    return true;
  }
  return false;
}

void count_users(const ibv_qp& qp, int change) {
  protection_domain::of(qp.pd).users += change;
  completion_queue::of(qp.send_cq).users += change;
  completion_queue::of(qp.recv_cq).users += change;
  if (qp.srq != nullptr) srq::of(qp.srq).users += change;
}

}  // namespace

ibv_qp* create_qp(ibv_context* base, ibv_qp_init_attr_ex* request) {
  context& opened = context::of(base);
  if (const int code = check_creation(opened.nic(), *request)) return null_with(code);
  auto qp = std::make_unique<queue_pair>();
  qp->qp_base.context = base;
  qp->qp_base.qp_context = request->qp_context;
  qp->qp_base.pd = request->pd;
  qp->qp_base.send_cq = request->send_cq;
  qp->qp_base.recv_cq = request->recv_cq;
  qp->qp_base.srq = request->srq;
  qp->qp_base.qp_type = request->qp_type;
  qp->opened = &opened;
  qp->capacity =
      request->cap;  // Exactly what was asked for, so that no rounding hides an overflow.
  qp->signals_all = request->sq_sig_all != 0;
  if ((request->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) {
    qp->extended_operations = request->send_ops_flags;
    opened.nic().moves_nothing ? null::install(*qp) : install_builders(*qp);
  }
  if (!qp->receives.create(opened, *request->pd, request->cap.max_recv_wr,
                           request->cap.max_recv_sge) ||
      !publish(*qp)) {
    return null_with(ENOMEM);
  }
  count_users(qp->qp_base, +1);
  opened.add_event_source(&qp->qp_base);
  return &qp.release()->qp_base;
}

void queue_pair::clear() {
  opened->engine.forget(*this);
  const std::scoped_lock own_lock(mutex);
  pending.clear();
  {
    const shared_lock lock(home().header().lock);
    shared->state = qp_base.state = IBV_QPS_RESET;
    receives.discard();
  }
  completion_queue::of(qp_base.send_cq).purge(qp_base.qp_num);
  completion_queue::of(qp_base.recv_cq).purge(qp_base.qp_num);
  send_slots_in_use = unsignalled = 0;
  recent_destinations.clear();
  resume_at = {};
}

int post_recv(ibv_qp* base, ibv_recv_wr* first, ibv_recv_wr** rejected) {
  queue_pair& qp = queue_pair::of(base);
  if (base->srq != nullptr || qp.shared->state == IBV_QPS_RESET) {
    *rejected = first;
    return qp.opened->post_error(
        base->srq != nullptr ? broke("srq", "a queue pair with an SRQ takes no receives of its own")
                             : broke("post-state", "receives can be posted only from INIT on"));
  }
  const int code = qp.receives.post(first, rejected);
  if (qp.shared->state == IBV_QPS_ERR) enter_error_state(qp);
  return code;
}

bool is_in_use(const ibv_ah& destination) {
  const context& opened = context::of(destination.context);
  const node_header& table = opened.self->header();
  for (const shared_qp& entry :
       std::span(table.queue_pairs).first(std::min(opened.last_qp + 1, max_queue_pairs))) {
    if (entry.number == 0 || entry.type != IBV_QPT_UD) continue;
    queue_pair& qp = queue_pair::of(entry.handle);
    const std::scoped_lock lock(qp.mutex);
    const auto& recent = qp.recent_destinations;
    const auto in_use =
        static_cast<std::ptrdiff_t>(std::min<std::size_t>(qp.send_slots_in_use, recent.size()));
    if (std::find(recent.end() - in_use, recent.end(), &destination) != recent.end()) return true;
  }
  return false;
}

queue_pair* find_queue_pair(std::uint32_t number) {
  queue_pair* found = nullptr;
  for_each_context([&](context& opened) {
    const shared_qp& entry = opened.self->header().queue_pairs.at(number % max_queue_pairs);
    if (number != 0 && entry.number == number) found = &queue_pair::of(entry.handle);
  });
  return found;
}

}  // namespace softnic

using softnic::queue_pair;

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex request{};
  request.qp_context = qp_init_attr->qp_context;
  request.send_cq = qp_init_attr->send_cq;
  request.recv_cq = qp_init_attr->recv_cq;
  request.srq = qp_init_attr->srq;
  request.cap = qp_init_attr->cap;
  request.qp_type = qp_init_attr->qp_type;
  request.sq_sig_all = qp_init_attr->sq_sig_all;
  request.comp_mask = IBV_QP_INIT_ATTR_PD;
  request.pd = pd;
  ibv_qp* qp = softnic::create_qp(pd->context, &request);
  qp_init_attr->cap = request.cap;
  return qp;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  queue_pair& found = queue_pair::of(qp);
  return found.wr_start != nullptr ? &found : nullptr;
}

int ibv_destroy_qp(ibv_qp* qp) {
  queue_pair& closing = queue_pair::of(qp);
  if (const int code = closing.opened->remove_event_source(qp, qp->events_completed)) return code;
  closing.clear();
  closing.shared->number = 0;
  softnic::count_users(*qp, -1);
  delete &closing;
  return 0;
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* init_attr) {
  const queue_pair& found = queue_pair::of(qp);
  *attr = found.shared->attributes;
  attr->qp_state = attr->cur_qp_state = qp->state = found.shared->state;
  attr->cap = found.capacity;
  *init_attr = {
      qp->qp_context,           qp->send_cq, qp->recv_cq, qp->srq, found.capacity, qp->qp_type,
      found.signals_all ? 1 : 0};
  return 0;
}

int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode /*op*/, std::uint32_t flags) {
  const queue_pair& found = queue_pair::of(qp);
  return flags == 0 && found.shared->state == IBV_QPS_RTS &&
                 found.opened->nic().places_last_byte_last
             ? 1
             : 0;
}
