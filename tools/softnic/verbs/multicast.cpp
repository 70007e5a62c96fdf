#include "softnic/verbs/multicast.hpp"

#include <arpa/inet.h>

#include <mutex>
#include <set>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/port.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {
namespace {

constexpr std::uint16_t first_multicast_lid = 0xc000;
constexpr std::uint16_t last_multicast_lid = 0xfffe;

struct membership_list {
  std::mutex mutex;  ///< Taken before any node's lock.
  std::set<const membership*> all;

  /// Copies the memberships into a node's shared memory, where senders see them. The caller holds
  /// `mutex` and the node's lock.
  void publish_to(const context& ctx) const {
    for (shared_attachment& entry : ctx.self->header().attachments.used()) {
      entry.joined_on.reset();
      for (const membership* each : all) {
        if (&each->model == ctx.model && each->group == entry.group)
          entry.joined_on.set(each->port);
      }
    }
  }

  void set(const membership* changed, bool is_member) {
    const std::scoped_lock list_lock(mutex);
    if (is_member) all.insert(changed);
    if (!is_member) all.erase(changed);
    for_each_context([this](const context& ctx) {
      const auto lock = ctx.self->lock();
      publish_to(ctx);
    });
  }
};

/// The caller holds the node's lock.
std::optional<std::uint32_t> find_attachment(const queue_pair& qp, const gid_bytes& group) {
  const std::span entries = qp.own_node().header().attachments.used();
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    if (entries[index].number == qp.qp_base.qp_num && entries[index].group == group) return index;
  }
  return std::nullopt;
}

int check_attachment(const queue_pair& qp, const gid_bytes& group, std::uint16_t lid) {
  if (!qp.datagram() || !is_multicast(group))
    return violation("multicast", "only a UD queue pair attaches, and only to a multicast GID");
  if (qp.port().identity.kind == network::infiniband &&
      (lid < first_multicast_lid || lid > last_multicast_lid))
    return violation("multicast", "on InfiniBand a group has a LID from 0xc000 to 0xfffe");
  return 0;
}

/// Attaching twice is the same as attaching once.
int attach(queue_pair& qp, const gid_bytes& group) {
  auto& joins = singleton<membership_list>();
  const std::scoped_lock joins_lock(joins.mutex);
  node_header& own_node = qp.own_node().header();
  const auto lock = own_node.lock.acquire();
  if (find_attachment(qp, group)) return 0;
  const std::optional<std::uint32_t> index = own_node.attachments.claim();
  if (!index) return ENOMEM;
  own_node.attachments.slots.at(*index) = {qp.qp_base.qp_num, group, {}};
  joins.publish_to(*qp.ctx);
  ++qp.attachments;
  return 0;
}

}  // namespace

std::uint16_t multicast_lid(const gid_bytes& group) {
  constexpr unsigned lids = last_multicast_lid - first_multicast_lid + 1;
  unsigned hash = 0;
  for (const std::uint8_t byte : group) hash = ((hash * 257) + byte) % lids;
  return static_cast<std::uint16_t>(first_multicast_lid + hash);
}

membership::membership(const device& of, std::uint8_t port_number, const gid_bytes& mgid)
    : model(of), port(port_number), group(mgid) {
  singleton<membership_list>().set(this, true);
}

membership::~membership() { singleton<membership_list>().set(this, false); }

std::optional<gid_bytes> group_named_by(const port_identity& from, const ibv_ah_attr& route) {
  const gid_bytes group = bytes_of(route.grh.dgid);
  if (route.is_global != 0 && is_multicast(group) &&
      (from.kind != network::infiniband || route.dlid == multicast_lid(group))) {
    return group;
  }
  violation(
      "multicast",
      "a group's address has is_global, its GID and on InfiniBand the LID that the join gave");
  return std::nullopt;
}

std::vector<std::uint32_t> group_members(node_header& peer, const port_identity& from,
                                         const gid_bytes& group) {
  std::vector<std::uint32_t> members;
  for (const shared_attachment& entry : peer.attachments.used()) {
    if (entry.number == 0 || entry.group != group) continue;
    const std::uint8_t port = peer.qp(entry.number).attributes.port_num;
    if (!share_a_fabric(from, peer.port(port).identity)) continue;
    if (from.kind != network::infiniband || entry.joined_on.test(port)) {
      members.push_back(entry.number);
    } else {
      violation(
          "multicast-join",
          "on InfiniBand an attached queue pair receives nothing until its port joins the group");
    }
  }
  return members;
}

}  // namespace softnic

using softnic::queue_pair;

int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t lid) {
  queue_pair& member = queue_pair::of(qp);
  const softnic::gid_bytes group = softnic::bytes_of(*gid);
  if (const int code = softnic::check_attachment(member, group, lid)) return code;
  if (const int code = softnic::attach(member, group)) return code;
  member.ctx->broadcast_peers.subscribe(member.ctx->self);
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  const std::string_view text = ::inet_ntop(AF_INET6, group.data(), buffer.data(), buffer.size());
  softnic::trace("attach_mcast", {{"qpn", qp->qp_num}, {"gid", text}, {"lid", lid}});
  return 0;
}

int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t /*lid*/) {
  queue_pair& member = queue_pair::of(qp);
  softnic::node_header& own_node = member.own_node().header();
  const auto lock = own_node.lock.acquire();
  const auto index = softnic::find_attachment(member, softnic::bytes_of(*gid));
  if (!index)
    return softnic::violation("multicast", "the queue pair is not attached to this group");
  own_node.attachments.release(*index);
  --member.attachments;
  return 0;
}
