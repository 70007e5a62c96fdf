#pragma once
// Connects two verbench endpoints, by swapping their QPs' addresses over the control connection.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include <fmt/format.h>

#include <verbench/control/connection.hpp>
#include <verbench/setup/transport/connected.hpp>

namespace verbench::detail {

/// Runs the `steps` that connect an endpoint. If one fails, the error names both sides' addresses.
inline void explain_connect_errors(const endpoint& self, peer_monitor& peer,
                                   const std::function<void()>& steps) {
  try {
    steps();
  } catch (const shortage&) {
    throw;
  } catch (const error& problem) {
    peer.check(std::chrono::milliseconds(100));
    if (problem.kind() != failure::run_failed) throw;
    const path_side& local = self.plan.local();
    const path_side& remote = self.plan.peer();
    const std::string server_end =
        self.plan.protocol == wire_protocol::native
            ? fmt::format("the peer's {} [{}]", label(remote.port.identity), describe(remote.end))
            : "the peer";
    throw_failure(fmt::format("cannot connect {} [{}] to {}: {}", label(local.port.identity),
                              describe(local.end), server_end, problem.cause()),
                  problem.remedy().empty() ? "check that these addresses reach each other, or "
                                             "choose others with `device` and `gid_index`"
                                           : problem.remedy());
  }
}

struct qp_infos {
  message::qp_info local;
  message::qp_info remote;
};

/// On return this side can send, but the peer may not be able to receive until after a barrier.
inline qp_infos connect_qps(endpoint& self, control_connection& peer,
                            const memory_info& memory = {}) {
  const transport_setup& setup = self.plan.setup;
  const bool by_rdma_cm = self.settings.rdma_cm_queue_pairs;
  qp_infos both;
  message::qp_info& local = both.local;
  if (self.credit_blocks) {
    local.credit_address = address_of(self.credit_blocks->data());
    local.credit_rkey = self.credit_blocks->rkey();
  }
  local.rx_depth = assured_receives(self.settings);
  local.post_list = self.settings.post_list;
  local.signal_interval = static_cast<std::uint16_t>(self.settings.signal_interval);
  local.pattern = self.plan.opts.pattern;
  local.memory = memory;
  local.region_rkeys =
      self.region_keys(self.qps.front().target_buffer, self.plan.is_target(), true);

  explain_connect_errors(self, peer, [&] {
    local.address = by_rdma_cm ? setup.connect_by_rdma_cm(self, peer) : setup.publish(self, peer);
    both.remote = peer.swap_with_peer(local, "its queue pairs");
    set_remote_addresses(self, both.remote.address);
    self.remote_rkeys = both.remote.region_rkeys;
    if (self.plan.sends() && self.remote_rkeys.size() != self.settings.regions.value_or(0))
      wire::malformed();
    for (std::size_t i = 0; i < self.qps.size(); ++i) {
      self.qps[i].remote_credit = {both.remote.credit_address + (i * sizeof(credit_block)),
                                   both.remote.credit_rkey};
    }
    if (!by_rdma_cm) setup.connect(self, peer, local.address, both.remote.address);
  });
  return both;
}

}  // namespace verbench::detail
