#include "softnic/verbs/port.hpp"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include <verbench/verbs/address.hpp>

#include "softnic/model/rules.hpp"
#include "softnic/verbs/device.hpp"

namespace softnic {
namespace {

using verbench::detail::is_ipv4;

const gid_slot* gid_at(ibv_context* base, std::uint32_t port, std::uint32_t index) {
  const device& model = *context::of(base).model;
  if (!model.has_port(port) || index >= model.port(port).gid_count) return nullptr;
  return &model.port(port).gids.at(index);
}

/// Each address has a RoCE v1 and a v2 entry.
void add_roce_gids(port_identity& port, std::size_t index, const gid_bytes& address) {
  port.gids.at(index) = {address, IBV_GID_TYPE_ROCE_V1};
  port.gids.at(index + 1) = {address, IBV_GID_TYPE_ROCE_V2};
}

port_identity identity_of(const adapter& hardware, std::uint16_t device_index, std::uint8_t port) {
  constexpr int lids_per_port = 16;
  const auto last = static_cast<std::uint8_t>(((port - 1) * lids_per_port) + device_index + 1);
  const gid_bytes link_local{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, last};
  const gid_bytes ipv4 = ipv4_address_of(port);
  const gid_bytes ipv6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, port};
  switch (hardware.kind) {
    case network::infiniband:
      return {hardware.kind, hardware.fabric, last, 1, {{{link_local, IBV_GID_TYPE_IB}}}};
    case network::iwarp:  // It has a MAC address for a GID, and a LID that means nothing.
      return {hardware.kind, hardware.fabric, 1, 1, {{{{2, 0, 0, 0, 0, last}, IBV_GID_TYPE_IB}}}};
    case network::roce: break;
  }
  // Entries 2 and 3 are empty, as in a container.
  port_identity roce{hardware.kind, hardware.fabric, 0, 8, {}};
  for (const auto& [index, address] : {std::pair{0U, link_local}, {4U, ipv4}, {6U, ipv6}})
    add_roce_gids(roce, index, address);
  return roce;
}

/// A port with no link shows a rate that means nothing, as mlx5's does.
void set_rate(ibv_port_attr& port, const device& model) {
  constexpr std::uint8_t two_lanes = 16;
  constexpr std::uint8_t four_lanes = 2;
  const std::uint32_t gbps = model.hardware.gbps;
  port.active_width = gbps == 50 ? two_lanes : four_lanes;
  // 32, 64 and 128 stand for lanes of 25, 50 and 100 Gb/s.
  port.active_speed = static_cast<std::uint8_t>(std::max(gbps / 100, 1U) * 32);
  if (!model.nic().has_rails || port.state == IBV_PORT_ACTIVE) return;
  port.active_width = four_lanes;
  port.active_speed = model.hardware.kind == network::roce ? 4 : 1;  // QDR, SDR
}

}  // namespace

port_identity rail_port_of(const nic_model& nic) {
  const std::array<std::uint8_t, 6> mac = nic.mac();
  const gid_bytes link_local{0xfe, 0x80, 0, 0,    0,    0,      0,      0,
                             0,    0,    0, 0xff, 0xfe, mac[3], mac[4], mac[5]};
  port_identity port{nic.hardware.kind, nic.hardware.fabric, 0, 8, {}};
  if (port.kind == network::infiniband) {
    port.lid = static_cast<std::uint16_t>((nic.link.host * 16) + nic.index + 1);
    if (nic.has_address) port.gids.at(0) = {link_local, IBV_GID_TYPE_IB};
  } else if (nic.has_address) {
    add_roce_gids(port, 0, link_local);
    add_roce_gids(port, 4, nic.ip());
  }
  return port;
}

std::vector<port_identity> ports_of(const adapter& hardware, std::uint16_t device_index) {
  std::vector<port_identity> ports;
  for (std::uint8_t number = 1; number <= hardware.ports; ++number)
    ports.push_back(identity_of(hardware, device_index, number));
  if (hardware.adds_ethernet_port)
    ports.push_back(identity_of({network::roce, hardware.fabric}, device_index,
                                static_cast<std::uint8_t>(hardware.ports + 1)));
  return ports;
}

void add_foreign_gids(port_identity& port) {
  if (port.kind == network::roce) add_roce_gids(port, 2, ipv4_address_of(99));
}

ibv_mtu active_mtu(const device& of) {
  ibv_mtu mtu = IBV_MTU_256;
  while (bytes_of(mtu) < of.mtu) mtu = static_cast<ibv_mtu>(mtu + 1);
  return mtu;
}

int query_port(ibv_context* base, std::uint8_t number, ibv_port_attr* attributes,
               std::size_t size) {
  const context& ctx = context::of(base);
  if (!ctx.model->has_port(number)) return EINVAL;
  const port_identity& identity = ctx.model->port(number);
  const bool active = ctx.self->header().port(number).is_up();
  ibv_port_attr port{};
  port.state = active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  port.phys_state = active ? 5 : 3;  // LinkUp, Disabled
  port.max_mtu = IBV_MTU_4096;
  port.active_mtu = active_mtu(*ctx.model);
  port.gid_tbl_len = static_cast<int>(identity.gid_count);
  port.max_msg_sz =
      static_cast<std::uint32_t>(ctx.model->config.max_msg_sz.value_or(max_message_bytes));
  port.pkey_tbl_len = partition_keys.size();
  port.lid = identity.lid;
  port.max_vl_num = 1;
  set_rate(port, *ctx.model);
  port.link_layer =
      identity.kind == network::infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
  std::memset(attributes, 0, size);
  std::memcpy(attributes, &port, std::min(size, sizeof port));
  return 0;
}

int check_route(const device& model, const ibv_ah_attr& route) {
  if (!model.has_port(route.port_num))
    return violation("route", "the address names a port that the device lacks");
  const port_identity& from = model.port(route.port_num);
  if (from.kind == network::infiniband && route.dlid == 0)
    return violation("route", "InfiniBand needs a destination LID");
  if (route.is_global == 0) {
    if (from.kind == network::infiniband) return 0;
    return violation("route", "Ethernet needs is_global and a GID");
  }
  const std::uint8_t index = route.grh.sgid_index;
  if (index >= from.gid_count || from.gids.at(index).address == gid_bytes{})
    return violation("route", "sgid_index " + std::to_string(index) + " is an empty GID entry");
  if (is_ipv4(from.gids.at(index).address) != is_ipv4(bytes_of(route.grh.dgid)))
    return violation("route", "the source and destination GIDs are of different address families");
  return 0;
}

bool reaches(const port_identity& from, const ibv_ah_attr& route, const port_identity& to) {
  if (!share_a_fabric(from, to)) return false;
  if (from.kind == network::iwarp) return true;
  if (from.kind == network::infiniband && route.dlid != to.lid) return false;
  if (route.is_global == 0) return true;
  const gid_slot wanted{bytes_of(route.grh.dgid), from.gids.at(route.grh.sgid_index).type};
  // No router joins the rails' subnets, so a cable in the wrong rail's switch leads nowhere.
  const gid_bytes& source = from.gids.at(route.grh.sgid_index).address;
  if (rail_of_address(source) != rail_of_address(wanted.address)) return false;
  const auto gids = std::span(to.gids).first(to.gid_count);
  return wanted.address != gid_bytes{} && std::ranges::find(gids, wanted) != gids.end();
}

}  // namespace softnic

using softnic::context;

__be64 ibv_get_device_guid(ibv_device* device) {
  const auto& model = *static_cast<softnic::device*>(device);
  return htobe64(0x0200'0000'0000'0001U + (std::uint64_t{model.link.host} << 8) + model.index);
}

int(ibv_query_port)(ibv_context* context, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return softnic::query_port(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr),
                             offsetof(ibv_port_attr, flags));
}

int ibv_query_gid(ibv_context* context, std::uint8_t port_num, int index, ibv_gid* gid) {
  const auto* slot = softnic::gid_at(context, port_num, static_cast<std::uint32_t>(index));
  if (slot == nullptr) return -1;
  std::ranges::copy(slot->address, gid->raw);
  return 0;
}

int _ibv_query_gid_ex(ibv_context* context, std::uint32_t port_num, std::uint32_t gid_index,
                      ibv_gid_entry* entry, std::uint32_t flags, std::size_t entry_size) {
  const auto* slot = softnic::gid_at(context, port_num, gid_index);
  if (slot == nullptr || flags != 0 || entry_size < sizeof *entry) return EINVAL;
  if (slot->address == softnic::gid_bytes{}) return ENODATA;
  const softnic::device& model = *context::of(context).model;
  constexpr std::uint32_t loopback = 1;
  const std::uint32_t interface = model.nic().has_rails ? model.interface_index() : loopback;
  const bool has_interface = model.port(port_num).kind != softnic::network::infiniband;
  *entry = {{}, gid_index, port_num, slot->type, has_interface ? interface : 0};
  std::ranges::copy(slot->address, entry->gid.raw);
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t max_entries,
                             std::uint32_t flags, std::size_t entry_size) {
  std::size_t count = 0;
  for (std::uint32_t port = 1; context::of(context).model->has_port(port); ++port) {
    for (std::uint32_t index = 0; softnic::gid_at(context, port, index) != nullptr; ++index) {
      ibv_gid_entry entry{};
      if (_ibv_query_gid_ex(context, port, index, &entry, flags, entry_size) != 0) continue;
      if (count == max_entries || entry_size != sizeof entry) return -EINVAL;
      entries[count++] = entry;
    }
  }
  return static_cast<ssize_t>(count);
}

/// Private to rdma-core, but ibv_devinfo calls it. The type is 1 for RoCE v2, and otherwise 0.
extern "C" int ibv_query_gid_type(ibv_context* context, std::uint8_t port_num, unsigned index,
                                  int* type) {
  const auto* slot = softnic::gid_at(context, port_num, index);
  if (slot == nullptr) return -1;
  *type = slot->type == IBV_GID_TYPE_ROCE_V2 ? 1 : 0;
  return 0;
}

int ibv_query_pkey(ibv_context* context, std::uint8_t port_num, int index, __be16* pkey) {
  const auto position = static_cast<std::size_t>(index);
  if (!context::of(context).model->has_port(port_num) || position >= softnic::partition_keys.size())
    return -1;
  *pkey = htobe16(softnic::partition_keys.at(position));
  return 0;
}

int ibv_get_pkey_index(ibv_context* context, std::uint8_t port_num, __be16 pkey) {
  __be16 entry = 0;
  for (int index = 0; ibv_query_pkey(context, port_num, index, &entry) == 0; ++index) {
    if (entry == pkey) return index;
  }
  return -1;
}
