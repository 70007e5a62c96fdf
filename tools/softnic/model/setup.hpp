#pragma once
// The configuration that `verbench soft` passes to the device. Both use this parser.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "softnic/model/gpus.hpp"
#include "softnic/model/profile.hpp"

namespace softnic {

/// Words of the form `name=value`, with spaces between: `profile=bnxt seed=7 loss=2`.
inline constexpr const char* setup_variable = "VERBENCH_SOFTNIC";
/// A path may hold spaces, so each has a variable of its own.
inline constexpr const char* trace_variable = "VERBENCH_SOFTNIC_TRACE";
inline constexpr const char* capture_variable = "VERBENCH_SOFTNIC_CAPTURE";

/// The counts refer to the WRs that one open device has executed.
struct setup {
  using number = std::optional<std::uint64_t>;

  const profile* nic = profiles.data();
  std::uint32_t gpus = 0;
  number seed;
  number error_after;
  number loss_percent;
  number corrupt_request;
  number drop_writes_after;
  number port_down_after;
  number max_registration;
  number max_packet;
  number no_raw_privilege;
  number max_flow_rules;
  number flow_delay_us;
  number delay_us;
  number delay_from;
  number delay_to;
  number delay_at;
  number other_traffic;
  number max_queue_bytes;
  number max_thread_domains;
  number address_changes;
  number unordered_cpu;
  number flap;
  number foreign_gids;
  number max_msg_sz;
  number dmabuf_errno;
  number no_peer_memory;
  number peer_memory_errno;
  number no_gpu_dmabuf;
  number no_gpudirect;
  number bar1_bytes;
  number acs;
  number iommu;
  number gpu_lanes;
  number no_config_privilege;
  number drop_gpu_writes_after;
  number fail_gpu_reads;
  number gpu_delay_us;
  number gpu_delay_at;
  number gpu_memory_bytes;
  number integrated_gpu;
  number cuda_version;
  number hip_version;
  number gpu_init_error;
  number gpu_context_error;
  number gpu_export_error;
  number gpu_copy_error;
  number gpu_init_ms;
  number gpu_context_ms;
  /// Files by their absolute path, or by their path under each device's folder.
  std::map<std::string, std::string, std::less<>> sysfs;
};

struct fault_kind {
  std::string_view name;
  std::string_view argument;
  std::string_view effect;
  setup::number setup::* field;
  std::uint64_t max = std::numeric_limits<std::uint64_t>::max();
};

inline constexpr std::array fault_kinds{
    fault_kind{"error-after", "N", "fail the first work request after N successful ones",
               &setup::error_after},
    fault_kind{"loss", "PERCENT", "drop this percentage of messages", &setup::loss_percent, 100},
    fault_kind{"corrupt", "N", "flip the middle byte of work request N", &setup::corrupt_request},
    fault_kind{"drop-writes-after", "N",
               "after N work requests, complete RDMA writes without writing",
               &setup::drop_writes_after},
    fault_kind{"port-down-after", "N", "take the port down after N work requests",
               &setup::port_down_after},
    fault_kind{"max-registration", "BYTES", "fail memory registrations larger than BYTES",
               &setup::max_registration},
    fault_kind{"max-packet", "BYTES",
               "drop packets larger than BYTES, like a switch with a small MTU",
               &setup::max_packet},
    fault_kind{"no-raw-privilege", "1", "refuse raw Ethernet QPs, as without CAP_NET_RAW",
               &setup::no_raw_privilege, 1},
    fault_kind{"max-flow-rules", "N", "refuse a QP's flow steering rules beyond the first N",
               &setup::max_flow_rules},
    fault_kind{"flow-delay", "MICROSECONDS", "take this long to create each flow steering rule",
               &setup::flow_delay_us, 1'000'000},
    fault_kind{"delay", "MICROSECONDS", "delay each work request by this long", &setup::delay_us,
               1'000'000},
    fault_kind{"delay-from", "RANK", "apply delay only to requests from this MPI rank",
               &setup::delay_from},
    fault_kind{"delay-to", "RANK", "apply delay only to requests to this MPI rank",
               &setup::delay_to},
    fault_kind{"delay-at", "RANK", "apply delay only to requests from or to this MPI rank",
               &setup::delay_at},
    fault_kind{"other-traffic", "BYTES", "add BYTES to the transmit counter each time it is read",
               &setup::other_traffic, std::uint64_t{1} << 40},
    fault_kind{"max-queue-bytes", "BYTES",
               "refuse a QP whose send or receive WQEs take more than BYTES",
               &setup::max_queue_bytes},
    fault_kind{"max-thread-domains", "N",
               "let each open device have only N thread domains at a time",
               &setup::max_thread_domains},
    fault_kind{"address-changes", "1",
               "report ADDR_CHANGE before other rdma_cm events, like a bond that fails over",
               &setup::address_changes, 1},
    fault_kind{"unordered-cpu", "1",
               "promise data in order only if asked about the device alone, as off x86",
               &setup::unordered_cpu, 1},
    fault_kind{"flap", "1", "take port 1 down and up again just after the first device is opened",
               &setup::flap, 1},
    fault_kind{"foreign-gids", "1",
               "fill RoCE GID entries 2 and 3 with an address of another network namespace",
               &setup::foreign_gids, 1},
    fault_kind{"max-msg-sz", "BYTES", "report BYTES as the largest message; MANA reports 0",
               &setup::max_msg_sz, 1U << 30},
    fault_kind{"dmabuf-errno", "ERRNO",
               "fail dma-buf registration: 95 if the provider lacks it, 93 if the kernel does",
               &setup::dmabuf_errno, 4095},
    fault_kind{"no-peer-memory", "1",
               "have no peer-memory module, so that ibv_reg_mr fails on GPU memory",
               &setup::no_peer_memory, 1},
    fault_kind{"peer-memory-errno", "ERRNO",
               "have a peer-memory module, but fail ibv_reg_mr on GPU memory",
               &setup::peer_memory_errno, 4095},
    fault_kind{"no-gpu-dmabuf", "1", "have a GPU driver that cannot export a dma-buf",
               &setup::no_gpu_dmabuf, 1},
    fault_kind{"no-gpudirect", "1",
               "have GPUs with neither dma-buf nor peer memory, like a GeForce",
               &setup::no_gpudirect, 1},
    fault_kind{"bar1", "BYTES", "let a process register only BYTES of each GPU at a time",
               &setup::bar1_bytes},
    fault_kind{"acs", "1", "show ACS redirection on every PCIe switch port", &setup::acs, 1},
    fault_kind{"iommu", "1", "show an IOMMU that translates addresses", &setup::iommu, 1},
    fault_kind{"gpu-lanes", "N", "show only N of 16 lanes on each GPU's PCIe link",
               &setup::gpu_lanes, 16},
    fault_kind{"no-config-privilege", "1",
               "show only the header of PCI configuration space, as without root",
               &setup::no_config_privilege, 1},
    fault_kind{"drop-gpu-writes-after", "N",
               "after N writes by the NIC to GPU memory, lose the rest with no error",
               &setup::drop_gpu_writes_after, std::numeric_limits<std::int64_t>::max()},
    fault_kind{"fail-gpu-reads", "1", "fail each work request that makes the NIC read GPU memory",
               &setup::fail_gpu_reads, 1},
    fault_kind{"gpu-delay", "MICROSECONDS", "delay each access by the NIC to GPU memory this long",
               &setup::gpu_delay_us, 1'000'000},
    fault_kind{"gpu-delay-at", "GPU", "apply gpu-delay only to this GPU", &setup::gpu_delay_at,
               max_gpus - 1},
    fault_kind{"gpu-memory", "BYTES", "give each GPU this much memory, instead of 4 GiB",
               &setup::gpu_memory_bytes},
    fault_kind{"integrated-gpu", "1", "have GPUs that share the host's memory, like a Jetson's",
               &setup::integrated_gpu, 1},
    fault_kind{"cuda-version", "N",
               "report this CUDA version, such as 11040, and lack what came later",
               &setup::cuda_version, 1'000'000},
    fault_kind{"hip-version", "N",
               "report this HIP version, such as 50400000, and lack what came later",
               &setup::hip_version, 1'000'000'000},
    fault_kind{"gpu-init-error", "CODE",
               "fail the GPU driver's start: 34 stub library, 100 no GPU, 803 version mismatch",
               &setup::gpu_init_error, 9999},
    fault_kind{"gpu-context-error", "CODE", "fail the creation of a GPU context: 46 is a busy GPU",
               &setup::gpu_context_error, 9999},
    fault_kind{"gpu-export-error", "CODE", "claim dma-buf support, but fail each export",
               &setup::gpu_export_error, 9999},
    fault_kind{"gpu-copy-error", "CODE", "fail each copy to or from GPU memory",
               &setup::gpu_copy_error, 9999},
    fault_kind{"gpu-init-time", "MILLISECONDS", "take this long to start the GPU driver",
               &setup::gpu_init_ms, 600'000},
    fault_kind{"gpu-context-time", "MILLISECONDS", "take this long to create a GPU context",
               &setup::gpu_context_ms, 600'000},
};

/// The entry of `table` with this name.
const auto& named(const auto& table, std::string_view name, std::string_view what) {
  std::string known;
  for (const auto& entry : table) {
    if (entry.name == name) return entry;
    known.append(known.empty() ? "" : ", ").append(entry.name);
  }
  throw std::invalid_argument("there is no " + std::string(what) + " '" + std::string(name) +
                              "'; use one of: " + known);
}

inline std::uint64_t parse_number(std::string_view name, std::string_view text, std::uint64_t max) {
  std::uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc{} || end != text.data() + text.size() || value > max) {
    throw std::invalid_argument(std::string(name) + " takes a whole number from 0 to " +
                                std::to_string(max) + ", not '" + std::string(text) + "'");
  }
  return value;
}

/// Applies one word. Throws std::invalid_argument.
inline void apply(setup& to, std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  const std::string_view value = word.substr(std::min(name.size() + 1, word.size()));
  if (name == "profile") {
    to.nic = &named(profiles, value, "profile");
  } else if (name == "sysfs") {
    const std::size_t equals = value.find('=');
    if (equals == std::string_view::npos || value.find(' ') != std::string_view::npos)
      throw std::invalid_argument("use FILE=TEXT, with no spaces");
    to.sysfs[std::string(value.substr(0, equals))] = value.substr(equals + 1);
  } else if (name == "gpus") {
    to.gpus = static_cast<std::uint32_t>(parse_number(name, value, max_gpus));
  } else if (name == "seed") {
    to.seed = parse_number(name, value, std::numeric_limits<std::uint64_t>::max());
  } else {
    const fault_kind& fault = named(fault_kinds, name, "fault");
    to.*fault.field = parse_number(name, value, fault.max);
  }
}

inline setup parse_setup(std::string_view text) {
  setup parsed;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    if (!word.empty()) apply(parsed, word);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  if (!parsed.delay_us && (parsed.delay_from || parsed.delay_to || parsed.delay_at))
    throw std::invalid_argument("delay-from, delay-to and delay-at need delay");
  if (parsed.gpu_delay_at && !parsed.gpu_delay_us)
    throw std::invalid_argument("gpu-delay-at needs gpu-delay");
  return parsed;
}

}  // namespace softnic
