#pragma once
// The requester's side of a WR: local checks, injected faults, and delivery to the peer.

#include <infiniband/verbs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "softnic/model/rules.hpp"
#include "softnic/transport/rails.hpp"
#include "softnic/transport/responder.hpp"
#include "softnic/verbs/flow.hpp"
#include "softnic/verbs/multicast.hpp"
#include "softnic/verbs/port.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {

/// Uses >=, because two threads may pass the exact count together.
inline bool has_done(const context& ctx, std::optional<std::uint64_t> requests) {
  return requests && ctx.requests_done >= *requests;
}

inline std::optional<iovec_list> locate_local(const queue_pair& qp, const send_request& request) {
  if (const std::vector<std::byte>& data = request.inline_data; !data.empty())
    return iovec_list({const_cast<std::byte*>(data.data()), data.size()});
  const auto with_access = [&](unsigned access) {
    return resolve(qp.own_node().header(), qp.shared->resources.pd, request.sges, access);
  };
  const bool is_written = request.is_read_or_atomic();
  const auto memory = with_access(is_written ? unsigned{IBV_ACCESS_LOCAL_WRITE} : 0);
  if (!memory) {
    violation("local-access",
              "a segment lies outside its region, or its lkey or LOCAL_WRITE right is wrong");
  } else if (is_written && qp.ctx->model->iwarp() && !with_access(IBV_ACCESS_REMOTE_WRITE)) {
    violation("iwarp-read", "on iWARP a read's local buffer needs REMOTE_WRITE");
    return std::nullopt;
  }
  return memory;
}

inline bool has_unreadable_source(const queue_pair& qp, const send_request& request) {
  return !request.is_read_or_atomic() &&
         std::ranges::any_of(
             std::span(request.sges.items).first(request.sges.count),
             [&](const ibv_sge& sge) { return is_unreadable(qp.own_node().header(), sge.lkey); });
}

/// A completion status if the WR cannot be sent.
inline std::optional<ibv_wc_status> check_sendable(queue_pair& qp, const send_request& request) {
  const device& model = *qp.ctx->model;
  if (request.length > max_message_bytes) {
    violation("message-size", "the message is longer than max_msg_sz");
    return IBV_WC_LOC_LEN_ERR;
  }
  if (qp.datagram() && request.length > model.mtu) {
    violation("datagram-size", "a datagram longer than the MTU completes, and nothing is sent");
    return IBV_WC_SUCCESS;
  }
  if (qp.raw() && (request.length < ethernet_header_bytes || request.length > max_frame_bytes)) {
    violation("frame-size", "a frame has from 14 to 9,600 bytes");
    return IBV_WC_LOC_LEN_ERR;
  }
  if (request.is_read_or_atomic() && qp.shared->attributes.max_rd_atomic == 0) {
    violation("read-depth", "max_rd_atomic is 0, which allows no reads or atomics");
    return IBV_WC_LOC_QP_OP_ERR;
  }
  if (qp.shared->awaits_first_message) {
    violation("iwarp-first", "on iWARP the connecting side sends first");
    return IBV_WC_LOC_QP_OP_ERR;
  }
  if (has_done(*qp.ctx, qp.faults.error_after)) return IBV_WC_GENERAL_ERR;
  return std::nullopt;
}

inline bool is_dropped(queue_pair& qp, const send_request& request) {
  context& ctx = *qp.ctx;
  const setup& faults = ctx.model->config;
  shared_port& own = qp.port();
  if (has_done(ctx, faults.port_down_after) && own.active.exchange(false)) {
    ++own.counters.link_downed;
    raise_event(qp.own_node(),
                {.element = {.port_num = qp.port_number()}, .event_type = IBV_EVENT_PORT_ERR});
  }
  const std::uint64_t packet =
      qp.datagram() || qp.raw()
          ? request.length
          : std::min<std::uint64_t>(request.length, bytes_of(qp.shared->attributes.path_mtu));
  return !own.is_up() || packet > faults.max_packet.value_or(packet) ||
         (qp.faults.loss_percent && ctx.random_below(100) < *qp.faults.loss_percent);
}

inline std::chrono::microseconds delay_between(const setup& faults, std::uint64_t from,
                                               std::uint64_t to) {
  const bool applies = faults.delay_from.value_or(from) == from &&
                       faults.delay_to.value_or(to) == to &&
                       (faults.delay_at.value_or(from) == from || faults.delay_at == to);
  return std::chrono::microseconds(applies ? faults.delay_us.value_or(0) : 0);
}

/// Whether the target QP is reachable, ready to receive, and connected to this requester.
inline bool is_listening(const queue_pair& qp, const send_request& request, const shared_port& peer,
                         const shared_qp& target) {
  const ibv_qp_attr& mine = qp.shared->attributes;
  const ibv_qp_attr& theirs = target.attributes;
  const port_identity& port = qp.port().identity;
  const ibv_qp_type type = qp.qp_base.qp_type;
  if (!peer.is_up() || target.type != (type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : type))
    return false;
  if (target.state == IBV_QPS_INIT)
    violation("peer-not-ready", "a request was sent before the peer reached RTR");
  if (target.state != IBV_QPS_RTR && target.state != IBV_QPS_RTS) return false;
  if (qp.raw()) return target.number != qp.qp_base.qp_num;
  if (mine.pkey_index != theirs.pkey_index) {
    violation("pkey", "the two ends are in different partitions");
    return false;
  }
  if (qp.datagram()) {
    const std::uint32_t qkey = (request.remote_qkey >> 31) != 0 ? mine.qkey : request.remote_qkey;
    if (qkey != theirs.qkey) violation("qkey", "a datagram with the wrong qkey is dropped");
    return qkey == theirs.qkey && (request.remote_qpn == multicast_qpn ||
                                   reaches(port, request.destination->route, peer.identity));
  }
  if (theirs.dest_qp_num != qp.qp_base.qp_num || !reaches(port, mine.ah_attr, peer.identity))
    return false;
  if (qp.reliable() && mine.sq_psn != theirs.rq_psn) {
    violation("psn", "sq_psn differs from the peer's rq_psn");
    return false;
  }
  if (port.kind == network::roce && port.gids.at(mine.ah_attr.grh.sgid_index).type !=
                                        peer.identity.gids.at(theirs.ah_attr.grh.sgid_index).type) {
    violation("route", "the two ends use different versions of RoCE");
    return false;
  }
  return !qp.reliable() || reaches(peer.identity, theirs.ah_attr, port);
}

/// The caller holds the peer's lock.
inline response deliver(const queue_pair& qp, const send_request& request, const iovec_list& memory,
                        const node& peer, std::uint32_t number) {
  shared_qp& target = peer.header().qp(number);
  if (target.number != number) return no_response;
  shared_port& port = peer.header().port_of(target);
  const bool on_rails = qp.ctx->nic().has_rails;
  if (!is_listening(qp, request, port, target) ||
      (on_rails && is_lost_on_rails(qp, request, port, target)))
    return no_response;

  const data_faults& faults = qp.faults;
  const std::uint64_t done = qp.ctx->requests_done;
  target.awaits_first_message = false;
  const response got =
      respond({.from = qp,
               .request = request,
               .local = memory,
               .peer = peer,
               .target = target,
               .resources = target.type == IBV_QPT_XRC_RECV
                                ? find_xrc_srq(peer, target.domain, request.remote_srqn)
                                : &target.resources,
               .corrupted = done + 1 == faults.corrupt_request,
               .drop_payload = request.is_write() && faults.drop_writes_after &&
                               done >= *faults.drop_writes_after});
  if (on_rails && got.what == response::kind::done) count_on_rails(qp, request, port, target);
  return got;
}

/// Delivers a copy to each QP that `choose` selects, in every broadcast peer.
inline void fan_out(const queue_pair& qp, const send_request& request, const iovec_list& memory,
                    const auto& choose) {
  for (const std::shared_ptr<node>& peer : qp.ctx->broadcast_peers.members(qp.ctx->self)) {
    const auto lock = peer->lock();
    if (!lock) continue;
    for (const std::uint32_t number : choose(peer->header()))
      deliver(qp, request, memory, *peer, number);
  }
}

inline void send_to_group(const queue_pair& qp, const send_request& request,
                          const iovec_list& memory) {
  const port_identity& from = qp.port().identity;
  if (const std::optional<gid_bytes> group = group_named_by(from, request.destination->route))
    fan_out(qp, request, memory, [&](node_header& to) { return group_members(to, from, *group); });
}

inline void send_frame(queue_pair& qp, const send_request& request, const iovec_list& memory) {
  std::vector<std::uint8_t> frame(request.length);
  if (!copy_from(::getpid(), memory, iovec_list({frame.data(), frame.size()}))) return;
  qp.ctx->capture.record(frame);
  if (is_dropped(qp, request)) return;
  spin_for(std::chrono::microseconds(qp.ctx->model->config.delay_us.value_or(0)));
  const frame_headers headers = parse_frame(frame);
  fan_out(qp, request, memory,
          [&](node_header& peer) { return steer(peer, qp.port().identity, headers); });
}

inline response route_request(queue_pair& qp, const send_request& request,
                              const iovec_list& memory) {
  if (qp.raw()) {
    send_frame(qp, request, memory);
    return no_response;
  }
  if (is_dropped(qp, request)) return no_response;
  if (qp.datagram() && request.remote_qpn == multicast_qpn) {
    send_to_group(qp, request, memory);
    return no_response;
  }
  const std::uint32_t number = qp.destination_of(request);
  const std::shared_ptr<node> peer = qp.ctx->find_node(number >> index_bits);
  if (!peer) return no_response;
  spin_for(delay_between(qp.ctx->model->config, qp.own_node().header().mpi_rank,
                         peer->header().mpi_rank));
  const auto lock = peer->lock();
  return lock ? deliver(qp, request, memory, *peer, number) : no_response;
}

/// Delivers one WR, and acts as the responder. Unreliable transports get no ACK, so for them a WR
/// is done once it leaves the port.
inline response transmit(queue_pair& qp, const send_request& request) {
  const std::optional<iovec_list> memory = locate_local(qp, request);
  if (!memory) return {.status = IBV_WC_LOC_PROT_ERR};
  // mlx5 gives this vendor error when PCIe refuses its read.
  if (has_unreadable_source(qp, request))
    return {.status = IBV_WC_LOC_PROT_ERR, .vendor_error = 0x51};
  if (const std::optional<ibv_wc_status> status = check_sendable(qp, request))
    return {.status = *status};
  const response got = route_request(qp, request, *memory);
  if (qp.reliable() && got.what != response::kind::done) return got;
  ++qp.ctx->requests_done;
  port_counters& counters = qp.port().counters;
  (request.is_read_or_atomic() ? counters.received_bytes : counters.sent_bytes) += request.length;
  return qp.reliable() ? got : response{};
}

}  // namespace softnic
