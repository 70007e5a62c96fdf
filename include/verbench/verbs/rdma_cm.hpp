#pragma once
// Connects QPs through rdma_cm. We create the QPs on our own device context, ask rdma_cm for the
// attributes of each state, and apply them with ibv_modify_qp.

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/os/wait.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/queue_pair.hpp>

namespace verbench::detail {

/// A copy of an event, which has been acknowledged already.
struct cm_event {
  rdma_cm_event_type type;
  int status;
  rdma_cm_id* id;
  owned<rdma_cm_id> requester;  ///< The new id of a connection request.
  rdma_ud_param datagram;
  std::string private_data;
};

/// rdma_cm picks a port that is free in its own port space, but an iWARP device may share its ports
/// with TCP. The clash shows only in listen or connect, and a retry gets another port.
struct port_clash : error {
  static constexpr int most_tries = 64;
  using error::error;
};

class cm_events {
 public:
  cm_events() : channel_(rdma_create_event_channel()) {
    if (!channel_) {
      fail_if_short_to("open rdma_cm");
      const std::string reason = describe_errno(errno);
      throw_failure("rdma_cm is not available: " + reason,
                    "load rdma_ucm and make /dev/infiniband/rdma_cm accessible");
    }
    make_nonblocking(fd());
  }

  [[nodiscard]] int fd() const { return channel_->fd; }
  [[nodiscard]] rdma_event_channel* get() const { return channel_.get(); }

  [[nodiscard]] owned<rdma_cm_id> create_id(rdma_port_space space) const {
    rdma_cm_id* id = nullptr;
    check_errno(rdma_create_id(get(), &id, nullptr, space), "create an rdma_cm id");
    return owned<rdma_cm_id>(id);
  }

  /// Returns null, with errno, if the address cannot be bound.
  [[nodiscard]] owned<rdma_cm_id> try_listen(socket_address address, rdma_port_space space) const {
    for (int tries = 1;; ++tries) {
      owned<rdma_cm_id> id = create_id(space);
      int yes = 1;
      for (const int option : {RDMA_OPTION_ID_REUSEADDR, RDMA_OPTION_ID_AFONLY}) {
        rdma_set_option(id.get(), RDMA_OPTION_ID, option, &yes, sizeof yes);
      }
      if (rdma_bind_addr(id.get(), address.get()) == 0 && rdma_listen(id.get(), 1024) == 0)
        return id;
      const int code = errno;
      id.reset();
      fail_if_short_to("listen through rdma_cm", code);
      errno = code;
      if (code != EADDRINUSE || address.port() != 0 || tries == port_clash::most_tries) return id;
    }
  }

  /// Skips ADDR_CHANGE, which is only a hint: a bond has failed over, and connections go on.
  [[nodiscard]] std::optional<cm_event> next(deadline until) const {
    rdma_cm_event* event = nullptr;
    for (;;) {
      if (rdma_get_cm_event(get(), &event) == 0) {
        if (event->event != RDMA_CM_EVENT_ADDR_CHANGE) break;
        rdma_ack_cm_event(event);
      } else if (errno != EAGAIN) {
        fail_to("read an rdma_cm event");
      } else if (!wait_for({fd()}, POLLIN, until)) {
        return std::nullopt;
      }
    }
    cm_event copy{event->event, event->status, event->id, nullptr, event->param.ud, {}};
    // rdma_conn_param and rdma_ud_param both begin with the private data.
    if (const rdma_conn_param& sent = event->param.conn;
        sent.private_data_len != 0 && sent.private_data != nullptr)
      copy.private_data.assign(static_cast<const char*>(sent.private_data), sent.private_data_len);
    if (copy.type == RDMA_CM_EVENT_CONNECT_REQUEST) copy.requester.reset(copy.id);
    rdma_ack_cm_event(event);
    return copy;
  }

  /// The next event, which must be `wanted` or the `alternative`.
  // NOLINTNEXTLINE(modernize-use-nodiscard): often it is enough that the event came.
  cm_event expect(rdma_cm_event_type wanted, const wait_limit& wait,
                  std::optional<rdma_cm_event_type> alternative = {}) const {
    while (!expired(wait.until)) {
      std::optional<cm_event> event = next(wait.next_slice());
      if (!event) continue;
      if (event->type == wanted || event->type == alternative) return std::move(*event);
      throw_failure(fmt::format("rdma_cm answered {} ({})", rdma_event_str(event->type),
                                event->status < 0 ? describe_errno(event->status)
                                                  : fmt::format("status {}", event->status)));
    }
    throw_failure(fmt::format("rdma_cm timed out before {}", rdma_event_str(wanted)));
  }

 private:
  owned<rdma_event_channel> channel_;
};

/// A local IP address, and the device port that rdma_cm maps it to.
struct rdma_address {
  ip_address ip;
  std::string device;
  std::uint8_t port;
};

/// Empty on a host without rdma_cm.
inline std::vector<rdma_address> rdma_addresses() {
  std::vector<rdma_address> found;
  const owned<rdma_event_channel> events(rdma_create_event_channel());
  constexpr std::string_view action = "ask rdma_cm for this host's addresses";
  if (!events) {
    fail_if_short_to(action);
    return found;
  }
  for (const ip_address& ip : local_addresses()) {
    rdma_cm_id* id = nullptr;
    if (rdma_create_id(events.get(), &id, nullptr, RDMA_PS_TCP) != 0) break;
    const owned<rdma_cm_id> owner(id);
    if (rdma_bind_addr(id, socket_address(ip, 0).get()) != 0) {
      fail_if_short_to(action);
    } else if (id->verbs != nullptr) {
      found.push_back({ip, ibv_get_device_name(id->verbs->device), id->port_num});
    }
  }
  return found;
}

inline void resolve_route(const cm_events& events, rdma_cm_id* id, sockaddr* source,
                          socket_address destination, const wait_limit& wait,
                          std::optional<std::uint8_t> type_of_service = {}) {
  constexpr int attempt_ms = 2000;
  if (type_of_service) {
    check_errno(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*type_of_service, 1),
                "set the type of service");
  }
  check_errno(rdma_resolve_addr(id, source, destination.get(), attempt_ms), "resolve the address");
  events.expect(RDMA_CM_EVENT_ADDR_RESOLVED, wait);
  check_errno(rdma_resolve_route(id, attempt_ms), "resolve the route");
  events.expect(RDMA_CM_EVENT_ROUTE_RESOLVED, wait);
}

/// Moves the QP to `state`. Only the attributes in rdma_cm's mask take effect.
inline void cm_move(rdma_cm_id* id, ibv_qp* qp, ibv_qp_state state, const qp_attributes& attrs) {
  ibv_qp_attr modify{};
  modify.qp_state = state;
  int mask = 0;
  check_errno(rdma_init_qp_attr(id, &modify, &mask), "get queue pair attributes from rdma_cm");
  modify.path_mtu = std::min(modify.path_mtu, mtu_of(attrs.mtu));
  modify.max_dest_rd_atomic = attrs.responder_reads;
  // rdma_cm's value respects the peer's limit, which stock perftest has not sent us yet.
  modify.max_rd_atomic = std::clamp<std::uint8_t>(modify.max_rd_atomic, 1, attrs.initiator_reads);
  apply(attrs, modify.ah_attr);
  modify.min_rnr_timer = rnr_timer_640us;  // rdma_cm asks for 655 ms.
  modify.timeout = attrs.ack_timeout;
  check_code(ibv_modify_qp(qp, &modify, mask), "apply rdma_cm's attributes to a queue pair");
}

inline void cm_make_ready(rdma_cm_id* id, ibv_qp* qp, const qp_attributes& attrs) {
  cm_move(id, qp, IBV_QPS_INIT, attrs);
  // rdma_cm supplies a UD QP's Q_Key in INIT, and nothing for RTR and RTS.
  if (qp->qp_type == IBV_QPT_UD) return make_ready(qp, {}, 0, IBV_QP_SQ_PSN);
  cm_move(id, qp, IBV_QPS_RTR, attrs);
  cm_move(id, qp, IBV_QPS_RTS, attrs);
}

inline rdma_conn_param cm_parameters(const ibv_qp* qp, const qp_attributes& attrs,
                                     std::string_view private_data = {}) {
  rdma_conn_param parameters{};
  parameters.private_data = private_data.data();
  parameters.private_data_len = static_cast<std::uint8_t>(private_data.size());
  parameters.responder_resources = attrs.responder_reads;
  parameters.initiator_depth = attrs.initiator_reads;
  parameters.retry_count = attrs.retries;
  parameters.rnr_retry_count = most_retries;
  parameters.qp_num = qp->qp_num;
  return parameters;
}

// In enhanced connection establishment (ECE), two NICs of one vendor agree on that vendor's options
// for a connection. librdmacm does that by itself only for the QPs that it has created.

/// Empty if the device has no ECE.
inline std::optional<ibv_ece> ece_of(ibv_qp* qp) {
  ibv_ece own{};
  if (ibv_query_ece(qp, &own) != 0 || own.vendor_id == 0) return std::nullopt;
  return own;
}

/// Puts the options into the next request or reply.
inline void send_ece(rdma_cm_id* id, std::optional<ibv_ece> options) {
  if (options && rdma_set_local_ece(id, &*options) != 0 && errno != EOPNOTSUPP)
    fail_to("give rdma_cm the queue pair's ECE options");
}

/// Applies the peer's options to a QP that is not yet in RTR. Returns whether it could.
inline bool adopt_peer_ece(rdma_cm_id* id, ibv_qp* qp) {
  const std::optional<ibv_ece> own = ece_of(qp);
  ibv_ece options{};
  if (!own || rdma_get_remote_ece(id, &options) != 0 || options.vendor_id != own->vendor_id)
    return false;
  const int code = ibv_set_ece(qp, &options);
  if (code == EOPNOTSUPP) return false;
  check_code(code, "apply the peer's ECE options to a queue pair");
  return true;
}

/// Connects an RC QP that is in INIT, over a resolved route. Returns the peer's private data.
inline std::string cm_connect(const cm_events& events, rdma_cm_id* id, ibv_qp* qp,
                              const qp_attributes& attrs, const wait_limit& wait,
                              std::string_view private_data = {}) {
  send_ece(id, ece_of(qp));
  rdma_conn_param parameters = cm_parameters(qp, attrs, private_data);
  const int status = rdma_connect(id, &parameters);
  if (status != 0 && (errno == EADDRINUSE || errno == EADDRNOTAVAIL))
    throw port_clash(failure::run_failed,
                     "cannot connect through rdma_cm: its local port is taken");
  check_errno(status, "connect through rdma_cm");
  // On iWARP the kernel moves the QP to RTS itself, and reports ESTABLISHED.
  const cm_event answer =
      events.expect(RDMA_CM_EVENT_CONNECT_RESPONSE, wait, RDMA_CM_EVENT_ESTABLISHED);
  if (answer.type != RDMA_CM_EVENT_ESTABLISHED) {
    adopt_peer_ece(id, qp);
    cm_make_ready(id, qp, attrs);
    check_errno(rdma_establish(id), "confirm an rdma_cm connection");
  }
  return answer.private_data;
}

inline void cm_accept(rdma_cm_id* id, ibv_qp* qp, const qp_attributes& attrs,
                      std::string_view private_data = {}) {
  const bool uses_ece = adopt_peer_ece(id, qp);
  cm_make_ready(id, qp, attrs);
  // libmlx5's ibv_set_ece only notes a wish. A query from RTR on gives what the NIC accepted.
  if (uses_ece) send_ece(id, ece_of(qp));
  rdma_conn_param parameters = cm_parameters(qp, attrs, private_data);
  check_errno(rdma_accept(id, &parameters), "accept an rdma_cm connection");
}

}  // namespace verbench::detail
