// rdma_cm: the connection handshake of request, reply and, except on iWARP, ready-to-use.

#include <sys/socket.h>

#include <algorithm>

#include "softnic/cm/cm.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/port.hpp"

namespace softnic::cm {
namespace {

// Reasons for a rejection, as InfiniBand numbers them.
constexpr int no_such_service = 8;
constexpr int consumer_reject = 28;

void send_handshake(cm_id& id, handshake::kind what) {
  id.mine.what = what;
  ::send(id.link.get(), &id.mine, sizeof id.mine, MSG_NOSIGNAL);
}

void close_link(cm_id& id) {
  unwatch(id, id.link);
  id.link = descriptor();
  id.state = stage::over;
}

/// On InfiniBand and RoCE, private data always arrives padded to this length.
std::uint8_t max_private_data(const cm_id& id, bool is_request) {
  if (id.model().iwarp()) return 255;
  if (id.datagram()) return is_request ? 180 : 136;
  return is_request ? 56 : 196;
}

int apply_conn_param(cm_id& id, const rdma_conn_param* given) {
  const profile& nic = id.model().nic();
  rdma_conn_param wanted{};
  wanted.responder_resources = wanted.initiator_depth = RDMA_MAX_RESP_RES;
  wanted.retry_count = wanted.rnr_retry_count = 7;
  if (given != nullptr) wanted = *given;
  const std::uint8_t room = max_private_data(id, !id.is_passive);
  if (wanted.private_data_len > room)
    return violation("private-data", "there is room for " + std::to_string(room) + " bytes");
  if (wanted.responder_resources == RDMA_MAX_RESP_RES) {
    wanted.responder_resources = std::min<std::uint8_t>(
        nic.responder_reads, id.is_passive ? id.theirs.initiator_depth : 255);
  }
  if (wanted.initiator_depth == RDMA_MAX_INIT_DEPTH) {
    wanted.initiator_depth = std::min<std::uint8_t>(
        nic.initiator_reads, id.is_passive ? id.theirs.responder_resources : 255);
  }
  if (wanted.responder_resources > nic.responder_reads ||
      wanted.initiator_depth > nic.initiator_reads) {
    return violation("read-depth",
                     "responder_resources or initiator_depth is more than the device allows");
  }
  handshake& mine = id.mine;
  mine.qp_number = id.qp != nullptr ? id.qp->qp_num : wanted.qp_num;
  mine.responder_resources = wanted.responder_resources;
  mine.initiator_depth = wanted.initiator_depth;
  mine.retry_count = std::min<std::uint8_t>(wanted.retry_count, 7);
  mine.rnr_retry_count = std::min<std::uint8_t>(wanted.rnr_retry_count, 7);
  mine.private_length = id.model().iwarp() ? wanted.private_data_len : room;
  std::copy_n(static_cast<const std::byte*>(wanted.private_data), wanted.private_data_len,
              mine.private_data.begin());
  trace(id.is_passive ? "cm_accept" : "cm_connect",
        {{"retry_count", mine.retry_count},
         {"rnr_retry_count", mine.rnr_retry_count},
         {"responder_resources", mine.responder_resources},
         {"initiator_depth", mine.initiator_depth}});
  return 0;
}

/// Posts an event with the peer's connection parameters, as seen from this side.
event& post_peer_event(cm_id& id, rdma_cm_event_type type, int status = 0) {
  const handshake& theirs = id.theirs;
  event& posted = post_event(id, type, status);
  posted.private_data = theirs.private_data;
  const void* data = posted.private_data.data();
  if (id.datagram()) {
    posted.param.ud = {data, theirs.private_length, route_to_peer(id), theirs.qp_number,
                       RDMA_UDP_QKEY};
  } else {
    posted.param.conn = {data,
                         theirs.private_length,
                         theirs.initiator_depth,
                         theirs.responder_resources,
                         0,
                         theirs.retry_count,
                         theirs.rnr_retry_count,
                         0,
                         theirs.qp_number};
  }
  return posted;
}

void post_rejection(cm_id& id, int reason) {
  close_link(id);
  if (id.datagram()) {
    post_peer_event(id, RDMA_CM_EVENT_UNREACHABLE, -ECONNREFUSED);
  } else {
    post_peer_event(id, RDMA_CM_EVENT_REJECTED, id.model().iwarp() ? -ECONNREFUSED : reason);
  }
}

bool accept_connection(cm_id& listener) {
  descriptor link(::accept4(listener.port.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!link) return !verbench::detail::is_shortage(errno);
  if (trusted_peer(link) == 0) return true;
  cm_id& id = singleton<registry>().create_id(listener.channel, listener.context, listener.ps);
  id.link = std::move(link);
  id.listener_serial = listener.serial;
  id.is_passive = true;
  id.state = stage::arriving;
  watch(id, id.link);
  return true;
}

void on_request(cm_id& id) {
  if (!attach_device(id, id.theirs.destination)) {
    explain_unreached_peer();
    return singleton<registry>().destroy_id(id);
  }
  if (!id.model().has_link() || !share_a_fabric(id.mine.port, id.theirs.port))
    return singleton<registry>().destroy_id(id);
  set_addresses(id, id.theirs.destination, id.theirs.source);
  id.state = stage::requested;
  post_peer_event(id, RDMA_CM_EVENT_CONNECT_REQUEST).listen_id =
      singleton<registry>().ids.at(id.listener_serial).get();
}

void on_reply(cm_id& id) {
  id.state = stage::connected;
  if (id.datagram()) {
    close_link(id);
  } else if (id.qp == nullptr && !id.model().iwarp()) {
    post_peer_event(id, RDMA_CM_EVENT_CONNECT_RESPONSE);
    return;
  } else if (const int code = make_ready(id)) {
    close_link(id);
    post_event(id, RDMA_CM_EVENT_CONNECT_ERROR, -code);
    return;
  } else if (!id.model().iwarp()) {
    send_handshake(id, handshake::kind::ready);
  }
  post_peer_event(id, RDMA_CM_EVENT_ESTABLISHED);
}

void on_link_closed(cm_id& id) {
  if (id.state == stage::arriving) return singleton<registry>().destroy_id(id);
  if (id.state == stage::connecting) return post_rejection(id, no_such_service);
  const bool was_connected = id.state == stage::connected;
  close_link(id);
  if (id.model().iwarp()) stop_queue_pair(id);
  if (was_connected) post_event(id, RDMA_CM_EVENT_DISCONNECTED);
}

void on_message(cm_id& id) {
  handshake message;
  const ssize_t length = ::recv(id.link.get(), &message, sizeof message, 0);
  if (length < 0 && errno == EAGAIN) return;
  if (length != sizeof message) return on_link_closed(id);
  if (message.what == handshake::kind::ready) {
    post_event(id, RDMA_CM_EVENT_ESTABLISHED);
    return;
  }
  id.theirs = message;
  if (message.what == handshake::kind::request) return on_request(id);
  if (message.what == handshake::kind::reply) return on_reply(id);
  post_rejection(id, consumer_reject);
}

}  // namespace

bool on_readable(cm_id& id) {
  if (id.state == stage::listening) return accept_connection(id);
  on_message(id);
  return true;
}

}  // namespace softnic::cm

namespace cm = softnic::cm;
using softnic::fail_with;

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
  const auto held = cm::lock();
  cm::cm_id& listener = cm::cm_id::of(id);
  if (!listener.port || listener.state != cm::stage::idle) return fail_with(EINVAL);
  if (::listen(listener.port.get(), SOMAXCONN) != 0) return -1;
  listener.state = cm::stage::listening;
  cm::watch(listener, listener.port);
  return 0;
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const auto held = cm::lock();
  cm::cm_id& caller = cm::cm_id::of(id);
  if (caller.state != cm::stage::routed) return fail_with(EINVAL);
  if (const int code = cm::apply_conn_param(caller, conn_param)) return fail_with(code);
  caller.link = softnic::connect_name(cm::port_name(id->ps, caller.mine.destination.port()));
  if (!caller.link && verbench::detail::is_shortage(errno)) return -1;
  if (softnic::trusted_peer(caller.link) == 0) {
    cm::post_rejection(caller, cm::no_such_service);
    return 0;
  }
  caller.state = cm::stage::connecting;
  cm::watch(caller, caller.link);
  cm::send_handshake(caller, cm::handshake::kind::request);
  return 0;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const auto held = cm::lock();
  cm::cm_id& callee = cm::cm_id::of(id);
  if (callee.state != cm::stage::requested) return fail_with(EINVAL);
  if (const int code = cm::apply_conn_param(callee, conn_param)) return fail_with(code);
  if (const int code = callee.datagram() ? 0 : cm::make_ready(callee)) return fail_with(code);
  callee.state = cm::stage::connected;
  cm::send_handshake(callee, cm::handshake::kind::reply);
  if (callee.datagram()) cm::close_link(callee);
  if (callee.model().iwarp()) cm::post_event(callee, RDMA_CM_EVENT_ESTABLISHED);
  return 0;
}

int rdma_establish(rdma_cm_id* id) {
  const auto held = cm::lock();
  cm::cm_id& caller = cm::cm_id::of(id);
  if (id->qp != nullptr || caller.state != cm::stage::connected) return fail_with(EINVAL);
  cm::send_handshake(caller, cm::handshake::kind::ready);
  return 0;
}

int rdma_reject(rdma_cm_id* id, const void* private_data, std::uint8_t private_data_len) {
  const auto held = cm::lock();
  cm::cm_id& callee = cm::cm_id::of(id);
  if (callee.state != cm::stage::requested) return fail_with(EINVAL);
  callee.mine.private_length = private_data_len;
  std::copy_n(static_cast<const std::byte*>(private_data), private_data_len,
              callee.mine.private_data.begin());
  cm::send_handshake(callee, cm::handshake::kind::reject);
  cm::close_link(callee);
  return 0;
}

int rdma_notify(rdma_cm_id* /*id*/, ibv_event_type /*event*/) { return 0; }

int rdma_disconnect(rdma_cm_id* id) {
  const auto held = cm::lock();
  const cm::cm_id& leaving = cm::cm_id::of(id);
  if (id->verbs == nullptr || leaving.datagram()) return fail_with(EINVAL);
  cm::stop_queue_pair(leaving);
  // Both ends then read end of file, and so both get their event.
  ::shutdown(leaving.link.get(), SHUT_RDWR);
  return 0;
}
