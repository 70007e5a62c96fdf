// What a real device shows in sysfs, for programs that read it through libibverbs. The counters
// cover this process's traffic.

#include <array>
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

#include "softnic/model/gpu_pages.hpp"
#include "softnic/model/pci_tree.hpp"
#include "softnic/verbs/device.hpp"

namespace {

struct counter_file {
  std::string_view path;  ///< Within a port's folder.
  std::atomic<std::uint64_t> softnic::port_counters::* value;
  std::uint64_t unit = 1;
};

using counters = softnic::port_counters;
constexpr std::array counter_files{
    counter_file{"counters/port_xmit_data", &counters::sent_bytes, 4},
    counter_file{"counters/port_rcv_data", &counters::received_bytes, 4},
    counter_file{"counters/link_downed", &counters::link_downed},
    counter_file{"hw_counters/out_of_buffer", &counters::out_of_buffer},
    counter_file{"hw_counters/local_ack_timeout_err", &counters::ack_timeouts},
};

std::uint64_t read_counter(const softnic::device& model, std::uint32_t port,
                           const counter_file& counter) {
  std::uint64_t total = 0;
  softnic::for_each_context([&](const softnic::context& ctx) {
    if (ctx.model == &model) total += ctx.self->header().port(port).counters.*counter.value;
  });
  static std::atomic<std::uint64_t> readings = 0;
  if (counter.value == &counters::sent_bytes)
    total += ++readings * model.config.other_traffic.value_or(0);
  return total / counter.unit;
}

/// Linux caches hw_counters for the milliseconds in the file `lifespan`, if the port has that.
std::uint64_t read_through_cache(const softnic::device& model, std::uint32_t port,
                                 const counter_file& counter) {
  using clock = std::chrono::steady_clock;
  struct cache {
    std::mutex mutex;
    std::map<std::string, std::pair<clock::time_point, std::uint64_t>> expiry_and_value;
  };
  const std::string folder = "ports/" + std::to_string(port) + '/';
  const auto lifespan = model.config.sysfs.find(folder + "hw_counters/lifespan");
  if (lifespan == model.config.sysfs.end() || !counter.path.starts_with("hw_counters/"))
    return read_counter(model, port, counter);
  auto& cached = softnic::singleton<cache>();
  const std::scoped_lock lock(cached.mutex);
  auto& [expiry, value] = cached.expiry_and_value[model.name + folder + std::string(counter.path)];
  if (clock::now() > expiry) {
    value = read_counter(model, port, counter);
    expiry = clock::now() +
             std::chrono::milliseconds(std::strtol(lifespan->second.c_str(), nullptr, 10));
  }
  return value;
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

/// With GPUs, the device has a place in their PCI tree. It then shows that it is software as older
/// Soft-RoCE does, by a `parent`, unless it was given a uevent file in order to pass for a NIC.
std::optional<std::string> read_device_file(const softnic::device& model, std::string_view file) {
  constexpr std::string_view pci_folder = "device/";
  const softnic::setup& config = model.config;
  std::optional<std::string> in_tree;
  if (config.gpus != 0 && file.starts_with(pci_folder)) {
    in_tree = read_pci_file(config, softnic::pci::route_to_nic(config, model.index),
                            file.substr(pci_folder.size()));
  }
  if (const auto given = config.sysfs.find(file); given != config.sysfs.end())
    return in_tree && file.ends_with("uevent") ? given->second + '\n' + *in_tree : given->second;
  if (in_tree) return in_tree;
  if (config.gpus != 0 && file == "parent" && !config.sysfs.contains("device/uevent")) return "lo";
  for (std::uint32_t port = 1; model.has_port(port); ++port) {
    for (const counter_file& counter : counter_files) {
      if (file == "ports/" + std::to_string(port) + '/' + std::string(counter.path))
        return std::to_string(read_through_cache(model, port, counter));
    }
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
  }
  const std::vector<softnic::device*>& devices = softnic::current_devices();
  if (devices.empty() || devices.front()->config.gpus == 0) return read_real_file(path);

  // The made-up tree replaces the host's, and is on bare metal whatever the host is.
  if (path == "/sys/devices/system/cpu/modalias") return std::nullopt;
  constexpr std::string_view functions = "/sys/bus/pci/devices/";
  if (!path.starts_with(functions)) return read_real_file(path);
  const std::string_view rest = std::string_view(path).substr(functions.size());
  const std::size_t slash = rest.find('/');
  const softnic::setup& config = devices.front()->config;
  return read_pci_file(config, softnic::pci::route_to(config, rest.substr(0, slash)),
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
