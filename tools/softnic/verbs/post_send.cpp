// ibv_post_send, and the checks of send WRs that it shares with ibv_wr_*.

#include <array>
#include <bit>
#include <span>
#include <string>

#include "softnic/model/rules.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {
namespace {

int check_opcode(const queue_pair& qp, const send_request& request) {
  const profile& nic = qp.ctx->nic();
  if (qp.raw() && request.opcode != IBV_WR_SEND)
    return violation("opcode", "a raw queue pair has only plain sends");
  const bool suits_type = request.is_send() || (request.is_write() && !qp.datagram()) ||
                          (request.is_read_or_atomic() && qp.reliable());
  if (!suits_type)
    return violation("opcode",
                     "UD has only sends, UC adds writes, and RC and XRC add reads and atomics");
  if ((request.is_atomic() && !nic.has_atomics) ||
      (request.has_immediate() && !nic.has_immediates)) {
    return violation("opcode", "this device lacks atomics or immediate data");
  }
  if (request.is_atomic() && (request.sges.count != 1 || request.length != 8))
    return violation("atomic", "an atomic has exactly one segment, of 8 bytes");
  if (qp.datagram() && request.destination == nullptr)
    return violation("route", "a datagram needs an address handle");
  if (qp.datagram() && request.destination->route.port_num != qp.port_number())
    return violation("route", "the address names another port than the queue pair's");
  return 0;
}

int check_posting(const queue_pair& qp) {
  if (qp.qp_base.qp_type == IBV_QPT_XRC_RECV)
    return violation("opcode", "an XRC_RECV queue pair sends nothing");
  if (qp.batch)
    return violation("batch",
                     "ibv_post_send cannot be called between ibv_wr_start and ibv_wr_complete");
  return 0;
}

void count_request(queue_pair& qp, const send_request& request) {
  send_totals& totals = qp.totals;
  ++softnic_posted_wrs()->sends;
  ++totals.requests;
  ++totals.by_opcode.at(request.opcode);
  totals.bytes += request.length;
  if (qp.signals(request)) ++totals.signaled;
  if ((request.flags & IBV_SEND_INLINE) != 0) ++totals.inlined;
  if (!traces_wrs()) return;
  // In the order of ibv_wr_opcode.
  constexpr std::array verbs{"write", "write_imm",    "send",     "send_imm",
                             "read",  "compare_swap", "fetch_add"};
  trace_fields fields{{"qpn", qp.qp_base.qp_num},
                      {"verb", verbs.at(request.opcode)},
                      {"bytes", request.length},
                      {"signaled", qp.signals(request)},
                      {"remote_addr", request.remote_address},
                      {"rkey", request.rkey}};
  add_sges(fields, std::span(request.sges.items).first(request.sges.count));
  trace("send_wr", fields);
}

int translate(const queue_pair& qp, const ibv_send_wr& from, send_request& to) {
  to.id = from.wr_id;
  to.opcode = from.opcode;
  to.flags = from.send_flags;
  to.immediate = from.imm_data;
  if (qp.qp_base.qp_type == IBV_QPT_XRC_SEND) to.remote_srqn = from.qp_type.xrc.remote_srqn;
  if (qp.datagram()) {
    to.destination = static_cast<address_handle*>(from.wr.ud.ah);
    to.remote_qpn = from.wr.ud.remote_qpn;
    to.remote_qkey = from.wr.ud.remote_qkey;
  } else if (to.is_atomic()) {
    to.remote_address = from.wr.atomic.remote_addr;
    to.rkey = from.wr.atomic.rkey;
    to.compare_or_add = from.wr.atomic.compare_add;
    to.swap = from.wr.atomic.swap;
  } else {
    to.remote_address = from.wr.rdma.remote_addr;
    to.rkey = from.wr.rdma.rkey;
  }
  return set_data(qp, to, from.sg_list, from.num_sge);
}

}  // namespace

int set_data(const queue_pair& qp, send_request& request, const ibv_sge* sges, int count) {
  const profile& nic = qp.ctx->nic();
  std::uint32_t max = qp.capacity.max_send_sge;
  if (request.opcode == IBV_WR_RDMA_READ) max = std::min<std::uint32_t>(max, nic.read_sges);
  if (const int code = check_sges(sges, count, max)) return code;
  const std::span list(sges, static_cast<std::size_t>(count));
  for (const ibv_sge& sge : list) request.length += sge.length;

  if ((request.flags & IBV_SEND_INLINE) == 0) {
    request.sges.count = static_cast<std::uint32_t>(count);
    std::ranges::copy(list, request.sges.items.begin());
    return 0;
  }
  if (request.is_read_or_atomic()) return violation("inline", "reads and atomics cannot be inline");
  if (request.length > qp.capacity.max_inline_data) {
    return violation("inline",
                     "the message is longer than the " +
                         std::to_string(qp.capacity.max_inline_data) + " inline bytes granted",
                     nic.oversize_inline_error);
  }
  for (const ibv_sge& sge : list) {
    const auto* bytes = std::bit_cast<const std::byte*>(sge.addr);
    request.inline_data.insert(request.inline_data.end(), bytes, bytes + sge.length);
  }
  return 0;
}

int check_request(const queue_pair& qp, const send_request& request, std::size_t ahead) {
  if (const ibv_qp_state state = qp.shared->state; state != IBV_QPS_RTS && state != IBV_QPS_ERR)
    return violation("post-state", "sends can be posted only from RTS on", ENOMEM);
  if (qp.send_slots_in_use + ahead >= qp.capacity.max_send_wr) {
    return violation(
        "send-slots",
        "the send queue is full; a slot is free once its completion, or a later one, is polled",
        ENOMEM);
  }
  return check_opcode(qp, request);
}

void enqueue(queue_pair& qp, send_request&& request) {
  const std::scoped_lock lock(qp.mutex);
  count_request(qp, request);
  if (qp.ctx->nic().has_rails) {
    request.posted_at = steady::now();
    if (qp.send_slots_in_use == 0) qp.busy_since = request.posted_at;
  }
  ++qp.send_slots_in_use;
  if (qp.datagram()) qp.recent_destinations.push_back(request.destination);
  while (qp.recent_destinations.size() > qp.send_slots_in_use) qp.recent_destinations.pop_front();
  qp.pending.push_back(std::move(request));
}

int post_send(ibv_qp* base, ibv_send_wr* first, ibv_send_wr** rejected) {
  queue_pair& qp = queue_pair::of(base);
  single_thread_check::guard guard;
  if (const int code = enter_thread_domain(base->pd, guard)) {
    *rejected = first;
    return qp.ctx->post_error(code);
  }
  ++qp.doorbells;
  int code = check_posting(qp);
  ibv_send_wr* next = first;
  while (next != nullptr && code == 0) {
    send_request request;
    code = translate(qp, *next, request);
    if (code == 0) code = check_request(qp, request, 0);
    if (code != 0) break;
    enqueue(qp, std::move(request));
    next = next->next;
  }
  // The requests before a rejected one are live.
  qp.ctx->engine.on_post(qp);
  if (code != 0) *rejected = next;
  return qp.ctx->post_error(code);
}

}  // namespace softnic
