#pragma once
// The GPU nearest a NIC, the NICs nearest a GPU, and the path between a pair. With `data_direct`,
// a NIC counts as being where its second PCIe function is.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/gpu/driver.hpp>
#include <verbench/measure/memory_info.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/mlx5.hpp>
#include <verbench/verbs/pci_function.hpp>
#include <verbench/verbs/pci_pairing.hpp>
#include <verbench/verbs/pci_path.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// An InfiniBand NIC and an Ethernet NIC of one part serve different networks, so their models
/// differ here.
inline pci_function function_of(const ibv_device& nic, const std::string& folder) {
  pci_function found = pci_function::in_folder(folder);
  found.model += read_sysfs(nic.ibdev_path, "ports/1/link_layer").value_or("");
  return found;
}

inline pci_function function_of(const port& nic, bool data_direct) {
  return function_of(*nic.context->device,
                     data_direct ? mlx5::data_direct_folder(nic.context.get()) : nic.pci_folder());
}

/// Every NIC of the host, whatever the state of its ports.
inline std::vector<pci_function> host_nics(bool data_direct) {
  int count = 0;
  const owned<ibv_device*> list(ibv_get_device_list(&count));
  std::vector<pci_function> nics;
  if (!list) return nics;
  for (ibv_device* device : std::span(list.get(), static_cast<std::size_t>(count))) {
    if (!data_direct) {
      nics.push_back(function_of(*device, pci_folder_of(*device)));
    } else if (const owned<ibv_context> opened = try_create(ibv_open_device, device)) {
      nics.push_back(function_of(*device, mlx5::data_direct_folder(opened.get())));
    }
  }
  return nics;
}

inline std::vector<pci_function> functions_of(std::span<const gpu::device> gpus) {
  std::vector<pci_function> functions;
  for (const gpu::device& each : gpus) functions.push_back(pci_function::at(each.pci_address));
  return functions;
}

/// `gpus` and the others of their models, which CUDA_VISIBLE_DEVICES and the like may hide.
inline std::vector<pci_function> with_hidden(std::vector<pci_function> gpus,
                                             std::string_view sys = "/sys") {
  for (const std::string& folder : pci_folders(sys)) {
    const std::string model = uevent_value(folder, "PCI_ID=");
    if (!model.empty() && std::ranges::count(gpus, model, &pci_function::model) != 0 &&
        std::ranges::count(gpus, pci_address_of(folder), &pci_function::address) == 0)
      gpus.push_back(pci_function::in_folder(folder));
  }
  return gpus;
}

inline pci_distance distance_between(const port& nic, std::string_view gpu_pci_address,
                                     bool data_direct) {
  return distance_between(function_of(nic, data_direct), pci_function::at(gpu_pci_address));
}

inline gpu_path path_between(const port& nic, std::string_view gpu_pci_address, bool data_direct) {
  return path_between(function_of(nic, data_direct), pci_function::at(gpu_pci_address));
}

/// For `gpu_path::loaded_link`. Call it just after the traffic, before the GPU goes idle.
inline std::optional<gpu_link> slowest_link_now(const port& nic, std::string_view gpu_pci_address,
                                                bool data_direct) {
  return slowest_link_between(function_of(nic, data_direct), pci_function::at(gpu_pci_address),
                              link_speed::present);
}

/// `gpus` must not be empty. Returns the first if no distance is known.
inline const gpu::device& nearest_gpu(const port& nic, std::span<const gpu::device> gpus,
                                      bool data_direct) {
  const std::vector<pci_function> usable = functions_of(gpus);
  const std::vector<std::string> partners = partners_of(
      function_of(nic, data_direct), host_nics(data_direct), usable, with_hidden(usable));
  for (std::size_t i = 0; i < gpus.size() && !partners.empty(); ++i) {
    if (usable[i].address() == partners.front()) return gpus[i];
  }
  return gpus.front();
}

/// The ports of the NICs that are nearest to any of `candidates`, which are among `all_gpus`.
/// Returns all of `ports` if no distance is known.
inline std::vector<port> nearest_ports(std::span<const port> ports,
                                       std::span<const gpu::device> candidates,
                                       std::span<const gpu::device> all_gpus, bool data_direct) {
  std::vector<pci_function> usable;
  for (const port& each : ports) usable.push_back(function_of(each, data_direct));
  const std::vector<pci_function> nics = host_nics(data_direct);
  const std::vector<pci_function> siblings = with_hidden(functions_of(all_gpus));

  pci_distance least = pci_distance::unknown;
  std::vector<std::string> chosen;
  for (const pci_function& candidate : functions_of(candidates)) {
    const pci_distance distance = least_nearness(candidate, usable).first;
    if (distance > least) continue;
    if (distance < least) chosen.clear();
    least = distance;
    const std::vector<std::string> partners = partners_of(candidate, siblings, usable, nics);
    chosen.insert(chosen.end(), partners.begin(), partners.end());
  }
  std::vector<port> nearest;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (chosen.empty() || std::ranges::count(chosen, usable[i].address()) != 0)
      nearest.push_back(ports[i]);
  }
  return nearest;
}

}  // namespace verbench::detail
