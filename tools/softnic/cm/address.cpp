// rdma_cm: binding, and address and route resolution.

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "softnic/cm/cm.hpp"
#include "softnic/verbs/port.hpp"

namespace softnic::cm {
namespace {

bool is_wildcard(const socket_address& address) {
  return address.ip() == socket_address::wildcard(address.family(), 0).ip();
}

/// Tests an address by binding to it, which sends nothing. Sets errno if it returns false.
bool is_local(const socket_address& address) {
  socket_address any_port(address.ip(), 0);
  const descriptor probe(::socket(any_port.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return probe && ::bind(probe.get(), any_port.get(), any_port.length()) == 0;
}

void store(sockaddr_storage& to, socket_address from) {
  std::memcpy(&to, from.get(), from.length());
}

int claim_port(cm_id& id, socket_address address) {
  constexpr std::uint32_t first_ephemeral = 32768;
  std::uint32_t port = address.port();
  const std::uint32_t start = std::random_device{}();
  for (std::uint32_t tried = 0; !id.port; ++tried) {
    if (address.port() == 0) port = first_ephemeral + ((start + tried) % first_ephemeral);
    id.port = bind_name(port_name(id.ps, static_cast<std::uint16_t>(port)));
    if (!id.port && (errno != EADDRINUSE || address.port() != 0 || tried == first_ephemeral))
      return -1;
  }
  store(id.route.addr.src_storage, address);
  id.route.addr.src_sin.sin_port = htons(static_cast<std::uint16_t>(port));
  return 0;
}

/// A rail's subnet belongs to that rail's NIC. Any other address belongs to the first active
/// device, Ethernet before InfiniBand. Null if there is none.
device* device_for(const gid_bytes& address) {
  std::vector<device*> able = current_devices();
  const std::optional<std::uint8_t> rail = rail_of_address(address);
  std::erase_if(able, [&](const device* each) {
    if (!each->has_address) return true;
    return rail && each->nic().has_rails ? each->hardware.rail != rail : !each->hardware.active;
  });
  std::ranges::sort(able, {}, [](const device* each) {
    return std::pair(each->hardware.kind == network::infiniband, each->index);
  });
  return able.empty() ? nullptr : able.front();
}

/// The source address to use if the program gives none.
socket_address default_source(const socket_address& destination) {
  if (rail_of_address(destination.ip())) {
    const device* const nic = device_for(destination.ip());
    if (nic != nullptr && nic->nic().has_rails) return {nic->ip(), 0};
  }
  if (!is_multicast(destination.ip())) return {destination.ip(), 0};
  return {destination.family() == AF_INET ? ipv4_address_of(1)
                                          : std::bit_cast<gid_bytes>(in6addr_loopback),
          0};
}

/// Fails with `code`, unless errno shows that the cause was a lack of descriptors or memory.
int fail_with_shortage_or(int code) {
  return fail_with(verbench::detail::is_shortage(errno) ? errno : code);
}

/// Owns the address that its `rdma_addrinfo` points to.
struct lookup : rdma_addrinfo {
  socket_address found;
  socket_address source;
};

}  // namespace

std::string port_name(rdma_port_space space, std::uint16_t port) {
  return (space == RDMA_PS_UDP ? "udp-" : "tcp-") + std::to_string(port);
}

ibv_pd* registry::default_domain(device* of) {
  ibv_pd*& pd = default_domains[of];
  if (pd == nullptr) {
    if (ibv_context* ctx = ibv_open_device(of)) pd = ibv_alloc_pd(ctx);
  }
  return pd;
}

bool attach_device(cm_id& id, const socket_address& local) {
  device* const chosen = device_for(local.ip());
  errno = ENODEV;
  id.pd = chosen == nullptr ? nullptr : singleton<registry>().default_domain(chosen);
  if (id.pd == nullptr) return false;
  id.verbs = id.pd->context;
  id.port_num = 1;
  for (std::uint8_t port = 2; id.model().has_port(port); ++port) {
    if (local.ip() == ipv4_address_of(port)) id.port_num = port;
  }
  id.mine.port = id.model().port(id.port_num);
  id.mine.mtu = active_mtu(id.model());
  id.mine.psn = std::random_device{}() & 0xffffff;
  return true;
}

void set_addresses(cm_id& id, socket_address source, socket_address destination) {
  store(id.route.addr.src_storage, id.mine.source = source);
  store(id.route.addr.dst_storage, id.mine.destination = destination);
}

}  // namespace softnic::cm

namespace cm = softnic::cm;
using softnic::fail_with;

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  const auto held = cm::lock();
  cm::cm_id& binding = cm::cm_id::of(id);
  if (addr->sa_family != AF_INET && addr->sa_family != AF_INET6) return fail_with(EAFNOSUPPORT);
  if (binding.port) return fail_with(EINVAL);
  const cm::socket_address address(*addr);
  if (!cm::is_wildcard(address)) {
    if (!cm::is_local(address)) return cm::fail_with_shortage_or(EADDRNOTAVAIL);
    if (!cm::attach_device(binding, address)) return -1;
  }
  return cm::claim_port(binding, address);
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
  const auto held = cm::lock();
  cm::cm_id& resolving = cm::cm_id::of(id);
  if (resolving.state != cm::stage::idle) return fail_with(EINVAL);
  const cm::socket_address destination(*dst_addr);
  cm::socket_address source = cm::default_source(destination);
  if (resolving.port) {
    source = cm::socket_address(id->route.addr.src_addr);
  } else if (src_addr != nullptr && src_addr->sa_family != AF_UNSPEC) {
    source = cm::socket_address(*src_addr);
    if (source.family() != destination.family()) return fail_with(EINVAL);
    if (!cm::is_local(source)) return cm::fail_with_shortage_or(EADDRNOTAVAIL);
  }
  const bool has_route = softnic::is_multicast(destination.ip()) || cm::is_local(destination);
  if (!has_route || !cm::attach_device(resolving, source) || !resolving.model().has_link()) {
    if (verbench::detail::is_shortage(errno)) return -1;
    cm::post_event(resolving, RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
    return 0;
  }
  cm::set_addresses(resolving, source, destination);
  resolving.state = cm::stage::resolved;
  cm::post_event(resolving, RDMA_CM_EVENT_ADDR_RESOLVED);
  return 0;
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  const auto held = cm::lock();
  cm::cm_id& resolving = cm::cm_id::of(id);
  if (resolving.state != cm::stage::resolved) return fail_with(EINVAL);
  resolving.path.mtu = static_cast<std::uint8_t>(resolving.mine.mtu);
  id->route.path_rec = &resolving.path;
  id->route.num_paths = 1;
  resolving.state = cm::stage::routed;
  cm::post_event(resolving, RDMA_CM_EVENT_ROUTE_RESOLVED);
  return 0;
}

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints,
                     rdma_addrinfo** res) {
  auto response = std::make_unique<cm::lookup>();
  if (hints != nullptr) {
    response->ai_flags = hints->ai_flags;
    response->ai_port_space = hints->ai_port_space;
  }
  if (response->ai_port_space == 0) response->ai_port_space = RDMA_PS_TCP;
  response->ai_qp_type = response->ai_port_space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC;
  const bool passive = (response->ai_flags & RAI_PASSIVE) != 0;

  addrinfo wanted{};
  wanted.ai_flags = passive ? AI_PASSIVE : 0;
  wanted.ai_family = hints != nullptr ? hints->ai_family : AF_UNSPEC;
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(node, service, &wanted, &found)) return code;
  response->found = cm::socket_address(*found->ai_addr);
  ::freeaddrinfo(found);

  response->ai_family = response->found.family();
  (passive ? response->ai_src_addr : response->ai_dst_addr) = response->found.get();
  (passive ? response->ai_src_len : response->ai_dst_len) = response->found.length();
  if (!passive && hints != nullptr && hints->ai_src_addr != nullptr) {
    response->source = cm::socket_address(*hints->ai_src_addr);
    response->ai_src_addr = response->source.get();
    response->ai_src_len = response->source.length();
  }
  *res = response.release();
  return 0;
}

void rdma_freeaddrinfo(rdma_addrinfo* res) { delete static_cast<cm::lookup*>(res); }

ibv_context** rdma_get_devices(int* num_devices) {
  const auto held = cm::lock();
  const auto& devices = softnic::current_devices();
  auto** list = new ibv_context* [devices.size() + 1] {};
  int count = 0;
  for (softnic::device* each : devices) {
    if (const ibv_pd* pd = softnic::singleton<cm::registry>().default_domain(each))
      list[count++] = pd->context;
  }
  if (num_devices != nullptr) *num_devices = count;
  return list;
}

void rdma_free_devices(ibv_context** list) { delete[] list; }
