#pragma once
// The notices at the start of a run on device memory.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/options.hpp>
#include <verbench/gpu/driver.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/run/explain_gpu.hpp>

namespace verbench::detail {

/// Such as "CUDA GPU 0 (NVIDIA H100, 0000:3b:00.0), registered as dma-buf".
inline std::string describe_memory(const host& end) {
  const memory_info& memory = end.memory;
  std::string text = "device memory";
  if (memory.ordinal)
    text = fmt::format("{} GPU {}", gpu::platform_name(memory.kind), *memory.ordinal);
  std::vector<std::string> facts{memory.gpu_name, memory.pci_address};
  if (!memory.allocation.empty() && memory.allocation != "device")
    facts.push_back(memory.allocation + " memory");
  std::erase(facts, "");
  if (!facts.empty()) text += fmt::format(" ({})", fmt::join(facts, ", "));
  text += fmt::format(", registered as {}", name(memory.registration));
  if (memory.path.distance == pci_distance::unknown) return text;
  return fmt::format("{}; its distance from {} is {}", text, end.device,
                     name(memory.path.distance));
}

/// Such as "8,388,608". Some wrappers take the first line that holds the message size's digits.
inline std::string with_commas(std::uint64_t number) {
  std::string text = std::to_string(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

/// Says where each side's messages are, if either side's are on a device. Stock perftest's memory
/// is unknown. `bytes` are this side's.
inline void notify_of_memory(const result& run, const options& opts, std::size_t bytes) {
  if (run.local.memory.on_device()) {
    notify(opts, fmt::format("allocated {} bytes of GPU buffer on {}", with_commas(bytes),
                             describe_memory(run.local)));
  }
  if (run.peer.memory.on_device()) {
    notify(opts, fmt::format("the {}'s messages are on {}", name(other(run.side)),
                             describe_memory(run.peer)));
  } else if (run.local.memory.on_device() && !run.peer.device.empty()) {
    notify(opts, fmt::format("the {}'s messages are in host memory", name(other(run.side))));
  }
  for (const std::string& notice : explain_gpu_paths(run)) notify(opts, notice);
  std::vector<std::string> reads;
  for (const role side : {role::client, role::server}) {
    if (const auto us = end_of(run, side).memory.loopback_read_us)
      reads.push_back(fmt::format("{:.2f} us on the {}", *us, name(side)));
  }
  if (reads.empty()) return;
  notify(opts, fmt::format("a CPU cannot poll GPU memory, so the NIC polls for each arrival with "
                           "loopback reads ({}), which are part of the latency; `verb::write_imm` "
                           "needs none",
                           fmt::join(reads, ", ")));
}

}  // namespace verbench::detail
