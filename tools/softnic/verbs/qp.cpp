// Creating and destroying queue pairs, and posting their receives.

#include "softnic/verbs/qp.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/null.hpp"

namespace softnic {
namespace {

std::uint64_t operations_of(const profile& nic, ibv_qp_type type) {
  if (type == IBV_QPT_RAW_PACKET) return IBV_QP_EX_WITH_SEND;
  std::uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  if (type != IBV_QPT_UD)
    operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  if (is_reliable_requester(type)) operations |= IBV_QP_EX_WITH_RDMA_READ;
  if (is_reliable_requester(type) && nic.has_atomics)
    operations |= IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  return operations;
}

struct qp_kind {
  std::string_view name;
  bool is_supported = false;
};

qp_kind qp_kind_of(const profile& nic, ibv_qp_type type) {
  switch (type) {
    case IBV_QPT_RC: return {"RC", true};
    case IBV_QPT_UC: return {"UC", nic.has_uc};
    case IBV_QPT_UD: return {"UD", nic.has_ud};
    case IBV_QPT_RAW_PACKET: return {"RAW", nic.has_raw_packets};
    case IBV_QPT_XRC_SEND: return {"XRC_SEND", nic.has_xrc};
    case IBV_QPT_XRC_RECV: return {"XRC_RECV", nic.has_xrc};
    default: return {};
  }
}

/// XRC send and receive QPs each lack some queues, and hardware ignores the attributes for those.
ibv_qp_init_attr_ex without_unused_parts(ibv_qp_init_attr_ex request) {
  if (!is_xrc(request.qp_type)) return request;
  request.recv_cq = nullptr;
  request.srq = nullptr;
  request.cap.max_recv_wr = request.cap.max_recv_sge = 0;
  if (request.qp_type == IBV_QPT_XRC_RECV) {
    request.comp_mask &= IBV_QP_INIT_ATTR_XRCD;
    request.pd = nullptr;
    request.send_cq = nullptr;
    request.cap = {};
  }
  return request;
}

/// Programs probe a device's limits by trying, so most errors here are not reported as violations.
int check_creation(const profile& nic, ibv_qp_init_attr_ex& request) {
  const ibv_qp_type type = request.qp_type;
  if (!qp_kind_of(nic, type).is_supported) return EOPNOTSUPP;
  if (type == IBV_QPT_XRC_RECV) {
    if (request.comp_mask == IBV_QP_INIT_ATTR_XRCD && request.xrcd != nullptr) return 0;
    return violation("xrc-domain", "an XRC_RECV queue pair needs an XRC domain");
  }
  if (request.comp_mask != IBV_QP_INIT_ATTR_PD) {
    if (request.comp_mask != (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ||
        !nic.has_extended_posting || (request.send_ops_flags & ~operations_of(nic, type)) != 0) {
      return EOPNOTSUPP;
    }
  }
  if (request.send_cq == nullptr || (request.recv_cq == nullptr && !is_xrc(type))) return EINVAL;
  if (request.srq != nullptr && srq::of(request.srq).domain != nullptr)
    return violation("xrc-srq", "an XRC SRQ is named by requests, and belongs to no queue pair");
  ibv_qp_cap& wanted = request.cap;
  if (request.srq != nullptr &&
      (type == IBV_QPT_UC || type == IBV_QPT_RAW_PACKET || wanted.max_recv_wr != 0)) {
    return violation("srq", "a queue pair with an SRQ is RC or UD, and asks for max_recv_wr 0");
  }
  if (nic.grants_less_inline)
    wanted.max_inline_data = std::min(wanted.max_inline_data, nic.inline_bytes);
  const bool fits = std::max(wanted.max_send_wr, wanted.max_recv_wr) <= max_queue_depth &&
                    std::max(wanted.max_send_sge, wanted.max_recv_sge) <= max_sges &&
                    wanted.max_inline_data <= nic.inline_bytes;
  return fits ? 0 : EINVAL;
}

/// A send WQE takes a block of 64 bytes, and more blocks for inline data. A receive WQE takes 16.
std::uint64_t larger_queue_bytes(const ibv_qp_cap& cap) {
  const std::uint64_t send_blocks = 1 + ((cap.max_inline_data + 63) / 64);
  return std::max(cap.max_send_wr * send_blocks * 64, std::uint64_t{cap.max_recv_wr} * 16);
}

responder_resources resources_of(const queue_pair& qp) {
  const ibv_qp& base = qp.qp_base;
  if (base.qp_type == IBV_QPT_XRC_RECV) return {};
  if (base.qp_type == IBV_QPT_XRC_SEND) return {base.pd->handle, 0, 0};
  const receive_queue& queue = base.srq != nullptr ? srq::of(base.srq).queue : qp.receives;
  return {base.pd->handle, queue.where(), completion_queue::of(base.recv_cq).where};
}

int check_receiving(const queue_pair& qp, single_thread_check::guard& guard) {
  if (qp.qp_base.srq != nullptr || is_xrc(qp.qp_base.qp_type))
    return violation("srq", "a queue pair with an SRQ or XRC takes no receives of its own");
  if (qp.shared->state == IBV_QPS_RESET)
    return violation("post-state", "receives can be posted only from INIT on");
  return enter_thread_domain(qp.qp_base.pd, guard);
}

/// Gives the queue pair a number, by which peers find it. False if the table is full.
bool publish(queue_pair& qp) {
  ibv_qp& base = qp.qp_base;
  node_header& table = qp.own_node().header();
  const std::scoped_lock table_lock(qp.ctx->qp_table_mutex);
  const auto lock = table.lock.acquire();
  for (std::uint32_t tried = 0; lock && tried < max_queue_pairs; ++tried) {
    const std::uint32_t index = ++qp.ctx->last_qp % max_queue_pairs;
    shared_qp& entry = table.queue_pairs.at(index);
    if (entry.number != 0) continue;
    entry.state = IBV_QPS_RESET;
    entry.awaits_first_message = false;
    entry.handle = &base;
    entry.type = base.qp_type;
    entry.resources = resources_of(qp);
    entry.domain = qp.domain != nullptr ? qp.domain->id : xrc_domain_id{};
    entry.attributes = {};
    entry.attributes.port_num = 1;
    entry.number = base.qp_num = (qp.own_node().number() << index_bits) | index;
    qp.shared = &entry;
    return true;
  }
  return false;
}

void count_users(const queue_pair& qp, int change) {
  const ibv_qp& base = qp.qp_base;
  if (base.pd != nullptr) protection_domain::of(base.pd).users += change;
  for (ibv_cq* cq : {base.send_cq, base.recv_cq}) {
    if (cq != nullptr) completion_queue::of(cq).users += change;
  }
  if (base.srq != nullptr) srq::of(base.srq).users += change;
  if (qp.domain != nullptr) qp.domain->users += change;
}

void trace_creation(const queue_pair& qp) {
  trace("create_qp", {{"qpn", qp.qp_base.qp_num},
                      {"type", qp_kind_of(qp.ctx->nic(), qp.qp_base.qp_type).name},
                      {"max_send_wr", qp.capacity.max_send_wr},
                      {"max_recv_wr", qp.capacity.max_recv_wr},
                      {"max_inline", qp.capacity.max_inline_data},
                      {"srq", qp.qp_base.srq != nullptr},
                      {"extended", qp.wr_start != nullptr},
                      {"td", thread_domain_number(qp.qp_base.pd)}});
}

void trace_qp_totals(const queue_pair& qp) {
  const send_totals& sent = qp.totals;
  trace_fields fields{{"qpn", qp.qp_base.qp_num},
                      {"doorbells", qp.doorbells.load()},
                      {"requests", sent.requests},
                      {"signaled", sent.signaled},
                      {"inlined", sent.inlined},
                      {"bytes", sent.bytes},
                      {"send", sent.by_opcode[IBV_WR_SEND]},
                      {"send_imm", sent.by_opcode[IBV_WR_SEND_WITH_IMM]},
                      {"write", sent.by_opcode[IBV_WR_RDMA_WRITE]},
                      {"write_imm", sent.by_opcode[IBV_WR_RDMA_WRITE_WITH_IMM]},
                      {"read", sent.by_opcode[IBV_WR_RDMA_READ]},
                      {"fetch_add", sent.by_opcode[IBV_WR_ATOMIC_FETCH_AND_ADD]},
                      {"compare_swap", sent.by_opcode[IBV_WR_ATOMIC_CMP_AND_SWP]}};
  qp.receives.add_totals(fields);
  qp.ctx->trace_totals("qp_totals", fields);
}

}  // namespace

ibv_qp* create_qp(ibv_context* base, ibv_qp_init_attr_ex* given) {
  context& ctx = context::of(base);
  ibv_qp_init_attr_ex request = without_unused_parts(*given);
  if (ctx.nic().sets_no_errno && !qp_kind_of(ctx.nic(), request.qp_type).is_supported)
    return nullptr;
  if (const int code = check_creation(ctx.nic(), request)) return null_with(code);
  if (const auto most = ctx.model->config.max_queue_bytes;
      most && larger_queue_bytes(request.cap) > *most)
    return null_with(EINVAL);
  if (request.qp_type == IBV_QPT_RAW_PACKET) {
    if (ctx.model->config.no_raw_privilege == 1U) return null_with(EPERM);
    ctx.broadcast_peers.subscribe(ctx.self);
  }
  auto qp = std::make_unique<queue_pair>();
  qp->qp_base.context = base;
  qp->qp_base.qp_context = request.qp_context;
  qp->qp_base.pd = request.pd;
  qp->qp_base.send_cq = request.send_cq;
  qp->qp_base.recv_cq = request.recv_cq;
  qp->qp_base.srq = request.srq;
  qp->qp_base.qp_type = request.qp_type;
  qp->ctx = &ctx;
  qp->faults = ctx.model->link.faults;
  // Exactly what was asked for, so that no rounding hides an overflow.
  qp->capacity = given->cap = request.cap;
  qp->signals_all = request.sq_sig_all != 0;
  if (request.qp_type == IBV_QPT_XRC_RECV) qp->domain = &xrc_domain::of(request.xrcd);
  if ((request.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) {
    qp->extended_operations = request.send_ops_flags;
    ctx.nic().moves_nothing ? null::install(*qp) : install_builders(*qp);
  }
  if (!is_xrc(request.qp_type) &&
      !qp->receives.create(ctx, *request.pd, request.cap.max_recv_wr, request.cap.max_recv_sge))
    return null_with(ENOMEM);
  if (!publish(*qp)) return null_with(ENOMEM);
  count_users(*qp, +1);
  ctx.add_event_source(&qp->qp_base);
  trace_creation(*qp);
  return &qp.release()->qp_base;
}

void queue_pair::clear() {
  ctx->engine.remove(*this);
  const std::scoped_lock own_lock(mutex);
  pending.clear();
  {
    const auto lock = own_node().lock();
    shared->state = qp_base.state = IBV_QPS_RESET;
    if (!is_xrc(qp_base.qp_type)) receives.discard();
  }
  const auto is_ours = [&](const completion& entry) { return entry.work.qp_num == qp_base.qp_num; };
  for (ibv_cq* cq : {qp_base.send_cq, qp_base.recv_cq}) {
    if (cq != nullptr) completion_queue::of(cq).purge(is_ours);
  }
  send_slots_in_use = unsignalled = 0;
  recent_destinations.clear();
  resume_at = {};
}

int post_recv(ibv_qp* base, ibv_recv_wr* first, ibv_recv_wr** rejected) {
  queue_pair& qp = queue_pair::of(base);
  single_thread_check::guard guard;
  if (const int code = check_receiving(qp, guard)) {
    *rejected = first;
    return qp.ctx->post_error(code);
  }
  const int code = qp.receives.post(first, rejected);
  if (qp.shared->state == IBV_QPS_ERR) enter_error_state(qp);
  return code;
}

bool is_in_use(const ibv_ah& destination) {
  context& ctx = context::of(destination.context);
  const std::scoped_lock table_lock(ctx.qp_table_mutex);
  const node_header& table = ctx.self->header();
  for (const shared_qp& entry :
       std::span(table.queue_pairs).first(std::min(ctx.last_qp + 1, max_queue_pairs))) {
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
  for_each_context([&](context& ctx) {
    const shared_qp& entry = ctx.self->header().qp(number);
    if (number != 0 && entry.number == number) found = &queue_pair::of(entry.handle);
  });
  return found;
}

}  // namespace softnic

using softnic::queue_pair;

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex request{};
  // The extended struct begins with the fields of the plain one.
  std::memcpy(&request, qp_init_attr, offsetof(ibv_qp_init_attr_ex, comp_mask));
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
  if (closing.attachments != 0)
    return softnic::violation("destroy-order",
                              "a queue pair still has multicast groups or flow rules", EBUSY);
  if (const int code = closing.ctx->remove_event_source(qp, qp->events_completed)) return code;
  closing.clear();
  {
    const std::scoped_lock table_lock(closing.ctx->qp_table_mutex);
    closing.shared->number = 0;
  }
  softnic::count_users(closing, -1);
  softnic::trace_qp_totals(closing);
  delete &closing;
  return 0;
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* init_attr) {
  const queue_pair& found = queue_pair::of(qp);
  *attr = found.shared->attributes;
  attr->qp_state = attr->cur_qp_state = qp->state = found.shared->state;
  attr->cap = found.capacity;
  *init_attr = {qp->qp_context, qp->send_cq, qp->recv_cq, qp->srq, attr->cap, qp->qp_type, 0};
  init_attr->sq_sig_all = found.signals_all ? 1 : 0;
  return 0;
}

int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode /*op*/, std::uint32_t flags) {
  const queue_pair& found = queue_pair::of(qp);
  const bool in_order =
      found.shared->state == IBV_QPS_RTS && found.ctx->nic().places_last_byte_last;
  constexpr std::uint32_t device_only = 1U << 1;  // IBV_QUERY_QP_DATA_IN_ORDER_DEVICE_ONLY
  const bool cpu_keeps_order = found.ctx->model->config.unordered_cpu != 1U;
  return in_order && (cpu_keeps_order || (flags & device_only) != 0) ? 1 : 0;
}

int ibv_query_ece(ibv_qp* qp, ibv_ece* ece) {
  const queue_pair& found = queue_pair::of(qp);
  const softnic::profile& nic = found.ctx->nic();
  if (nic.ece_options == 0) return EOPNOTSUPP;
  // As on mlx5, only a query from RTR on shows which of the wanted options were accepted.
  const bool applied = found.shared->state > IBV_QPS_INIT;
  *ece = {nic.vendor_id, nic.ece_options & (applied ? found.wanted_ece : ~0U), 0};
  return 0;
}

int ibv_set_ece(ibv_qp* qp, ibv_ece* ece) {
  queue_pair& found = queue_pair::of(qp);
  const softnic::profile& nic = found.ctx->nic();
  if (nic.ece_options == 0) return EOPNOTSUPP;
  if (ece->vendor_id != nic.vendor_id || found.shared->state > IBV_QPS_INIT)
    return softnic::violation("ece", "a queue pair takes its own vendor's options, before RTR");
  found.wanted_ece = ece->options;
  softnic::trace("set_ece", {{"qpn", qp->qp_num}, {"options", ece->options & nic.ece_options}});
  return 0;
}
