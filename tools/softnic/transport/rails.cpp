#include "softnic/transport/rails.hpp"

#include <algorithm>
#include <chrono>

namespace softnic {
namespace {

/// A QP that has had work all along may use this much of the ports' time from the past. So a
/// program that was off the CPU catches up, and a busy host does not lower the figures.
constexpr std::chrono::milliseconds longest_catch_up{500};
/// Well above the noise of a host's scheduler.
constexpr std::chrono::microseconds switch_latency{250};

/// A WR's data goes from the requester to the responder, except for a read or an atomic.
struct data_path {
  shared_port& sender;
  shared_port& receiver;
  const ibv_ah_attr& route;  ///< The sender's.
};

const ibv_ah_attr& route_of(const queue_pair& qp, const send_request& request) {
  return qp.datagram() ? request.destination->route : qp.shared->attributes.ah_attr;
}

data_path data_path_of(const queue_pair& qp, const send_request& request, shared_port& peer,
                       const shared_qp& target) {
  if (request.is_read_or_atomic()) return {peer, qp.port(), target.attributes.ah_attr};
  return {qp.port(), peer, route_of(qp, request)};
}

bool has_label(const ibv_ah_attr& route, const setup::number& one, const setup::number& other) {
  return route.is_global != 0 && (one == route.grh.flow_label || other == route.grh.flow_label);
}

/// 0 from a NIC to itself, and wherever there is no cluster. 1 under one leaf, and otherwise 3.
int switches_between(const link_model& a, const link_model& b) {
  if (!a.in_cluster && !b.in_cluster) return 0;
  if (a.group != b.group || a.cabled_rail != b.cabled_rail) return 3;
  return a.host == b.host ? 0 : 1;
}

bool crosses_weak_switch(const link_model& a, const link_model& b) {
  const int switches = switches_between(a, b);
  return (switches >= 1 && (a.has_weak_leaf || b.has_weak_leaf)) ||
         (switches == 3 && (a.has_weak_spine || b.has_weak_spine));
}

/// Takes the next `ns` of a link that is taken until `until`, but none before `earliest`. Returns
/// when they end.
steady::time_point book(std::atomic<steady::time_point>& until, steady::time_point earliest,
                        double ns) {
  const std::chrono::nanoseconds time(static_cast<std::int64_t>(ns));
  steady::time_point before = until;
  while (!until.compare_exchange_weak(before, std::max(before, earliest) + time)) {
  }
  return std::max(before, earliest) + time;
}

}  // namespace

steady::time_point schedule_on_rails(queue_pair& qp, const send_request& request) {
  const steady::time_point earliest = std::max(qp.busy_since, steady::now() - longest_catch_up);
  auto bytes = static_cast<double>(request.length);
  shared_port& own = qp.port();
  qp.faults = own.link.faults;
  const std::uint32_t number = qp.destination_of(request);
  const std::shared_ptr<node> peer = qp.ctx->find_node(number >> index_bits);
  if (!peer) return book(own.sent_until, earliest, bytes * own.link.ns_per_byte);

  const data_path path =
      data_path_of(qp, request, peer->header().port(1), peer->header().qp(number));
  if (const link_model& far = peer->header().port(1).link; far.harms_peers) qp.faults = far.faults;
  const link_model& from = path.sender.link;
  const link_model& to = path.receiver.link;
  if (crosses_weak_switch(from, to)) bytes *= weak_divisor;
  steady::time_point arrival =
      std::max(book(path.sender.sent_until, earliest, bytes * from.ns_per_byte),
               book(path.receiver.received_until, earliest, bytes * to.ns_per_byte));
  if (has_label(path.route, from.bad_flow_label, to.bad_flow_label)) {
    const double ns = bytes * weak_divisor * std::max(from.ns_per_byte, to.ns_per_byte);
    arrival = std::max(arrival, book(qp.path_taken_until, earliest, ns));
  }
  const int crossings = switches_between(from, to) * (request.is_read_or_atomic() ? 2 : 1);
  return std::max(arrival, request.posted_at + (crossings * switch_latency));
}

bool is_lost_on_rails(const queue_pair& qp, const send_request& request, const shared_port& peer,
                      const shared_qp& target) {
  const link_model& own = qp.port().link;
  const auto is_dead = [&](const ibv_ah_attr& route) {
    return has_label(route, own.dead_flow_label, peer.link.dead_flow_label);
  };
  if (is_dead(route_of(qp, request))) return true;
  if (!qp.reliable()) return false;
  // A connection never survives a flap here. On hardware it may, if its retries outlast the flap.
  const steady::time_point now = steady::now();
  return is_dead(target.attributes.ah_attr) ||
         own.flaps.was_down_between(qp.shared->connected_at, now) ||
         peer.link.flaps.was_down_between(target.connected_at, now);
}

void count_on_rails(const queue_pair& qp, const send_request& request, shared_port& peer,
                    const shared_qp& target) {
  const auto& [sender, receiver, route] = data_path_of(qp, request, peer, target);
  // DSCP / 8. The traffic class has the DSCP in its upper six bits.
  const std::size_t priority = route.is_global != 0 ? route.grh.traffic_class / 32U : 0;
  sender.counters.sent_bytes_at.at(priority) += request.length;
  receiver.counters.received_bytes_at.at(priority) += request.length;
  ++sender.counters.messages_at.at(priority);
  ++receiver.counters.messages_at.at(priority);
  if (!sender.link.marks_ecn && !receiver.link.marks_ecn) return;
  ++receiver.counters.ecn_marks;
  const bool is_ignored = sender.link.ignores_cnps || receiver.link.ignores_cnps;
  ++(is_ignored ? sender.counters.cnps_ignored : sender.counters.cnps_handled);
}

}  // namespace softnic
