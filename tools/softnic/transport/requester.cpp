// The requester's checks, and the faults of the path.

#include "softnic/transport/requester.hpp"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <vector>

#include "softnic/model/cost.hpp"
#include "softnic/model/rules.hpp"
#include "softnic/transport/responder.hpp"
#include "softnic/verbs/flow.hpp"
#include "softnic/verbs/multicast.hpp"
#include "softnic/verbs/port.hpp"

namespace softnic {
namespace {

/// Two threads may step over the exact count together.
bool has_done(const context& opened, std::optional<std::uint64_t> requests) {
  return requests && opened.requests_done >= *requests;
}

answer failure(ibv_wc_status status) { return {answer::kind::done, status}; }

std::optional<pieces> locate_local(const queue_pair& qp, const send_request& request) {
  pieces memory;
  if (!request.inline_data.empty()) {
    memory.add({const_cast<std::byte*>(request.inline_data.data()), request.inline_data.size()});
  }
  const unsigned access = request.is_read_or_atomic() ? unsigned{IBV_ACCESS_LOCAL_WRITE} : 0;
  const auto find = [&](const ibv_sge& segment, unsigned rights) {
    return locate(qp.home().header(), qp.shared->resources.pd, segment, rights);
  };
  for (const ibv_sge& segment : std::span(request.segments.items).first(request.segments.count)) {
    const std::optional<iovec> piece = find(segment, access);
    if (!piece) {
      broke("local-access",
            "a segment lies outside its region, or its lkey or LOCAL_WRITE right is wrong");
      return std::nullopt;
    }
    if (qp.opened->model->iwarp() && request.is_read_or_atomic() &&
        !find(segment, IBV_ACCESS_REMOTE_WRITE)) {
      broke("iwarp-read", "on iWARP a read's local buffer needs REMOTE_WRITE");
      return std::nullopt;
    }
    memory.add(*piece);
  }
  return memory;
}

/// A status if the request cannot leave.
std::optional<ibv_wc_status> check_departure(queue_pair& qp, const send_request& request) {
  const device& model = *qp.opened->model;
  if (request.length > max_message_bytes) {
    broke("message-size", "the message is longer than max_msg_sz");
    return IBV_WC_LOC_LEN_ERR;
  }
  if (qp.datagram() && request.length > model.nic().mtu) {
    broke("datagram-size", "a datagram longer than the MTU completes, and nothing is sent");
    return IBV_WC_SUCCESS;
  }
  if (qp.raw() && (request.length < ethernet_header_bytes || request.length > max_frame_bytes)) {
    broke("frame-size", "a frame has from 14 to 9,600 bytes");
    return IBV_WC_LOC_LEN_ERR;
  }
  if (request.is_read_or_atomic() && qp.shared->attributes.max_rd_atomic == 0) {
    broke("read-depth", "max_rd_atomic is 0, which allows no reads or atomics");
    return IBV_WC_LOC_QP_OP_ERR;
  }
  if (qp.shared->must_listen_first) {
    broke("iwarp-first", "on iWARP the connecting side sends first");
    return IBV_WC_LOC_QP_OP_ERR;
  }
  if (has_done(*qp.opened, model.config.error_after)) return IBV_WC_GENERAL_ERR;
  return std::nullopt;
}

bool lost_on_the_path(queue_pair& qp, const send_request& request) {
  context& opened = *qp.opened;
  const setup& faults = opened.model->config;
  shared_port& own = qp.port();
  if (has_done(opened, faults.port_down_after) && own.active.exchange(false)) {
    ++own.counters.link_downed;
    raise(qp.home(), {.element = {.port_num = qp.port_number()}, .event_type = IBV_EVENT_PORT_ERR});
  }
  const std::uint64_t packet =
      qp.datagram() || qp.raw()
          ? request.length
          : std::min<std::uint64_t>(request.length, bytes_of(qp.shared->attributes.path_mtu));
  return !own.active || packet > faults.max_packet.value_or(packet) ||
         (faults.loss_percent && opened.draw(100) < *faults.loss_percent);
}

std::chrono::microseconds delay_between(const setup& faults, std::uint64_t from, std::uint64_t to) {
  const bool applies = faults.delay_from.value_or(from) == from &&
                       faults.delay_to.value_or(to) == to &&
                       (faults.delay_at.value_or(from) == from || faults.delay_at == to);
  return std::chrono::microseconds(applies ? faults.delay_us.value_or(0) : 0);
}

/// Whether the target is there, listening, and expecting this requester.
bool is_listening(const queue_pair& qp, const send_request& request, const shared_port& peer,
                  const shared_qp& target) {
  const ibv_qp_attr& mine = qp.shared->attributes;
  const ibv_qp_attr& theirs = target.attributes;
  const port_identity& port = qp.port().identity;
  const ibv_qp_type type = qp.qp_base.qp_type;
  if (!peer.active || target.type != (type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : type))
    return false;
  if (target.state == IBV_QPS_INIT)
    broke("peer-not-ready", "a request was sent before the peer reached RTR");
  if (target.state != IBV_QPS_RTR && target.state != IBV_QPS_RTS) return false;
  if (qp.raw()) return target.number != qp.qp_base.qp_num;
  if (mine.pkey_index != theirs.pkey_index) {
    broke("pkey", "the two ends are in different partitions");
    return false;
  }
  if (qp.datagram()) {
    const std::uint32_t qkey = (request.remote_qkey >> 31) != 0 ? mine.qkey : request.remote_qkey;
    if (qkey != theirs.qkey) broke("qkey", "a datagram with the wrong qkey is dropped");
    return qkey == theirs.qkey && (request.remote_qpn == multicast_qpn ||
                                   reaches(port, request.destination->route, peer.identity));
  }
  if (theirs.dest_qp_num != qp.qp_base.qp_num || !reaches(port, mine.ah_attr, peer.identity))
    return false;
  if (qp.reliable() && mine.sq_psn != theirs.rq_psn) {
    broke("psn", "sq_psn differs from the peer's rq_psn");
    return false;
  }
  if (port.kind == network::roce && port.gids.at(mine.ah_attr.grh.sgid_index).type !=
                                        peer.identity.gids.at(theirs.ah_attr.grh.sgid_index).type) {
    broke("route", "the two ends use different versions of RoCE");
    return false;
  }
  return !qp.reliable() || reaches(peer.identity, theirs.ah_attr, port);
}

/// The caller holds the peer's lock.
answer deliver(const queue_pair& qp, const send_request& request, const pieces& memory,
               const node& peer, std::uint32_t number) {
  shared_qp& target = peer.header().queue_pairs.at(number % max_queue_pairs);
  if (target.number != number || !is_listening(qp, request, peer.header().port_of(target), target))
    return silence;

  const setup& faults = qp.opened->model->config;
  const std::uint64_t done = qp.opened->requests_done;
  target.must_listen_first = false;
  return respond({.from = qp,
                  .request = request,
                  .local = memory,
                  .peer = peer,
                  .target = target,
                  .resources = target.type == IBV_QPT_XRC_RECV
                                   ? find_xrc_srq(peer, target.domain, request.remote_srqn)
                                   : &target.resources,
                  .corrupted = done + 1 == faults.corrupt_request,
                  .vanishes = request.is_write() && faults.drop_writes_after &&
                              done >= *faults.drop_writes_after});
}

/// Gives a copy to each queue pair that `choose` picks in any node of the audience.
void fan_out(const queue_pair& qp, const send_request& request, const pieces& memory,
             const auto& choose) {
  for (const std::shared_ptr<node>& peer : qp.opened->audience.members(*qp.opened)) {
    const shared_lock lock(peer->header().lock);
    if (!lock) continue;
    for (const std::uint32_t number : choose(peer->header()))
      deliver(qp, request, memory, *peer, number);
  }
}

void send_to_group(const queue_pair& qp, const send_request& request, const pieces& memory) {
  const port_identity& from = qp.port().identity;
  const std::optional<gid_bytes> group = group_named_by(from, request.destination->route);
  if (!group) return;
  fan_out(qp, request, memory,
          [&](node_header& peer) { return group_members(peer, from, *group); });
}

void send_frame(queue_pair& qp, const send_request& request, const pieces& memory) {
  std::vector<std::uint8_t> frame(request.length);
  if (!copy_from(::getpid(), memory, pieces({frame.data(), frame.size()}))) return;
  qp.opened->capture.record(frame);
  if (lost_on_the_path(qp, request)) return;
  const frame_headers headers = parse_frame(frame);
  fan_out(qp, request, memory,
          [&](node_header& peer) { return steer(peer, qp.port().identity, headers); });
}

answer cross(queue_pair& qp, const send_request& request, const pieces& memory) {
  if (qp.raw()) {
    send_frame(qp, request, memory);
    return silence;
  }
  if (lost_on_the_path(qp, request)) return silence;
  if (qp.datagram() && request.remote_qpn == multicast_qpn) {
    send_to_group(qp, request, memory);
    return silence;
  }
  const std::uint32_t number =
      qp.datagram() ? request.remote_qpn : qp.shared->attributes.dest_qp_num;
  const std::shared_ptr<node> peer = qp.opened->find_node(number >> index_bits);
  if (!peer) return silence;
  spend(delay_between(qp.opened->model->config, qp.home().header().mpi_rank,
                      peer->header().mpi_rank));
  const shared_lock lock(peer->header().lock);
  return lock ? deliver(qp, request, memory, *peer, number) : silence;
}

}  // namespace

answer transmit(queue_pair& qp, const send_request& request) {
  const std::optional<pieces> memory = locate_local(qp, request);
  if (!memory) return failure(IBV_WC_LOC_PROT_ERR);
  if (const std::optional<ibv_wc_status> status = check_departure(qp, request))
    return failure(*status);
  const answer got = cross(qp, request, *memory);
  if (qp.reliable() && got.what != answer::kind::done) return got;
  ++qp.opened->requests_done;
  port_counters& counters = qp.port().counters;
  (request.is_read_or_atomic() ? counters.received_bytes : counters.sent_bytes) += request.length;
  return qp.reliable() ? got : answer{};
}

}  // namespace softnic
