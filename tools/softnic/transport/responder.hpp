#pragma once
// The responder's side of a WR: access checks, the copy, and the receive completion.

#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "softnic/model/rules.hpp"
#include "softnic/transport/copy.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {

/// The responder's reply: an ACK or NAK with a status, nothing, or an RNR NAK.
struct response {
  enum class kind : std::uint8_t { done, no_response, not_ready };

  kind what = kind::done;
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::uint8_t rnr_timer = 0;
  std::uint8_t vendor_error = 0;
};

inline constexpr response no_response{response::kind::no_response};

/// A WR that has arrived at a QP that can receive it.
struct inbound {
  const queue_pair& from;
  const send_request& request;
  const iovec_list& local;
  const node& peer;
  shared_qp& target;
  const responder_resources* resources;  ///< Null if an XRC request names no SRQ of the target's.
  bool corrupted;
  bool drop_payload;
};

/// A reliable QP goes to the error state. An unreliable one only drops the message.
inline response reject(const inbound& in, ibv_wc_status status) {
  if (in.from.reliable()) {
    const ibv_event_type event =
        status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR;
    raise_event(in.peer, {.element = {.qp = in.target.handle}, .event_type = event});
    enter_error_state(in.peer, in.target);
  }
  return {response::kind::done, status};
}

inline sge_list remote_range(const send_request& request) {
  const auto length = static_cast<std::uint32_t>(request.length);
  return {1, {ibv_sge{request.remote_address, length, request.rkey}}};
}

inline std::optional<iovec_list> locate_remote(const inbound& in, unsigned right) {
  const sge_list wanted = remote_range(in.request);
  if ((in.target.attributes.qp_access_flags & right) == 0) {
    violation("remote-access", "the peer's queue pair does not grant this right");
  } else if (in.request.length == 0) {
    return iovec_list();  // The rkey is not checked for 0 bytes.
  } else if (const auto remote = resolve(in.peer.header(), in.resources->pd, wanted, right)) {
    return remote;
  } else {
    violation("remote-access",
              "the range lies outside the peer's region, or its rkey or rights are wrong");
  }
  return std::nullopt;
}

/// Writes the payload. One copy does not order its bytes, so the last byte is a separate piece
/// where the order matters.
inline bool write_payload(const inbound& in, const iovec_list& remote) {
  const pid_t peer = in.peer.owner();
  const std::size_t length = in.request.length;
  std::vector<std::byte> damaged;
  iovec_list local = in.local;
  if (in.corrupted && length != 0) {
    damaged.resize(length);
    local = iovec_list({damaged.data(), length});
    copy_from(::getpid(), in.local, local);
    damaged[length / 2] = ~damaged[length / 2];
  }
  if (length < 2 || !in.request.is_write()) return copy_to(peer, remote, local);

  iovec_list in_order = remote.slice(0, length - 1);
  const iovec_list last = remote.slice(length - 1, 1);
  if (in.peer.header().places_last_byte_last) {
    in_order.add(last);
    return copy_to(peer, in_order, local);
  }
  if (!in.from.ctx->randomized()) return copy_to(peer, remote, local);
  return copy_to(peer, last, local.slice(length - 1, 1)) &&
         copy_to(peer, in_order, local.slice(0, length - 1));
}

inline shared_receive_queue& receive_queue_of(const inbound& in) {
  return in.peer.at<shared_receive_queue>(in.resources->receive_queue);
}

inline response no_receive_posted(const inbound& in) {
  ++in.peer.header().port_of(in.target).counters.out_of_buffer;
  if (!in.from.ctx->model->iwarp())
    return {response::kind::not_ready, IBV_WC_SUCCESS, in.target.attributes.min_rnr_timer};
  violation("iwarp-receive", "on iWARP a send that finds no receive ends the connection");
  return reject(in, IBV_WC_REM_OP_ERR);
}

/// Completes the oldest receive. Returns false if the owner has flushed the queue meanwhile, which
/// happens only if this process was stopped.
inline bool consume_receive(const inbound& in, ibv_wc_status status) {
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
  push_completion(in.peer, in.peer.at<shared_cq>(in.resources->receive_cq),
                  {work, queue.slots_in_use, 1}, solicited);
  if (queue.entries.size() < queue.limit) {
    queue.limit = 0;
    raise_event(in.peer,
                {.element = {.srq = queue.srq_handle}, .event_type = IBV_EVENT_SRQ_LIMIT_REACHED});
  }
  return true;
}

inline response fail_receive(const inbound& in, ibv_wc_status there, ibv_wc_status here) {
  consume_receive(in, there);
  enter_error_state(in.peer, in.target);
  return {response::kind::done, here};
}

inline bool write_grh(const inbound& in, const iovec_list& buffer) {
  const ibv_global_route& route = in.request.destination->route.grh;
  ibv_grh header{};
  header.version_tclass_flow = htobe32(6U << 28);
  header.paylen = htobe16(static_cast<std::uint16_t>(in.request.length));
  header.hop_limit = route.hop_limit;
  header.dgid = route.dgid;
  std::ranges::copy(in.from.port().identity.gids.at(route.sgid_index).address, header.sgid.raw);
  return copy_to(in.peer.owner(), buffer, iovec_list({&header, sizeof header}));
}

inline response handle_send(const inbound& in) {
  shared_receive_queue& queue = receive_queue_of(in);
  if (queue.entries.size() == 0) return no_receive_posted(in);
  const sge_list sges = queue.entries[queue.entries.consumed].sges;
  const auto buffer = resolve(in.peer.header(), queue.pd, sges, IBV_ACCESS_LOCAL_WRITE);
  if (!buffer) {
    violation("receive-access",
              "all of a receive must lie in a region with LOCAL_WRITE, however short the message");
    return fail_receive(in, IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR);
  }
  const std::size_t headroom = in.from.datagram() ? grh_bytes : 0;
  if (buffer->length() < headroom + in.request.length) {
    violation("receive-size",
              "the receive is shorter than the message, plus 40 bytes for a datagram");
    return fail_receive(in, IBV_WC_LOC_LEN_ERR, IBV_WC_REM_INV_REQ_ERR);
  }
  if (headroom != 0 && in.request.destination->route.is_global != 0 && !write_grh(in, *buffer))
    return no_response;
  if (!write_payload(in, buffer->slice(headroom, in.request.length))) return no_response;
  return consume_receive(in, IBV_WC_SUCCESS) ? response{} : no_response;
}

inline response handle_write(const inbound& in) {
  const std::optional<iovec_list> remote = locate_remote(in, IBV_ACCESS_REMOTE_WRITE);
  if (!remote) return reject(in, IBV_WC_REM_ACCESS_ERR);
  if (in.request.has_immediate() && receive_queue_of(in).entries.size() == 0)
    return no_receive_posted(in);
  if (!in.drop_payload && !write_payload(in, *remote)) return no_response;
  if (in.request.has_immediate() && !consume_receive(in, IBV_WC_SUCCESS)) return no_response;
  return {};
}

/// The node's lock makes this atomic against other WRs, but not against the target's CPU.
inline bool apply_atomic(const inbound& in, const iovec_list& remote) {
  std::uint64_t word = 0;
  const iovec_list copy({&word, sizeof word});
  if (!copy_from(in.peer.owner(), remote, copy) || !copy_to(::getpid(), in.local, copy))
    return false;
  if (in.request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    word += in.request.compare_or_add;
  } else if (word == in.request.compare_or_add) {
    word = in.request.swap;
  } else {
    return true;
  }
  // The write is an access of its own, which a fault of device memory can lose.
  const auto target =
      resolve(in.peer.header(), in.resources->pd, remote_range(in.request), IBV_ACCESS_LOCAL_WRITE);
  return target && copy_to(in.peer.owner(), *target, copy);
}

inline response handle_read_or_atomic(const inbound& in) {
  const bool atomic = in.request.is_atomic();
  if (in.target.attributes.max_dest_rd_atomic == 0) {
    violation("read-depth",
              "the peer's max_dest_rd_atomic is 0, which withdraws the right to read");
    return reject(in, IBV_WC_REM_ACCESS_ERR);
  }
  const auto in_flight =
      std::min<std::size_t>(in.from.shared->attributes.max_rd_atomic, in.from.capacity.max_send_wr);
  if (in_flight > in.target.attributes.max_dest_rd_atomic) {
    violation("read-depth", "max_rd_atomic is more than the peer's max_dest_rd_atomic");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  if (atomic && (!in.peer.header().has_atomics || in.request.remote_address % 8 != 0)) {
    violation("atomic", "an atomic needs a peer that has atomics, and a target aligned to 8 bytes");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  const std::optional<iovec_list> remote =
      locate_remote(in, atomic ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ);
  if (!remote) return reject(in, IBV_WC_REM_ACCESS_ERR);
  if (in.request.length != 0 && is_unreadable(in.peer.header(), in.request.rkey))
    return reject(in, IBV_WC_REM_OP_ERR);
  if (!(atomic ? apply_atomic(in, *remote) : copy_from(in.peer.owner(), *remote, in.local)))
    return no_response;
  if (in.corrupted) corrupt(::getpid(), in.local, in.request.length / 2);
  return {};
}

inline bool mtus_differ(const inbound& in) {
  const ibv_mtu mine = in.from.shared->attributes.path_mtu;
  const ibv_mtu theirs = in.target.attributes.path_mtu;
  return !in.from.datagram() && mine != theirs &&
         in.request.length > bytes_of(std::min(mine, theirs));
}

/// Does the work of the target's NIC. The caller holds the peer's lock.
inline response respond(const inbound& in) {
  if (in.resources == nullptr) {
    violation("xrc-srq", "every XRC request names an SRQ in the domain of the peer's queue pair");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  if (mtus_differ(in)) {
    violation("path-mtu", "the two ends have different path MTUs");
    return reject(in, IBV_WC_REM_INV_REQ_ERR);
  }
  const auto handle = in.request.is_send() ? handle_send : handle_write;
  const response got = in.request.is_read_or_atomic() ? handle_read_or_atomic(in) : handle(in);
  port_counters& counters = in.peer.header().port_of(in.target).counters;
  if (got.what == response::kind::done)
    (in.request.is_read_or_atomic() ? counters.sent_bytes : counters.received_bytes) +=
        in.request.length;
  return got;
}

}  // namespace softnic
