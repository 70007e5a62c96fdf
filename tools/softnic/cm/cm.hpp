#pragma once
// librdmacm. A port is a name in this user's abstract namespace, and a connection is a socket to
// it, so a process that dies is seen to disconnect. Every local address leads to the device.

#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <verbench/verbs/address.hpp>

#include "softnic/verbs/device.hpp"
#include "softnic/verbs/multicast.hpp"

namespace softnic::cm {

using verbench::detail::socket_address;

/// What crosses the socket.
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

struct identifier : rdma_cm_id {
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

  std::uint64_t serial = 0;
  stage state = stage::idle;
  descriptor port;  ///< Holds the port's name, and listens.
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

  static identifier& of(rdma_cm_id* base) { return *static_cast<identifier*>(base); }
  [[nodiscard]] cm::channel& events() const { return *static_cast<cm::channel*>(channel); }
  [[nodiscard]] const device& model() const { return *softnic::context::of(verbs).model; }
  [[nodiscard]] bool datagram() const { return ps == RDMA_PS_UDP; }
};

using stage = identifier::stage;

/// Never destroyed: the application's threads may outlive static destructors.
struct registry {
  std::recursive_mutex mutex;  ///< Every call holds it, except while it waits.
  std::map<rdma_event_channel*, std::shared_ptr<channel>> channels;
  std::map<std::uint64_t, std::unique_ptr<identifier>> ids;
  std::map<const device*, ibv_pd*> default_domains;
  std::uint64_t last_serial = 0;

  static registry& get();
  identifier& create_id(rdma_event_channel* events, void* user_context, rdma_port_space space);
  void destroy_id(identifier& id);
  /// Opened on first use, and shared by all ids.
  ibv_pd* default_domain(device* of);
};

inline std::unique_lock<std::recursive_mutex> lock() {
  return std::unique_lock(registry::get().mutex);
}

inline int fail_with(int code) {
  errno = code;
  return -1;
}

// cm_channel.cpp
event& post_event(identifier& id, rdma_cm_event_type type, int status = 0);
void watch(const identifier& id, const descriptor& socket);
void unwatch(const identifier& id, const descriptor& socket);

// cm_address.cpp
std::string port_name(rdma_port_space space, std::uint16_t port);
/// Gives the id the device that owns this host's addresses, and the port that has `local`, or else
/// the first. False if there is no device.
bool attach_device(identifier& id, const socket_address& local);
void set_addresses(identifier& id, socket_address source, socket_address destination);

// cm_connect.cpp
/// Reacts to whatever made one of the id's sockets readable.
/// False, with errno, if this process lacks the descriptors or the memory to take a caller.
bool on_readable(identifier& id);

// cm_qp.cpp
ibv_ah_attr route_to_peer(const identifier& id);
/// Takes the id's queue pair to RTS if that is rdma_cm's to do: it made it, or this is iWARP.
int make_ready(identifier& id);
void stop_queue_pair(const identifier& id);

}  // namespace softnic::cm
