#pragma once
// Asks one vendor's driver for its GPUs, and tries to register their memory.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/gpu/load_driver.hpp>
#include <verbench/gpu/nearest.hpp>
#include <verbench/memory/gpu_buffer.hpp>

#include "common/forked_call.hpp"

namespace verbench::tools {

/// A context takes up to seconds and hundreds of MiB of its GPU, so by default there is only one.
enum class probe_depth : std::uint8_t { none, list, one, all };

struct listed_gpu {
  std::uint32_t ordinal = 0;
  std::string name;
  std::string pci_address;
  static void fields(auto& m, auto visit) { visit(m.ordinal, m.name, m.pci_address); }
};

/// One way to register with a NIC the memory of its nearest GPU.
struct tried_method {
  std::string device;
  registration_method method{};
  std::string problem{};  ///< Empty if it works.
  std::string remedy{};
  static void fields(auto& m, auto visit) { visit(m.device, m.method, m.problem, m.remedy); }
};

enum class driver_trouble : std::uint8_t {
  failure,
  no_library,
  no_gpu,
  unsupported,  ///< The library is a stub, is too old, or does not load.
  shortage,
};

inline driver_trouble trouble_behind(const std::exception& thrown) {
  if (dynamic_cast<const detail::gpu::no_driver*>(&thrown) != nullptr)
    return driver_trouble::no_library;
  if (dynamic_cast<const detail::gpu::no_gpu*>(&thrown) != nullptr) return driver_trouble::no_gpu;
  if (dynamic_cast<const detail::shortage*>(&thrown) != nullptr) return driver_trouble::shortage;
  return detail::as_error(thrown).kind() == failure::unsupported ? driver_trouble::unsupported
                                                                 : driver_trouble::failure;
}

/// All that is known so far. The child sends this before each step, and once more at the end.
struct driver_report {
  static constexpr std::uint8_t kind = 1;
  std::string step;  ///< Empty at the end.
  std::string version{};
  std::vector<listed_gpu> gpus{};
  std::vector<tried_method> trials{};
  std::string problem{};
  std::string remedy{};
  driver_trouble trouble = driver_trouble::failure;  ///< The kind of `problem`.
  static void fields(auto& m, auto visit) {
    visit(m.step, m.version, m.gpus, m.trials, m.problem, m.remedy, m.trouble);
  }
};

/// One port of each device, an active one if it has any.
inline std::vector<detail::port> one_port_each(std::span<const detail::port> ports) {
  std::vector<detail::port> chosen;
  for (const detail::port& each : ports) {
    if (chosen.empty() || chosen.back().context != each.context) chosen.push_back(each);
    if (!chosen.back().active()) chosen.back() = each;
  }
  return chosen;
}

inline std::vector<detail::port> nics_to_try(const detail::gpu::driver& driver, probe_depth depth,
                                             const std::string& device) try {
  if (depth == probe_depth::list) return {};
  std::vector<detail::port> nics = one_port_each(detail::open_ports(device));
  if (depth == probe_depth::all) return nics;
  if (std::ranges::any_of(nics, &detail::port::active))
    std::erase_if(nics, [](const detail::port& each) { return !each.active(); });
  return {detail::nearest_ports(nics, driver.devices, driver.devices, false).front()};
} catch (const error&) {
  return {};  // The parent meets the same problem, and reports it.
}

/// One busy GPU does not keep the others from being tried.
inline void try_methods(const detail::gpu::driver& driver, const detail::port& nic,
                        driver_report& report, const announcer& start) try {
  const detail::gpu::device& gpu = detail::nearest_gpu(nic, driver.devices, false);
  start(fmt::format("registering the memory of GPU {} with {}", gpu.ordinal, nic.device_name()));
  const auto context = driver.open(gpu);
  const auto pd =
      detail::must_create("allocate a protection domain", ibv_alloc_pd, nic.context.get());
  for (const auto& [method, refusal] : detail::try_registration_methods(context, pd.get())) {
    report.trials.push_back({nic.device_name(), method, refusal ? refusal->cause() : "",
                             refusal ? refusal->remedy() : ""});
  }
} catch (const error& problem) {
  report.problem = problem.cause();
  report.remedy = problem.remedy();
}

/// Run this in a `forked_call`. `device` may be empty, for any NIC.
inline void ask_gpu_driver(memory_kind kind, probe_depth depth, const std::string& device,
                           driver_report& report, const announcer& start) try {
  const auto driver = detail::gpu::load_driver(kind);
  report.version = driver->version;
  for (const detail::gpu::device& each : driver->devices)
    report.gpus.push_back({each.ordinal, each.name, each.pci_address});
  start("opening the NICs");
  for (const detail::port& nic : nics_to_try(*driver, depth, device))
    try_methods(*driver, nic, report, start);
} catch (const std::exception& thrown) {
  const error problem = detail::as_error(thrown);
  report.problem = problem.cause();
  report.remedy = problem.remedy();
  report.trouble = trouble_behind(thrown);
}

/// Runs `ask_gpu_driver` in the background, with a time limit for each step.
class gpu_probe {
 public:
  /// Call this before any device is opened, or any thread started.
  gpu_probe(memory_kind platform, probe_depth depth, const std::string& device) : kind(platform) {
    try {
      call_.emplace([&](driver_report& report, const announcer& start) {
        ask_gpu_driver(platform, depth, device, report, start);
      });
    } catch (const error& problem) {
      not_started_.problem = fmt::format("cannot look for {} GPUs: {}",
                                         detail::gpu::platform_name(kind), problem.cause());
      not_started_.remedy = problem.remedy();
    }
  }

  /// Returns what the child found, until it ended or one step took longer than `limit`.
  driver_report finish(std::chrono::seconds limit) {
    if (!call_) return not_started_;
    const auto give_up = [&](const std::string& what, const std::string& remedy) {
      driver_report report = call_->report();
      report.problem = fmt::format("{}'s driver {} while {}", detail::gpu::platform_name(kind),
                                   what, report.step);
      report.remedy = remedy;
      return report;
    };
    while (call_->running()) {
      if (!call_->read_more(detail::after(limit))) {
        return give_up(fmt::format("gave no answer for {} s", limit.count()),
                       "see dmesg, or raise --gpu-timeout");
      }
    }
    if (call_->crashed()) return give_up("crashed", "see dmesg, or give --gpu-probe none");
    return call_->report();
  }

  memory_kind kind;

 private:
  std::optional<forked_call<driver_report>> call_;
  driver_report not_started_;
};

}  // namespace verbench::tools
