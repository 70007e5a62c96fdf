// Joining and leaving multicast groups.

#include <infiniband/ib.h>

#include <algorithm>
#include <bit>

#include "softnic/cm/cm.hpp"
#include "softnic/verbs/port.hpp"

namespace softnic::cm {
namespace {

gid_bytes address_in(const sockaddr& given) {
  if (given.sa_family != AF_IB) return socket_address(given).ip();
  return std::bit_cast<gid_bytes>(reinterpret_cast<const sockaddr_ib&>(given).sib_addr);
}

/// An address is its own GID, except that IPv4 on InfiniBand maps as it does for IPoIB.
gid_bytes group_of(const cm_id& id, const gid_bytes& address) {
  if (id.mine.port.kind != network::infiniband || !verbench::detail::is_ipv4(address))
    return address;
  gid_bytes group{0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 0, 1};
  std::copy(address.end() - 4, address.end(), group.end() - 4);
  group[12] &= 0x0f;
  return group;
}

ibv_ah_attr route_to_group(const cm_id& id, const gid_bytes& group) {
  ibv_ah_attr route{};
  route.port_num = id.port_num;
  route.is_global = 1;
  route.grh.dgid = std::bit_cast<ibv_gid>(group);
  route.grh.hop_limit = 1;
  route.grh.traffic_class = id.mine.tos;
  if (id.mine.port.kind == network::infiniband) {
    route.dlid = multicast_lid(group);
  } else {
    route.grh.sgid_index = roce_v2_index(verbench::detail::is_ipv4(group));
  }
  return route;
}

int join(cm_id& id, const sockaddr& given, bool receives, void* user_context) {
  if (given.sa_family != AF_INET && given.sa_family != AF_INET6 && given.sa_family != AF_IB)
    return EAFNOSUPPORT;
  const gid_bytes address = address_in(given);
  if (id.verbs == nullptr || !id.datagram() || !is_multicast(address))
    return violation("multicast",
                     "a join takes an RDMA_PS_UDP id that has a device, and a multicast address");
  if (!id.model().nic().has_ud) return EOPNOTSUPP;
  if (id.groups.contains(address)) return EADDRINUSE;

  const gid_bytes group = group_of(id, address);
  const ibv_ah_attr route = route_to_group(id, group);
  auto member = receives ? std::make_unique<membership>(id.model(), id.port_num, group) : nullptr;
  if (receives && id.qp != nullptr) {
    if (const int code = ibv_attach_mcast(id.qp, &route.grh.dgid, route.dlid)) return code;
  }
  id.groups.emplace(address, std::move(member));
  post_event(id, RDMA_CM_EVENT_MULTICAST_JOIN).param.ud = {user_context, 0, route, multicast_qpn,
                                                           RDMA_UDP_QKEY};
  return 0;
}

}  // namespace
}  // namespace softnic::cm

namespace cm = softnic::cm;
using softnic::fail_with;

int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* mc_join_attr, void* context) {
  if (mc_join_attr->comp_mask != (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) ||
      mc_join_attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED) {
    return fail_with(EINVAL);
  }
  const auto held = cm::lock();
  const bool receives = mc_join_attr->join_flags == RDMA_MC_JOIN_FLAG_FULLMEMBER;
  const int code = cm::join(cm::cm_id::of(id), *mc_join_attr->addr, receives, context);
  return code == 0 ? 0 : fail_with(code);
}

int rdma_join_multicast(rdma_cm_id* id, sockaddr* addr, void* context) {
  rdma_cm_join_mc_attr_ex request{RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
                                  RDMA_MC_JOIN_FLAG_FULLMEMBER, addr};
  return rdma_join_multicast_ex(id, &request, context);
}

int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  const auto held = cm::lock();
  const auto left = cm::cm_id::of(id).groups.extract(cm::address_in(*addr));
  if (!left) return fail_with(EADDRNOTAVAIL);
  if (left.mapped() && id->qp != nullptr) {
    const auto group = std::bit_cast<ibv_gid>(left.mapped()->group);
    ibv_detach_mcast(id->qp, &group, softnic::multicast_lid(left.mapped()->group));
  }
  return 0;
}
