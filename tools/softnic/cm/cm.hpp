#pragma once
// The librdmacm implementation. An rdma_cm port is an abstract Unix socket of this user, and a
// connection is a socket connected to it, so a dead process is seen to disconnect. Every local IP
// address resolves to the device.

#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include <verbench/verbs/address.hpp>

#include "softnic/verbs/device.hpp"
#include "softnic/verbs/multicast.hpp"

namespace softnic::cm {

using verbench::detail::socket_address;

/// The message that is sent over a connection's socket.
struct handshake {
  enum class kind : std::uint8_t { request, reply, ready, reject };

  kind what = kind::request;
  socket_address source;
  socket_address destination;
  port_identity port{};
  ibv_mtu mtu = IBV_MTU_4096;
  std::uint32_t qp_number = 0;
  std::uint32_t psn = 0;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry_count = 0;
  std::uint8_t tos = 0;
  ibv_ece ece{};  ///< Its vendor is 0 if the sender has no ECE.
  std::uint8_t private_length = 0;
  std::array<std::byte, 255> private_data{};
};

struct event : rdma_cm_event {
  std::array<std::byte, 255> private_data{};
};

/// Its `fd` is an epoll set: every id's socket, and a counter of queued events.
struct channel : rdma_event_channel {
  descriptor sockets;
  descriptor queued;
  std::deque<std::unique_ptr<event>> events;
};

enum class stage : std::uint8_t {
  idle,
  resolved,
  routed,
  listening,
  arriving,
  requested,
  connecting,
  connected,
  over
};

struct cm_id : rdma_cm_id {
  std::uint64_t serial = 0;
  stage state = stage::idle;
  descriptor port;  ///< The bound socket, which also listens.
  descriptor link;
  std::uint64_t listener_serial = 0;
  int unacknowledged = 0;
  bool is_passive = false;
  std::uint8_t ack_timeout = 14;
  handshake mine;
  handshake theirs;
  ibv_sa_path_rec path{};
  /// By the address that was joined. Null for a member that only sends.
  std::map<gid_bytes, std::unique_ptr<membership>> groups;

  static cm_id& of(rdma_cm_id* base) { return *static_cast<cm_id*>(base); }
  [[nodiscard]] cm::channel& events() const { return *static_cast<cm::channel*>(channel); }
  [[nodiscard]] const device& model() const { return *softnic::context::of(verbs).model; }
  [[nodiscard]] bool datagram() const { return ps == RDMA_PS_UDP; }
};

struct registry {
  std::recursive_mutex mutex;  ///< Every call holds it, except while it waits.
  std::map<rdma_event_channel*, std::shared_ptr<channel>> channels;
  std::map<std::uint64_t, std::unique_ptr<cm_id>> ids;
  std::map<const device*, ibv_pd*> default_domains;
  std::uint64_t last_serial = 0;

  cm_id& create_id(rdma_event_channel* events, void* user_context, rdma_port_space space);
  void destroy_id(cm_id& id);
  /// Opened on first use, and shared by all ids.
  ibv_pd* default_domain(device* of);
};

inline std::unique_lock<std::recursive_mutex> lock() {
  return std::unique_lock(singleton<registry>().mutex);
}

// channel.cpp
event& post_event(cm_id& id, rdma_cm_event_type type, int status = 0);
void watch(const cm_id& id, const descriptor& socket);
void unwatch(const cm_id& id, const descriptor& socket);

// address.cpp
std::string port_name(rdma_port_space space, std::uint16_t port);
/// Binds the id to the device, on the port that has address `local`, or else on port 1. Returns
/// false if there is no device.
bool attach_device(cm_id& id, const socket_address& local);
void set_addresses(cm_id& id, socket_address source, socket_address destination);

// connect.cpp
/// Handles a readable socket of the id. Returns false, with errno, if a connection could not be
/// accepted for lack of file descriptors or memory.
bool on_readable(cm_id& id);

// qp.cpp
ibv_ah_attr route_to_peer(const cm_id& id);
/// Moves the id's QP to RTS, if rdma_cm created the QP or the device is iWARP.
int make_ready(cm_id& id);
void stop_queue_pair(const cm_id& id);

}  // namespace softnic::cm
