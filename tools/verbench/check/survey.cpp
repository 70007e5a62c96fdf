#include "check/survey.hpp"

#include <algorithm>
#include <ctime>
#include <set>

#include <fmt/format.h>

#include <verbench/gpu/nearest.hpp>
#include <verbench/run/explain_gpu.hpp>
#include <verbench/verbs/counters.hpp>
#include <verbench/verbs/pci_path.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::tools::check {
namespace {

listed_device device_at(const std::string& name, const std::string& pci_folder,
                        const std::optional<setback>& unusable) {
  return {name, detail::pci_address_of(pci_folder),
          detail::read_sysfs(pci_folder, "physfn/uevent").has_value(),
          detail::read_sysfs_number<unsigned>(pci_folder, "sriov_numvfs").value_or(0) != 0,
          unusable};
}

/// A NIC whose firmware did not start stays on the bus, with no driver. A virtual function may have
/// none on purpose.
void add_driverless_nics(const std::set<std::string>& models, device_listing& found) {
  for (const std::string& folder : detail::pci_folders()) {
    if (!models.contains(detail::uevent_value(folder, "PCI_ID=")) ||
        !detail::uevent_value(folder, "DRIVER=").empty())
      continue;
    const listed_device nic =
        device_at(detail::pci_address_of(folder), folder,
                  setback{true, "this NIC is on the bus, but no driver runs it",
                          "see dmesg, or list it in --unused"});
    if (!nic.is_virtual_function) found.devices.push_back(nic);
  }
}

/// A container may be given only some of its host's devices.
void add_unlisted_devices(device_listing& found) {
  if (std::ranges::none_of(found.devices, detail::kernel_has, &listed_device::name)) return;
  for (const std::string& name : detail::devices_of_kernel()) {
    if (std::ranges::count(found.devices, name, &listed_device::name) != 0) continue;
    const error why = detail::why_not_listed(name);
    found.devices.push_back(
        device_at(name, fmt::format("/sys/class/infiniband/{}/device", name),
                  setback{false, why.cause(), why.remedy() + ", or use -d or --unused"}));
  }
}

gid_scope widest_gid(const detail::port& port) {
  gid_scope widest = gid_scope::none;
  for (const detail::gid_entry& entry : port.gids()) {
    const bool is_roce = port.ethernet() && !port.iwarp();
    const bool has_ip = entry.type == IBV_GID_TYPE_ROCE_V2 && !detail::is_link_local(entry.value);
    widest = std::max(widest, has_ip || !is_roce ? gid_scope::routable : gid_scope::link_local);
  }
  return widest;
}

std::optional<pcie_facts> facts_of(const std::optional<detail::pcie_link>& link) {
  if (!link) return std::nullopt;
  return pcie_facts{link->gbps(), fmt::format("{:g} GT/s x{}", link->transfers_g, link->lanes),
                    !link->bridge.empty()};
}

counter_reading read_counters(const detail::port& port) {
  const detail::counter_snapshot snapshot(port);
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  counter_reading reading{static_cast<double>(now.tv_sec) +
                          (static_cast<double>(now.tv_nsec) / 1e9)};
  for (const auto& [name, value] : snapshot.values()) {
    if (detail::severity_of(name) >= detail::counter_severity::fault)
      reading.counters.push_back({name, value});
  }
  return reading;
}

/// Looks among all GPUs on the bus, because a job's cgroup may hide some from their driver.
nearest_gpu_facts nearest_of(const detail::port& port, std::span<const std::string> listed) {
  std::vector<detail::pci_function> functions;
  for (const std::string& address : listed) functions.push_back(detail::pci_function::at(address));
  std::vector<detail::gpu::device> gpus;
  for (const detail::pci_function& each : detail::with_hidden(functions))
    gpus.push_back({0, "", each.address()});
  const std::string& address = detail::nearest_gpu(port, gpus, false).pci_address;
  const gpu_path path = detail::path_between(port, address, false);
  nearest_gpu_facts found{address, path.distance};
  if (path.narrowest_link) found.pcie_gbps = path.narrowest_link->gbps;
  for (const detail::path_finding& each : detail::findings_of(path, port.rate().data_gbps))
    if (each.certain) found.warnings.push_back({each.problem, each.remedy});
  return found;
}

port_facts facts_of(const detail::port& port) {
  const host self = port.identity();
  const auto function = detail::pci_function::in_folder(port.pci_folder());
  return {.device = self.device,
          .number = port.number,
          .only_port = port.limits.phys_port_cnt == 1,
          .state = std::string(port.state()),
          .network = std::string(self.network()),
          .part = fmt::format("{:#x}:{}", self.vendor_id, self.part_id),
          .board = detail::read_sysfs(port.sysfs(), "board_id").value_or(""),
          .software = self.software,
          .firmware = self.firmware,
          .rate_gbps = port.rate().nominal_gbps,
          .line_rate_gbps = self.line_rate_gbps,
          .mtu = detail::bytes_of(port.link.active_mtu),
          .gid = widest_gid(port),
          .pci_address = self.pci_address,
          .root_port = function.known() ? function.route.front() : "",
          .in_virtual_machine = function.known() && detail::in_virtual_machine(function, "/sys"),
          .pcie = facts_of(detail::slowest_pcie_link(port.pci_folder())),
          .card_pcie = facts_of(detail::read_pcie_link(port.pci_folder(), "max"))};
}

}  // namespace

void list_devices(device_listing& found, const announcer& start) try {
  start("listing the RDMA devices");
  int count = 0;
  const detail::owned<ibv_device*> list(ibv_get_device_list(&count));
  if (!list) detail::fail_if_short_to("list the RDMA devices");
  if ((!list || count == 0) && detail::devices_of_kernel().empty()) {
    found.problem = {true, "this host has no RDMA device",
                     "load the NIC's RDMA driver and ib_uverbs, and see dmesg"};
    return;
  }
  if (!list || count == 0) throw detail::why_not_listed(detail::devices_of_kernel().front());
  std::set<std::string> models;
  for (ibv_device* device : std::span(list.get(), static_cast<std::size_t>(count))) {
    const std::string folder = detail::pci_folder_of(*device);
    found.devices.push_back(device_at(ibv_get_device_name(device), folder, std::nullopt));
    models.insert(detail::uevent_value(folder, "PCI_ID="));
  }
  models.erase("");
  add_driverless_nics(models, found);
  add_unlisted_devices(found);
} catch (const std::exception& thrown) {
  const error problem = detail::as_error(thrown);
  found.problem = {false, problem.cause(), problem.remedy()};
}

void survey_device(const std::string& device, std::span<const std::string> gpus,
                   device_survey& found, const announcer& start) try {
  start("opening the device");
  for (const detail::port& port : detail::open_ports(device)) {
    start("querying the port");
    port_facts facts = facts_of(port);
    if (!gpus.empty()) facts.gpu = nearest_of(port, gpus);
    start("reading the counters");
    facts.reading = read_counters(port);
    found.ports.push_back(facts);
  }
  start("closing the device");
} catch (const std::exception& thrown) {
  const error problem = detail::as_error(thrown);
  // The device is not to blame for what this process may not do.
  const bool is_denied = problem.remedy().find("/dev/infiniband") != std::string::npos ||
                         (detail::kernel_has(device) && detail::trouble_with_node(device));
  found.problem = {!is_denied && !is_shortage(thrown), problem.cause(), problem.remedy()};
}

}  // namespace verbench::tools::check
