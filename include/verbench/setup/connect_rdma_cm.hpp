#pragma once
// Connects QPs through rdma_cm: for -R, and always on iWARP.

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include <fmt/format.h>

#include <verbench/control/connection.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/verbs/rdma_cm.hpp>

namespace verbench::detail {

/// Connects an endpoint through rdma_cm, one QP at a time, so that both sides number the QPs alike.
class cm_connector {
 public:
  cm_connector(endpoint& self, peer_monitor& peer)
      : self_(self),
        peer_(peer),
        events_(self.cm.emplace()),
        datagram_(self.plan.transport().datagram()),
        space_(datagram_ ? RDMA_PS_UDP : RDMA_PS_TCP),
        source_(self.plan.local().end.address, 0) {}

  /// Returns the port on which it listens. Port 0 asks for a free one.
  std::uint16_t listen(std::uint16_t port) {
    listener_ = events_.try_listen({source_.ip(), port}, space_);
    if (!listener_) fail_to("listen through rdma_cm on " + to_text(source_.ip()));
    return ntohs(rdma_get_src_port(listener_.get()));
  }

  /// Accepts a connection for each QP. `before_accepting` can post receives to a UD QP.
  void accept(const std::function<void(qp_context&)>& before_accepting = {}) {
    for (std::size_t i = 0; i < self_.qps.size(); ++i, ++peer_.shared().progress) {
      // One QP's ESTABLISHED event may come after the next QP's CONNECT_REQUEST.
      owned<rdma_cm_id> requester;
      while (!requester)
        requester = expect(RDMA_CM_EVENT_CONNECT_REQUEST, RDMA_CM_EVENT_ESTABLISHED).requester;
      rdma_cm_id* id = self_.cm_ids.emplace_back(std::move(requester)).get();
      if (datagram_) {
        rdma_conn_param parameters = make_datagram_ready(id, i);
        if (before_accepting) before_accepting(self_.qps[i]);
        check_errno(rdma_accept(id, &parameters), "answer an rdma_cm lookup");
      } else {
        cm_accept(id, self_.qps[i].qp, self_.attributes_of(i));
      }
    }
    while (!datagram_ && established_ < self_.qps.size()) expect(RDMA_CM_EVENT_ESTABLISHED);
    listener_.reset();
  }

  /// Connects QP `i`. Retries until `retry_until`, because the peer may not be listening yet.
  void connect(std::size_t i, const socket_address& destination, deadline retry_until = {}) {
    ++peer_.shared().progress;
    for (int clashes = 0;;) {
      try {
        return connect_once(i, destination);
      } catch (const port_clash&) {
        if (++clashes == port_clash::most_tries) throw;
      } catch (const shortage&) {
        throw;
      } catch (const error&) {
        if (expired(retry_until)) throw;
        peer_.check(wait_slice);
      }
      // A refusal can leave a queue pair in the error state.
      ibv_qp_attr reset{};
      check_code(ibv_modify_qp(self_.qps[i].qp, &reset, IBV_QP_STATE), "reset a queue pair");
    }
  }

  /// Records what rdma_cm chose: the GID, the PSNs and perhaps a lower MTU.
  void read_back(addressing& local) {
    for (std::size_t i = 0; i < self_.qps.size(); ++i) {
      ibv_qp_attr now{};
      ibv_qp_init_attr created{};
      check_code(ibv_query_qp(self_.qps[i].qp, &now, IBV_QP_AV | IBV_QP_SQ_PSN | IBV_QP_PATH_MTU,
                              &created),
                 "query a queue pair");
      local.queues[i].first_psn = now.sq_psn;
      if (datagram_ || self_.plan.device.iwarp()) continue;
      route_ = now.ah_attr;
      self_.settings.mtu = bytes_of(now.path_mtu);
    }
    local.gid_index.reset();
    local.gid = {};
    if (route_.is_global != 0 || self_.plan.device.ethernet()) {
      local.gid_index = route_.grh.sgid_index;
      local.gid = self_.plan.device.gid_at(route_.grh.sgid_index).value_or(gid_entry{}).value;
    }
    const options& opts = self_.plan.opts;
    if (opts.gid_index) {
      notify(opts,
             fmt::format("`gid_index` {} gives way to rdma_cm, which chose {}", *opts.gid_index,
                         local.gid_index ? std::to_string(*local.gid_index) : "no GID"));
    }
  }

 private:
  void connect_once(std::size_t index, const socket_address& destination) {
    qp_context& each = self_.qps[index];
    const qp_attributes attrs = self_.attributes_of(index);
    owned<rdma_cm_id> id = events_.create_id(space_);
    resolve_route(events_, id.get(), source_.get(), destination, peer_.limit_for_one_step(),
                  attrs.traffic_class);
    if (datagram_) {
      rdma_conn_param parameters = make_datagram_ready(id.get(), index);
      check_errno(rdma_connect(id.get(), &parameters), "start an rdma_cm lookup");
      const rdma_ud_param found = expect(RDMA_CM_EVENT_ESTABLISHED).datagram;
      route_ = found.ah_attr;
      apply(attrs, route_);
      self_.set_datagram_address(each, route_, found.qp_num, found.qkey);
    } else {
      cm_move(id.get(), each.qp, IBV_QPS_INIT, attrs);
      cm_connect(events_, id.get(), each.qp, attrs, peer_.limit_for_one_step());
    }
    self_.cm_ids.push_back(std::move(id));
  }

  cm_event expect(rdma_cm_event_type wanted, std::optional<rdma_cm_event_type> alternative = {}) {
    cm_event event = events_.expect(wanted, peer_.limit_for_one_step(), alternative);
    if (event.type == RDMA_CM_EVENT_ESTABLISHED) ++established_;
    return event;
  }

  rdma_conn_param make_datagram_ready(rdma_cm_id* id, std::size_t index) const {
    ibv_qp* const qp = self_.qps[index].qp;
    if (qp->state == IBV_QPS_RESET) cm_make_ready(id, qp, self_.attributes_of(index));
    return cm_parameters(qp, self_.attributes_of(index));
  }

  endpoint& self_;
  peer_monitor& peer_;
  const cm_events& events_;
  bool datagram_;
  rdma_port_space space_;
  socket_address source_;
  owned<rdma_cm_id> listener_;
  std::size_t established_ = 0;
  ibv_ah_attr route_{};
};

inline addressing connect_by_rdma_cm(endpoint& self, control_connection& peer) {
  cm_connector cm(self, peer);
  const auto connect_from = [&](role active_side) {
    if (self.plan.side == active_side) {
      const std::uint16_t port = peer.expect<message::cm_port>("its rdma_cm port").port;
      for (std::size_t i = 0; i < self.qps.size(); ++i)
        cm.connect(i, {self.plan.peer().end.address, port});
    } else {
      // A free port, because iWARP shares its port numbers with TCP.
      peer.send(message::cm_port{cm.listen(0)});
      cm.accept();
    }
  };
  connect_from(role::client);
  // rdma_cm gives a datagram address only to the side that connects.
  if (self.plan.transport().datagram()) connect_from(role::server);
  addressing local = self.plan.setup.publish(self, peer);
  cm.read_back(local);
  return local;
}

}  // namespace verbench::detail
