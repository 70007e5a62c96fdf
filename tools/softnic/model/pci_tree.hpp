#pragma once
// The PCI tree that holds the stand-in GPUs and the embedded NICs, as sysfs shows it.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "softnic/model/gpus.hpp"
#include "softnic/model/setup.hpp"

namespace softnic::pci {

enum class part : std::uint8_t { root_port, upstream_port, downstream_port, nic, gpu };

struct function {
  part kind{};
  std::uint32_t bus = 0;
  std::uint32_t slot = 0;
  std::uint32_t lanes = 16;

  [[nodiscard]] std::string address() const {
    std::array<char, 32> text{};
    static_cast<void>(std::snprintf(text.data(), text.size(), "0000:%02x:%02x.0", bus, slot));
    return text.data();
  }
};

/// From a root port down to a function.
using route = std::vector<function>;

/// Each GPU has a switch of its own, with room for a NIC. From GPU 0's switch, GPU 1 is PXB, under
/// a further switch. GPU 2 is PHB, GPU 3 NODE, and the rest SYS.
inline route route_to(part end, std::uint32_t gpu) {
  const std::uint32_t bus = gpu_bus(gpu);
  const std::uint32_t root_bus = gpu < 3 ? 0x10 : gpu_bus(std::min(gpu, 4U)) - 4;
  route found{{part::root_port, root_bus, std::max(gpu, 1U)}};
  if (gpu < 2)
    found.insert(found.end(), {{part::upstream_port, 0x11}, {part::downstream_port, 0x12, gpu}});
  found.insert(found.end(), {{part::upstream_port, bus - 3},
                             {part::downstream_port, bus - 2, end == part::gpu ? 1U : 0U},
                             {end, end == part::gpu ? bus : bus - 1}});
  return found;
}

/// On rails, a NIC is beside the GPU of its rail, and a storage NIC has a root port to itself.
/// Otherwise NIC k is beside GPU k + 1 and the last NIC beside GPU 0, so that the numbers do not
/// give the pairs away.
inline route route_to_nic(const setup& config, std::size_t nic, std::uint32_t lanes) {
  const std::span<const adapter> all = config.nic->adapters;
  const std::uint32_t place =
      config.nic->has_rails ? all[nic].rail : static_cast<std::uint32_t>((nic + 1) % all.size());
  route found = place < gpu_rails ? route_to(part::nic, place)
                                  : route{{part::root_port, gpu_bus(3) - 4, place},
                                          {part::nic, gpu_bus(3) + 1 + place - gpu_rails}};
  for (function& end_of_link : std::span(found).last(2)) end_of_link.lanes = lanes;
  return found;
}

/// Empty if no GPU and none of `routes` has a function with this address.
inline route route_to(const setup& config, std::vector<route> routes, std::string_view address) {
  for (std::uint32_t gpu = 0; gpu < config.gpus; ++gpu) routes.push_back(route_to(part::gpu, gpu));
  for (route& each : routes) {
    while (!each.empty() && each.back().address() != address) each.pop_back();
    if (!each.empty()) return each;
  }
  return {};
}

/// The extended capabilities are AER, and then ACS on a downstream port or ATS on a NIC.
inline std::string config_space(const setup& config, part kind) {
  std::string space(4096, '\0');
  const bool has_acs = kind == part::root_port || kind == part::downstream_port;
  space.replace(0x100, 4, {0x01, 0x00, 0x01, 0x14});
  if (has_acs || kind == part::nic) space[0x140] = has_acs ? 0x0d : 0x0f;
  if (has_acs && config.acs == 1U) space[0x146] = 0x1d;  // What Linux sets with an IOMMU on.
  return config.no_config_privilege == 1U ? space.substr(0, 64) : space;
}

inline std::string resources_of_gpu(const setup& config) {
  const auto line = [](unsigned long long first, unsigned long long bytes) {
    std::array<char, 64> text{};
    static_cast<void>(std::snprintf(text.data(), text.size(), "0x%016llx 0x%016llx 0x%016x", first,
                                    first + bytes - 1, 0x14220cU));
    return std::string(text.data());
  };
  return line(0x9000'0000, 4096) + '\n' +
         line(1ULL << 44, config.bar1_bytes.value_or(std::uint64_t{8} << 30));
}

/// The lower half of this machine's CPUs for node 0, and the upper half for node 1.
inline std::string cpus_of_node(int node) {
  const long count = ::sysconf(_SC_NPROCESSORS_ONLN);
  const long first = node == 0 ? 0 : count / 2;
  const long end = node == 0 ? std::max(count / 2, 1L) : count;
  return std::to_string(first) + '-' + std::to_string(end - 1);
}

/// `file` is relative to the folder of `at.back()`, and may start with "../". A GPU's link is at
/// its lowest speed unless it is `busy`.
inline std::optional<std::string> read(const setup& config, route at, std::string_view file,
                                       bool busy) {
  for (; file.starts_with("../") && !at.empty(); file.remove_prefix(3)) at.pop_back();
  if (at.empty()) return std::nullopt;
  const function& self = at.back();
  const bool is_gpu = self.kind == part::gpu;
  if (file == "uevent") {
    return "PCI_ID=0000:000" + std::to_string(static_cast<int>(self.kind)) +
           "\nPCI_SLOT_NAME=" + self.address();
  }
  const int node = at.front().bus < gpu_bus(3) ? 0 : 1;
  if (file == "numa_node") return std::to_string(node);
  if (file == "local_cpulist" && config.nic->has_rails) return cpus_of_node(node);
  const char* const full_speed = config.nic->has_rails ? "32.0 GT/s PCIe" : "16.0 GT/s PCIe";
  if (file == "max_link_speed") return full_speed;
  if (file == "max_link_width") return "16";
  if (file == "current_link_speed") return is_gpu && !busy ? "2.5 GT/s PCIe" : full_speed;
  if (file == "current_link_width")
    return std::to_string(is_gpu ? config.gpu_lanes.value_or(16) : self.lanes);
  if (file == "iommu_group/type") return config.iommu == 1U ? "DMA-FQ" : "identity";
  if (file == "config") return config_space(config, self.kind);
  if (file == "resource" && is_gpu) return resources_of_gpu(config);
  return std::nullopt;
}

}  // namespace softnic::pci
