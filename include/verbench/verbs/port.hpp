#pragma once
// This host's device ports and their attributes.

#include <infiniband/verbs.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/verbs/device_list.hpp>
#include <verbench/verbs/driver_version.hpp>
#include <verbench/verbs/efa.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/link_rate.hpp>
#include <verbench/verbs/net_interfaces.hpp>
#include <verbench/verbs/pci.hpp>
#include <verbench/verbs/queue_pair.hpp>
#include <verbench/verbs/sysfs.hpp>
#include <verbench/verbs/unusable_device.hpp>
#include <verbench/version.hpp>

namespace verbench::detail {

struct gid_entry {
  std::uint32_t index = 0;
  gid value{};
  std::uint32_t type = IBV_GID_TYPE_IB;
  std::uint32_t interface_index = 0;
};

inline std::string label(std::string_view device, std::uint32_t port) {
  return fmt::format("{} port {}", device, port);
}

struct port {
  std::shared_ptr<ibv_context> context;
  std::uint8_t number = 0;
  ibv_device_attr limits{};
  ibv_port_attr link{};

  [[nodiscard]] std::string device_name() const { return ibv_get_device_name(context->device); }
  [[nodiscard]] std::string label() const { return detail::label(device_name(), number); }
  [[nodiscard]] bool active() const { return link.state == IBV_PORT_ACTIVE; }
  [[nodiscard]] std::string_view state() const {
    constexpr std::array<std::string_view, 5> names{"UNKNOWN", "DOWN", "INIT", "ARMED", "ACTIVE"};
    return names[link.state <= IBV_PORT_ACTIVE ? link.state : 0];
  }
  [[nodiscard]] bool ethernet() const { return link.link_layer == IBV_LINK_LAYER_ETHERNET; }
  [[nodiscard]] bool iwarp() const {
    return context->device->transport_type == IBV_TRANSPORT_IWARP;
  }
  [[nodiscard]] bool is_efa() const { return efa::query(context.get()).has_value(); }
  [[nodiscard]] std::string sysfs() const { return context->device->ibdev_path; }
  [[nodiscard]] std::string port_folder() const {
    return fmt::format("{}/ports/{}", sysfs(), number);
  }
  [[nodiscard]] std::string pci_folder() const { return pci_folder_of(*context->device); }
  [[nodiscard]] std::string pci_address() const { return pci_address_of(pci_folder()); }

  /// Only a device on a bus has a uevent file. But older Soft-RoCE sits on the PCI function of the
  /// interface that it runs over, which it names in `parent`.
  [[nodiscard]] bool software() const {
    return !read_sysfs(sysfs(), "device/uevent") || read_sysfs(sysfs(), "parent");
  }

  [[nodiscard]] std::optional<std::uint32_t> numa_node() const {
    return read_sysfs_number<std::uint32_t>(sysfs(), "device/numa_node");  // -1 does not parse.
  }

  /// Empty if the index is out of range, or its entry is unused or all zeros.
  [[nodiscard]] std::optional<gid_entry> gid_at(std::uint32_t index) const {
    ibv_gid_entry found{};
    if (ibv_query_gid_ex(context.get(), number, index, &found, 0) != 0) return std::nullopt;
    gid_entry entry{index, {}, found.gid_type, found.ndev_ifindex};
    std::memcpy(entry.value.data(), found.gid.raw, entry.value.size());
    if (entry.value == gid{}) return std::nullopt;
    return entry;
  }

  [[nodiscard]] std::vector<gid_entry> gids() const {
    std::vector<gid_entry> entries;
    for (int index = 0; index < link.gid_tbl_len; ++index) {
      if (const auto entry = gid_at(static_cast<std::uint32_t>(index))) entries.push_back(*entry);
    }
    return entries;
  }

  /// The interface of the first GID that is in this network namespace. Empty if there is none.
  [[nodiscard]] std::string interface() const {
    if (!ethernet()) return {};
    const net_interfaces ours;
    for (int index = 0; index < link.gid_tbl_len; ++index) {
      const std::optional<gid_entry> entry = gid_at(static_cast<std::uint32_t>(index));
      if (!entry) continue;
      if (std::string name = ours.owner_of(entry->value, entry->interface_index); !name.empty())
        return name;
    }
    return {};
  }

  [[nodiscard]] link_rate rate() const {
    const std::string name = interface();
    const std::optional<link_rate> found = name.empty() ? std::nullopt : rate_of_interface(name);
    return found ? *found : rate_of_lanes(link, port_folder());
  }

  [[nodiscard]] host identity() const {
    utsname system{};
    ::uname(&system);
    const link_rate line = rate();
    const pcie_link pcie = slowest_pcie_link(pci_folder()).value_or(pcie_link{});
    return {.name = system.nodename,
            .kernel = system.release,
            .verbench_version = std::string(version),
            .device = device_name(),
            .firmware = limits.fw_ver,
            .vendor_id = limits.vendor_id,
            .part_id = limits.vendor_part_id,
            .device_port = number,
            .iwarp = iwarp(),
            .ethernet = ethernet(),
            .software = software(),
            .line_rate_gbps = line.data_gbps,
            .pcie_gbps = pcie.gbps(),
            .numa_node = numa_node(),
            .cpu_governor =
                read_sysfs("/sys/devices/system/cpu", "cpu0/cpufreq/scaling_governor").value_or(""),
            .driver = driver_of(sysfs()),
            .rdma_core = rdma_core_release(),
            .efa = is_efa(),
            .bond_member_gbps = line.bond_member_gbps,
            .pcie_bridge = pcie.bridge,
            .pci_address = pci_address()};
  }
};

/// Orders ports from slow to fast. Any NIC beats a software device, whatever rate that reports.
using port_speed = std::tuple<bool, double, double>;

inline port_speed speed_of(const host& end) {
  return {!end.software, end.line_rate_gbps_for(1), end.line_rate_gbps};
}

/// Such as "400 Gb/s", or "2 x 100 Gb/s" for a bond.
inline std::string describe_rate(double gbps, double bond_member_gbps) {
  if (gbps == 0) return "unknown";
  if (bond_member_gbps == 0) return fmt::format("{:.4g} Gb/s", gbps);
  return fmt::format("{:.2g} x {:.4g} Gb/s", gbps / bond_member_gbps, bond_member_gbps);
}

[[noreturn]] inline void fail_without_devices(const std::string& wanted) {
  const std::vector<std::string> known = devices_of_kernel();
  if (known.empty()) {
    throw_failure("no RDMA device: the kernel lists none in /sys/class/infiniband",
                  "load the NIC's RDMA driver and ib_uverbs, or try the embedded device with "
                  "`verbench soft`");
  }
  const error why = why_not_listed(kernel_has(wanted) ? wanted : known.front());
  throw_failure("no usable RDMA device: " + why.cause(),
                why.remedy() + ", or try the embedded device with `verbench soft`");
}

/// A container's device cgroup can deny access even if the file's permissions allow it.
[[noreturn]] inline void fail_to_open(const std::string& device, int code) {
  if (!is_shortage(code) && kernel_has(device)) {
    if (const std::optional<error> trouble = trouble_with_node(device)) throw error(*trouble);
  }
  fail_to("open " + device, code,
          code == EPERM ? "allow /dev/infiniband/uverbs* among the container's or service's devices"
                        : "");
}

inline void append_ports(ibv_device* device, std::vector<port>& ports) {
  const std::string name = ibv_get_device_name(device);
  owned<ibv_context> opened = try_create(ibv_open_device, device);
  if (!opened) fail_to_open(name, errno);
  port next{.context = std::move(opened)};
  check_code(ibv_query_device(next.context.get(), &next.limits), "query " + name);
  while (next.number < next.limits.phys_port_cnt) {
    ++next.number;
    check_code(ibv_query_port(next.context.get(), next.number, &next.link),
               "query " + next.label());
    ports.push_back(next);
  }
}

[[noreturn]] inline void fail_to_find(const std::string& device,
                                      std::span<const std::string> names) {
  if (kernel_has(device)) {
    const error why = why_not_listed(device);
    throw_failure(why.cause(), fmt::format("{}, or give `device` one of: {}", why.remedy(),
                                           fmt::join(names, ", ")));
  }
  throw_failure(fmt::format("no RDMA device is named '{}'", to_printable(device)),
                fmt::format("`device` takes one of: {}", fmt::join(names, ", ")));
}

/// Every port that a `device_list` allows. Empty text stands for all devices that can be opened.
/// Never empty.
inline std::vector<port> open_ports(const std::string& devices) {
  const device_list wanted(devices);
  int count = 0;
  const owned<ibv_device*> list(ibv_get_device_list(&count));
  if (!list) fail_if_short_to("list the RDMA devices");
  if (!list || count == 0) fail_without_devices(devices);

  std::vector<port> ports;
  std::vector<std::string> names;
  std::optional<error> trouble;
  for (ibv_device* device : std::span(list.get(), static_cast<std::size_t>(count))) {
    if (!wanted.allows_a_port_of(names.emplace_back(ibv_get_device_name(device)))) continue;
    try {
      append_ports(device, ports);
    } catch (const shortage&) {
      throw;  // Skipping this device could make the run use the wrong one.
    } catch (const error& problem) {
      if (!devices.empty()) throw;
      trouble = problem;
    }
  }
  for (const port_name& named : wanted.names) {
    if (std::ranges::find(names, named.device) == names.end()) fail_to_find(named.device, names);
    const auto is_it = [&](const port& each) {
      return named.matches(each.device_name(), each.number);
    };
    if (named.number && std::ranges::none_of(ports, is_it))
      throw_usage(fmt::format("{} has no port {}", named.device, *named.number),
                  "see verbench info");
  }
  std::erase_if(ports,
                [&](const port& each) { return !wanted.allows(each.device_name(), each.number); });
  if (!ports.empty()) return ports;
  if (trouble) throw error(*trouble);
  throw_failure(fmt::format("`device` '{}' leaves no port to use", to_printable(devices)),
                fmt::format("this host has {}", fmt::join(names, ", ")));
}

/// The port to describe before any run: the fastest active one, or else the first one.
inline port likeliest_port(const std::string& device_name, std::optional<std::uint32_t> number) {
  std::vector<port> ports = open_ports(device_name);
  std::erase_if(ports,
                [&](const port& each) { return number.value_or(each.number) != each.number; });
  if (ports.empty())
    throw_usage(fmt::format("no port matches `device_port` {}", number.value_or(0)),
                "see verbench info");
  return *std::ranges::max_element(ports, {}, [](const port& each) {
    return each.active() ? std::optional(speed_of(each.identity())) : std::nullopt;
  });
}

/// The ports that a run may use, in the system's order. Never empty.
inline std::vector<port> active_ports(const std::string& device_name,
                                      std::optional<std::uint32_t> number) {
  std::vector<port> active;
  std::vector<std::string> others;
  for (const port& candidate : open_ports(device_name)) {
    if (candidate.active() && number.value_or(candidate.number) == candidate.number) {
      active.push_back(candidate);
    } else {
      others.push_back(fmt::format("{} is {}", candidate.label(), candidate.state()));
    }
  }
  if (!active.empty()) return active;
  throw_failure(fmt::format("no active port{}: {}",
                            number ? fmt::format(" matches `device_port` {}", *number) : "",
                            fmt::join(others, ", ")),
                "choose another with `device` and `device_port`, or bring one up: DOWN points to "
                "the cable or the interface, and INIT to a missing subnet manager");
}

}  // namespace verbench::detail
