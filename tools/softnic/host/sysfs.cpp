// What a real device shows in sysfs, for programs that read it through libibverbs.

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "softnic/host/counters.hpp"
#include "softnic/host/interfaces.hpp"
#include "softnic/model/gpu_pages.hpp"
#include "softnic/model/pci_tree.hpp"
#include "softnic/verbs/device.hpp"

namespace {

/// Linux caches hw_counters for the milliseconds in the file `lifespan`, if the port has that.
std::optional<std::uint64_t> read_through_cache(const softnic::device& model, std::uint32_t port,
                                                const std::string& folder, std::string_view file) {
  using clock = std::chrono::steady_clock;
  struct cache {
    std::mutex mutex;
    std::map<std::string, std::pair<clock::time_point, std::optional<std::uint64_t>>>
        expiry_and_value;
  };
  const auto lifespan = model.config.sysfs.find(folder + "hw_counters/lifespan");
  if (lifespan == model.config.sysfs.end() || !file.starts_with("hw_counters/"))
    return softnic::read_counter_file(model, port, file);
  auto& cached = softnic::singleton<cache>();
  const std::scoped_lock lock(cached.mutex);
  auto& [expiry, value] = cached.expiry_and_value[model.name + folder + std::string(file)];
  if (clock::now() > expiry) {
    value = softnic::read_counter_file(model, port, file);
    expiry = clock::now() +
             std::chrono::milliseconds(std::strtol(lifespan->second.c_str(), nullptr, 10));
  }
  return value;
}

std::optional<std::string> read_port_file(const softnic::device& model, std::uint32_t port,
                                          const std::string& folder, std::string_view file) {
  const softnic::port_identity& identity = model.port(port);
  if (model.nic().has_rails && identity.kind == softnic::network::roce) {
    for (std::uint32_t index = 0; index < identity.gid_count; ++index) {
      const bool is_used = identity.gids.at(index).address != softnic::gid_bytes{};
      if (is_used && file == "gid_attrs/ndevs/" + std::to_string(index))
        return model.interface_name();
    }
  }
  const std::optional<std::uint64_t> count = read_through_cache(model, port, folder, file);
  return count ? std::optional(std::to_string(*count)) : std::nullopt;
}

softnic::pci::route pci_route_of(const softnic::device& model) {
  return softnic::pci::route_to_nic(model.config, model.index, model.pcie_lanes);
}

/// The GPUs count as busy once this process has moved data.
std::optional<std::string> read_pci_file(const softnic::setup& config, softnic::pci::route at,
                                         std::string_view file) {
  bool busy = false;
  softnic::for_each_context([&](const softnic::context& ctx) {
    for (const softnic::shared_port& port : ctx.self->header().ports)
      busy = busy || port.counters.sent_bytes + port.counters.received_bytes != 0;
  });
  return softnic::pci::read(config, std::move(at), file, busy);
}

/// A device that has a place in the PCI tree shows that it is software as older Soft-RoCE does, by
/// a `parent`, unless it was given a uevent file in order to pass for a NIC.
std::optional<std::string> read_device_file(const softnic::device& model, std::string_view file) {
  constexpr std::string_view pci_folder = "device/";
  const softnic::setup& config = model.config;
  std::optional<std::string> in_tree;
  if (config.has_pci_tree() && file.starts_with(pci_folder))
    in_tree = read_pci_file(config, pci_route_of(model), file.substr(pci_folder.size()));
  if (const auto given = config.sysfs.find(file); given != config.sysfs.end())
    return in_tree && file.ends_with("uevent") ? given->second + '\n' + *in_tree : given->second;
  if (in_tree) return in_tree;
  if (file == "board_id" && !model.board_id.empty()) return std::string(model.board_id);
  if (config.has_pci_tree() && file == "parent" && !config.sysfs.contains("device/uevent"))
    return "lo";
  for (std::uint32_t port = 1; model.has_port(port); ++port) {
    const std::string folder = "ports/" + std::to_string(port) + '/';
    if (file.starts_with(folder))
      return read_port_file(model, port, folder, file.substr(folder.size()));
  }
  return std::nullopt;
}

std::optional<std::string> read_real_file(const std::string& path) {
  std::string text(4096, '\0');
  std::ifstream real(path);
  text.resize(static_cast<std::size_t>(real.read(text.data(), std::ssize(text)).gcount()));
  if (text.empty()) return std::nullopt;
  if (text.back() == '\n') text.pop_back();
  return text;
}

std::optional<std::string> read_file(const std::string& path) {
  for (const softnic::device* model : softnic::current_devices()) {
    if (const auto given = model->config.sysfs.find(path); given != model->config.sysfs.end())
      return given->second;
    if (model->config.gpus != 0 && softnic::is_peer_memory_file(path))
      return softnic::has_peer_memory_module(model->config) ? std::optional("1.0") : std::nullopt;
    const std::string folder = std::string(model->ibdev_path) + '/';
    if (path.starts_with(folder)) return read_device_file(*model, path.substr(folder.size()));
    const std::string interface = "/sys/class/net/" + model->interface_name() + '/';
    if (model->nic().has_rails && path.starts_with(interface))
      return softnic::read_interface_file(*model, path.substr(interface.size()));
  }
  const std::vector<softnic::device*>& devices = softnic::current_devices();
  if (devices.empty() || !devices.front()->config.has_pci_tree()) return read_real_file(path);

  // The made-up tree replaces the host's, and is on bare metal whatever the host is.
  if (path == "/sys/devices/system/cpu/modalias") return std::nullopt;
  constexpr std::string_view functions = "/sys/bus/pci/devices/";
  if (!path.starts_with(functions)) return read_real_file(path);
  const std::string_view rest = std::string_view(path).substr(functions.size());
  const std::size_t slash = rest.find('/');
  const softnic::setup& config = devices.front()->config;
  std::vector<softnic::pci::route> nics;
  nics.reserve(devices.size());
  for (const softnic::device* model : devices) nics.push_back(pci_route_of(*model));
  return read_pci_file(config, softnic::pci::route_to(config, nics, rest.substr(0, slash)),
                       rest.substr(slash + 1));
}

}  // namespace

extern "C" int ibv_read_sysfs_file(const char* dir, const char* file, char* buf, std::size_t size) {
  const std::optional<std::string> text = read_file(std::string(dir) + '/' + file);
  if (!text || text->size() >= size) {
    errno = text ? EOVERFLOW : ENOENT;
    return -1;
  }
  buf[text->copy(buf, size)] = '\0';
  return static_cast<int>(text->size());
}
