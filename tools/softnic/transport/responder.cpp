#include "softnic/transport/responder.hpp"

#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <vector>

#include "softnic/model/rules.hpp"

namespace softnic {
namespace {

/// A reliable responder gives up on the connection. An unreliable one drops the message.
answer reject(const arrival& in, ibv_wc_status status) {
  if (in.from.reliable()) {
    const ibv_event_type event =
        status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR;
    raise(in.peer, {.element = {.qp = in.target.handle}, .event_type = event});
    enter_error_state(in.peer, in.target);
  }
  return {answer::kind::done, status};
}

std::optional<pieces> locate_remote(const arrival& in, unsigned right) {
  const auto length = static_cast<std::uint32_t>(in.request.length);
  const ibv_sge wanted{in.request.remote_address, length, in.request.rkey};
  if ((in.target.attributes.qp_access_flags & right) == 0) {
    broke("remote-access", "the peer's queue pair does not grant this right");
  } else if (length == 0) {
    return pieces();  // No key is checked for no bytes.
  } else if (const std::optional<iovec> piece =
                 locate(in.peer.header(), in.resources->pd, wanted, right)) {
    return pieces(*piece);
  } else {
    broke("remote-access",
          "the range lies outside the peer's region, or its rkey or rights are wrong");
  }
  return std::nullopt;
}

/// Writes the payload. One copy promises no order among its bytes, so the last may go separately.
bool place(const arrival& in, const pieces& remote) {
  const pid_t peer = in.peer.owner();
  const std::size_t length = in.request.length;
  std::vector<std::byte> damaged;
  pieces local = in.local;
  if (in.corrupted && length != 0) {
    damaged.resize(length);
    local = pieces({damaged.data(), length});
    copy_from(::getpid(), in.local, local);
    damaged[length / 2] = ~damaged[length / 2];
  }
  if (length < 2 || !in.request.is_write()) return copy_to(peer, remote, local);

  pieces in_order = remote.slice(0, length - 1);
  const pieces last = remote.slice(length - 1, 1);
  if (in.peer.header().places_last_byte_last) {
    in_order.add(last);
    return copy_to(peer, in_order, local);
  }
  if (!in.from.opened->awkward()) return copy_to(peer, remote, local);
  return copy_to(peer, last, local.slice(length - 1, 1)) &&
         copy_to(peer, in_order, local.slice(0, length - 1));
}

shared_receive_queue& receive_queue_of(const arrival& in) {
  return in.peer.at<shared_receive_queue>(in.resources->receive_queue);
}

answer lacks_receive(const arrival& in) {
  ++in.peer.header().port_of(in.target).counters.out_of_buffer;
  if (!in.from.opened->model->iwarp()) {
    return {answer::kind::not_ready, IBV_WC_SUCCESS, in.target.attributes.min_rnr_timer};
  }
  broke("iwarp-receive", "on iWARP a send that finds no receive ends the connection");
  return reject(in, IBV_WC_REM_OP_ERR);
}

/// Takes the oldest receive off its queue, and completes it. False if the owner has flushed the
/// queue meanwhile, which it does only if this process was frozen.
bool consume_receive(const arrival& in, ibv_wc_status status) {
  shared_receive_queue& queue = receive_queue_of(in);
  const send_request& request = in.request;
  const std::optional<receive_request> oldest = queue.entries.pop();
  if (!oldest) return false;
  ibv_wc work = failed_completion(oldest->id, status, in.target.number);
  if (status == IBV_WC_SUCCESS) {
    work.opcode = request.is_write() ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
    work.byte_len = static_cast<std::uint32_t>(request.length);
    work.wc_flags = request.has_immediate() ? unsigned{IBV_WC_WITH_IMM} : 0;
    if (request.has_immediate()) work.imm_data = request.immediate;
  }
  if (status == IBV_WC_SUCCESS && in.from.datagram()) {
    work.byte_len += grh_bytes;
    if (request.destination->route.is_global != 0) work.wc_flags |= IBV_WC_GRH;
    work.src_qp = in.from.qp_base.qp_num;
    work.slid = in.from.port().identity.lid;
    work.sl = work.dlid_path_bits = 0;
  }
  const bool solicited = (request.flags & IBV_SEND_SOLICITED) != 0;
  complete(in.peer, in.peer.at<shared_cq>(in.resources->receive_cq), {work, queue.slots_in_use, 1},
           solicited);
  if (queue.entries.size() < queue.limit) {
    queue.limit = 0;
    raise(in.peer,
          {.element = {.srq = queue.srq_handle}, .event_type = IBV_EVENT_SRQ_LIMIT_REACHED});
  }
  return true;
}

answer fail_receive(const arrival& in, ibv_wc_status there, ibv_wc_status here) {
  consume_receive(in, there);
  enter_error_state(in.peer, in.target);
  return {answer::kind::done, here};
}

bool place_route_header(const arrival& in, const pieces& buffer) {
  const ibv_global_route& route = in.request.destination->route.grh;
  ibv_grh header{};
  header.version_tclass_flow = htobe32(6U << 28);
  header.paylen = htobe16(static_cast<std::uint16_t>(in.request.length));
  header.hop_limit = route.hop_limit;
  header.dgid = route.dgid;
  std::ranges::copy(in.from.port().identity.gids.at(route.sgid_index).address, header.sgid.raw);
  return copy_to(in.peer.owner(), buffer, pieces({&header, sizeof header}));
}

answer take_send(const arrival& in) {
  shared_receive_queue& queue = receive_queue_of(in);
  if (queue.entries.size() == 0) return lacks_receive(in);
  const segment_list segments = queue.entries[queue.entries.consumed].segments;
  pieces buffer;
  for (const ibv_sge& segment : std::span(segments.items).first(segments.count)) {
    const std::optional<iovec> piece =
        locate(in.peer.header(), queue.pd, segment, IBV_ACCESS_LOCAL_WRITE);
    if (!piece) {
      broke("receive-access",
            "all of a receive must lie in a region with LOCAL_WRITE, however short the message");
      return fail_receive(in, IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR);
    }
    buffer.add(*piece);
  }
  const std::size_t headroom = in.from.datagram() ? grh_bytes : 0;
  if (buffer.length() < headroom + in.request.length) {
    broke("receive-size", "the receive is shorter than the message, plus 40 bytes for a datagram");
    return fail_receive(in, IBV_WC_LOC_LEN_ERR, IBV_WC_REM_INV_REQ_ERR);
  }
  if (headroom != 0 && in.request.destination->route.is_global != 0 &&
      !place_route_header(in, buffer))
    return silence;
  if (!place(in, buffer.slice(headroom, in.request.length))) return silence;
  return consume_receive(in, IBV_WC_SUCCESS) ? answer{} : silence;
}

answer take_write(const arrival& in) {
  const std::optional<pieces> remote = locate_remote(in, IBV_ACCESS_REMOTE_WRITE);
  if (!remote) return reject(in, IBV_WC_REM_ACCESS_ERR);
  if (in.request.has_immediate() && receive_queue_of(in).entries.size() == 0)
    return lacks_receive(in);
  if (!in.vanishes && !place(in, *remote)) return silence;
  if (in.request.has_immediate() && !consume_receive(in, IBV_WC_SUCCESS)) return silence;
  return {};
}

/// Atomic against the target device's other requests, through its lock, and not against its CPU.
bool apply_atomic(const arrival& in, const pieces& remote) {
  std::uint64_t word = 0;
  const pieces copy({&word, sizeof word});
  if (!copy_from(in.peer.owner(), remote, copy) || !copy_to(::getpid(), in.local, copy))
    return false;
  if (in.request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    word += in.request.compare_or_add;
  } else if (word == in.request.compare_or_add) {
    word = in.request.swap;
  } else {
    return true;
  }
  return copy_to(in.peer.owner(), remote, copy);
}

answer take_fetch(const arrival& in) {
  const bool atomic = in.request.is_atomic();
  if (in.target.attributes.max_dest_rd_atomic == 0) {
    broke("read-depth", "the peer's max_dest_rd_atomic is 0, which withdraws the right to read");
    return reject(in, IBV_WC_REM_ACCESS_ERR);
  }
  const auto in_flight =
      std::min<std::size_t>(in.from.shared->attributes.max_rd_atomic, in.from.capacity.max_send_wr);
  if (in_flight > in.target.attributes.max_dest_rd_atomic) {
    broke("read-depth", "max_rd_atomic is more than the peer's max_dest_rd_atomic");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  if (atomic && (!in.peer.header().has_atomics || in.request.remote_address % 8 != 0)) {
    broke("atomic", "an atomic needs a peer that has atomics, and a target aligned to 8 bytes");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  const std::optional<pieces> remote =
      locate_remote(in, atomic ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ);
  if (!remote) return reject(in, IBV_WC_REM_ACCESS_ERR);
  if (!(atomic ? apply_atomic(in, *remote) : copy_from(in.peer.owner(), *remote, in.local)))
    return silence;
  if (in.corrupted) corrupt(::getpid(), in.local, in.request.length / 2);
  return {};
}

bool mtus_clash(const arrival& in) {
  const ibv_mtu mine = in.from.shared->attributes.path_mtu;
  const ibv_mtu theirs = in.target.attributes.path_mtu;
  return !in.from.datagram() && mine != theirs &&
         in.request.length > bytes_of(std::min(mine, theirs));
}

}  // namespace

answer respond(const arrival& in) {
  if (in.resources == nullptr) {
    broke("xrc-srq", "every XRC request names an SRQ in the domain of the peer's queue pair");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  if (mtus_clash(in)) {
    broke("path-mtu", "the two ends have different path MTUs");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  answer got;
  if (in.request.is_read_or_atomic()) {
    got = take_fetch(in);
  } else {
    got = in.request.is_send() ? take_send(in) : take_write(in);
  }
  port_counters& counters = in.peer.header().port_of(in.target).counters;
  if (got.what == answer::kind::done)
    (in.request.is_read_or_atomic() ? counters.sent_bytes : counters.received_bytes) +=
        in.request.length;
  return got;
}

}  // namespace softnic
