#pragma once
// The QP with which a write ping-pong on device memory reaches the last bytes of its messages.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <verbench/control/peer_monitor.hpp>
#include <verbench/kernel/features/loopback_reader.hpp>
#include <verbench/memory/registered_buffer.hpp>
#include <verbench/setup/port_offer.hpp>
#include <verbench/setup/transport/connected.hpp>
#include <verbench/verbs/rdma_cm.hpp>

namespace verbench::detail {

/// This side of a plan's path, for a QP that connects to itself without rdma_cm. With rdma_cm, a
/// path's end is an IP address and has no GID index. This finds a GID for it: the same address if
/// the port has that, and RoCE v2 before v1.
inline path loopback_path(const run_plan& plan) {
  path_side own = plan.local();
  if (plan.by_rdma_cm()) {
    const std::vector<path_end> ends = gid_ends(plan.device, {});
    const auto best = std::ranges::max_element(ends, {}, [&](const path_end& end) {
      return std::pair(end.address == own.end.address, end.gid_type == IBV_GID_TYPE_ROCE_V2);
    });
    if (best != ends.end()) own.end = *best;
  }
  return {own, own, plan.route.page_bytes, plan.route.cache_line_bytes};
}

/// Serves one of an endpoint's QPs, and must be destroyed before the endpoint.
class loopback_qp {
 public:
  loopback_qp(endpoint& self, std::size_t qp_index, peer_monitor& peer)
      : host_byte_(self.pd.get(), 1, IBV_ACCESS_LOCAL_WRITE | remote_access(self.plan)),
        cq_(must_create("create a completion queue", ibv_create_cq, self.pd->context, 2, nullptr,
                        nullptr, 0)),
        qp_(create_qp(self)) {
    const qp_attributes of_test = self.attributes_of(qp_index);
    const qp_attributes attrs{.access = remote_access(self.plan),
                              .mtu = of_test.mtu,
                              .pkey_index = of_test.pkey_index,
                              .service_level = of_test.service_level};
    if (self.plan.device.iwarp()) {
      connect_on_iwarp(self, attrs, peer.limit_for_one_step());
    } else {
      connect_to_itself(self, attrs);
    }
    const std::size_t offset = self.layout.offset_of(qp_index) + self.layout.send_bytes;
    reader_ = {.qp = qp_.get(),
               .own_port = own_port_.get(),
               .qkey = datagram_qkey,
               .host_byte = host_byte_.data(),
               .host = {host_byte_.lkey(), host_byte_.rkey()},
               .device = {self.payload.lkey(offset), self.payload.rkey(offset)}};
    self.qps[qp_index].last_bytes = &reader_;
  }
  loopback_qp(const loopback_qp&) = delete;
  loopback_qp& operator=(const loopback_qp&) = delete;
  ~loopback_qp() {
    for (const owned<rdma_cm_id>& id : cm_ids_) rdma_disconnect(id.get());
  }

 private:
  /// iWARP delivers a read's response as a write.
  static unsigned remote_access(const run_plan& plan) {
    return IBV_ACCESS_REMOTE_READ | (plan.device.iwarp() ? unsigned{IBV_ACCESS_REMOTE_WRITE} : 0);
  }

  [[nodiscard]] owned<ibv_qp> create_qp(const endpoint& self) const {
    const bool srd = self.plan.on_efa();
    qp_init init = qp_init{self.pd.get(), cq_.get(), cq_.get()}.smallest(srd ? connection_kind::srd
                                                                             : connection_kind::rc);
    if (srd) init.extended_operations = IBV_QP_EX_WITH_RDMA_READ;
    init.mlx5_flags = mlx5::flags_for_device_memory(self.pd->context);
    return own(try_create_qp(init).release(), "create the loopback queue pair that polls the GPU",
               "use `verb::write_imm`");
  }

  void connect_to_itself(const endpoint& self, const qp_attributes& attrs) {
    const port_address own = own_address(loopback_path(self.plan), role::client);
    ibv_ah_attr route = route_between(self.plan.device, own, own, attrs);
    const queue_address itself{qp_->qp_num};
    if (!self.plan.on_efa()) return connect_qp(qp_.get(), attrs, route, itself, itself);
    connect_qp(qp_.get(), attrs, route, itself, itself, masks_of(IBV_QPT_UD));
    own_port_ = must_create("create an address handle", ibv_create_ah, self.pd.get(), &route);
  }

  /// An iWARP connection is a TCP connection, so it needs a second QP. The kernel takes both to
  /// RTS.
  void connect_on_iwarp(const endpoint& self, const qp_attributes& attrs, const wait_limit& wait) {
    const cm_events& events = cm_.emplace();
    socket_address own(self.plan.local().end.address, 0);
    const owned<rdma_cm_id> listener = events.try_listen(own, RDMA_PS_TCP);
    if (!listener) fail_to("listen through rdma_cm on " + to_text(own.ip()));
    rdma_cm_id* const id = cm_ids_.emplace_back(events.create_id(RDMA_PS_TCP)).get();
    resolve_route(events, id, own.get(), {own.ip(), ntohs(rdma_get_src_port(listener.get()))},
                  wait);
    cm_move(id, qp_.get(), IBV_QPS_INIT, attrs);
    rdma_conn_param parameters = cm_parameters(qp_.get(), attrs);
    check_errno(rdma_connect(id, &parameters), "connect a loopback queue pair through rdma_cm");
    responder_ = create_qp(self);
    cm_ids_.push_back(events.expect(RDMA_CM_EVENT_CONNECT_REQUEST, wait).requester);
    cm_accept(cm_ids_.back().get(), responder_.get(), attrs);
    for (int end = 0; end < 2; ++end) events.expect(RDMA_CM_EVENT_ESTABLISHED, wait);
  }

  registered_buffer host_byte_;
  owned<ibv_cq> cq_;
  owned<ibv_ah> own_port_;
  std::optional<cm_events> cm_;
  std::vector<owned<rdma_cm_id>> cm_ids_;
  owned<ibv_qp> qp_;
  owned<ibv_qp> responder_;
  loopback_reader reader_;
};

}  // namespace verbench::detail
