#include "softnic/host/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <netpacket/packet.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <mutex>

#include "softnic/host/counters.hpp"
#include "softnic/host/libc.hpp"

namespace softnic {
namespace {

/// The entries of getifaddrs for one interface, and what they point to.
struct listed_interface {
  std::string name;
  sockaddr_ll link{};
  sockaddr_in address{};
  sockaddr_in netmask{};
  ifaddrs link_entry{};
  ifaddrs address_entry{};
};

/// What this library has appended to one of the C library's lists.
struct appendix {
  ifaddrs** joint = nullptr;
  std::list<listed_interface> interfaces;
};

struct appendices {
  std::mutex mutex;
  std::map<const ifaddrs*, appendix> by_list;
};

bool is_ethernet(const device& model) { return model.hardware.kind == network::roce; }

/// Fills `listed`, and links it in at `end`. Returns the list's new end.
ifaddrs** append_interface(ifaddrs** end, listed_interface& listed, const device& model) {
  listed.name = model.interface_name();
  listed.link.sll_family = AF_PACKET;
  listed.link.sll_ifindex = static_cast<int>(model.interface_index());
  listed.link.sll_hatype = is_ethernet(model) ? ARPHRD_ETHER : ARPHRD_INFINIBAND;
  listed.link.sll_halen = static_cast<unsigned char>(model.mac().size());
  std::ranges::copy(model.mac(), listed.link.sll_addr);
  listed.address.sin_family = listed.netmask.sin_family = AF_INET;
  const gid_bytes ip = model.ip();
  std::memcpy(&listed.address.sin_addr, &ip.at(12), sizeof(in_addr));
  listed.netmask.sin_addr.s_addr = htonl(0xffff0000);

  const auto append = [&](ifaddrs& entry, void* address, void* netmask) {
    entry.ifa_name = listed.name.data();
    entry.ifa_flags = model.has_link() ? IFF_UP | IFF_RUNNING : IFF_UP;
    entry.ifa_addr = static_cast<sockaddr*>(address);
    entry.ifa_netmask = static_cast<sockaddr*>(netmask);
    *std::exchange(end, &entry.ifa_next) = &entry;
  };
  append(listed.link_entry, &listed.link, nullptr);
  if (model.has_address) append(listed.address_entry, &listed.address, &listed.netmask);
  return end;
}

std::vector<device*> devices_with_interfaces() {
  std::vector<device*> found = current_devices();
  std::erase_if(found, [](const device* each) { return !each->nic().has_rails; });
  return found;
}

}  // namespace

const device* device_with_interface(std::string_view name) {
  for (const device* model : devices_with_interfaces()) {
    if (model->interface_name() == name) return model;
  }
  return nullptr;
}

std::optional<std::string> read_interface_file(const device& model, std::string_view file) {
  const bool up = model.has_link();
  if (file == "ifindex") return std::to_string(model.interface_index());
  if (file == "type") return std::to_string(is_ethernet(model) ? ARPHRD_ETHER : ARPHRD_INFINIBAND);
  if (file == "operstate") return up ? "up" : "down";
  if (file == "carrier") return up ? "1" : "0";
  if (file == "carrier_down_count") return std::to_string(link_downs(model));
  if (file == "speed") return up ? std::to_string(model.hardware.gbps * 1000) : "-1";
  if (file != "mtu") return std::nullopt;
  if (!is_ethernet(model)) return std::to_string(model.mtu - 4);  // IPoIB's header
  return model.mtu == 4096 ? "9000" : "1500";
}

}  // namespace softnic

int getifaddrs(ifaddrs** ifap) noexcept {
  static const auto real = softnic::libc_function<int(ifaddrs**)>("getifaddrs");
  const std::vector<softnic::device*> ours = softnic::devices_with_interfaces();
  const int code = real(ifap);
  if (code != 0 || *ifap == nullptr || ours.empty()) return code;
  auto& added = softnic::singleton<softnic::appendices>();
  const std::scoped_lock lock(added.mutex);
  softnic::appendix& own = added.by_list[*ifap];
  ifaddrs** end = ifap;
  while (*end != nullptr) end = &(*end)->ifa_next;
  own.joint = end;
  for (const softnic::device* model : ours)
    end = softnic::append_interface(end, own.interfaces.emplace_back(), *model);
  return 0;
}

void freeifaddrs(ifaddrs* ifa) noexcept {
  static const auto real = softnic::libc_function<void(ifaddrs*)>("freeifaddrs");
  auto& added = softnic::singleton<softnic::appendices>();
  const std::scoped_lock lock(added.mutex);
  if (const auto own = added.by_list.extract(ifa)) *own.mapped().joint = nullptr;
  real(ifa);
}

unsigned if_nametoindex(const char* ifname) noexcept {
  static const auto real = softnic::libc_function<unsigned(const char*)>("if_nametoindex");
  const softnic::device* const model = softnic::device_with_interface(ifname);
  return model != nullptr ? model->interface_index() : real(ifname);
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the C library declares it so.
char* if_indextoname(unsigned ifindex, char ifname[IF_NAMESIZE]) noexcept {
  static const auto real = softnic::libc_function<char*(unsigned, char*)>("if_indextoname");
  for (const softnic::device* model : softnic::devices_with_interfaces()) {
    if (model->interface_index() != ifindex) continue;
    ifname[model->interface_name().copy(ifname, IF_NAMESIZE - 1)] = '\0';
    return ifname;
  }
  return real(ifindex, ifname);
}
