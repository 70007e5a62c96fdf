#pragma once
// The configuration that `verbench soft` passes to the device.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "softnic/model/gpus.hpp"
#include "softnic/model/profile.hpp"

namespace softnic {

/// Words of the form `name=value`, with spaces between: `profile=bnxt seed=7 loss=2`.
inline constexpr const char* setup_variable = "VERBENCH_SOFTNIC";
/// A path may hold spaces, so each has a variable of its own.
inline constexpr const char* trace_variable = "VERBENCH_SOFTNIC_TRACE";
/// If this is set, the trace has a line for each WR too.
inline constexpr const char* trace_wrs_variable = "VERBENCH_SOFTNIC_TRACE_WRS";
inline constexpr const char* capture_variable = "VERBENCH_SOFTNIC_CAPTURE";

/// How MPI's ranks are spread over made-up hosts, and those over leaf switches.
struct cluster_shape {
  std::uint32_t ranks_per_host = 1;
  std::uint32_t hosts_per_leaf = 1;
};

inline constexpr std::uint64_t default_flap_every_ms = 2000;
inline constexpr std::uint64_t default_flap_for_ms = 300;

/// The counts refer to the WRs that one open device has executed.
struct setup {
  using number = std::optional<std::uint64_t>;

  const profile* nic = profiles.data();
  std::uint32_t gpus = 0;
  std::optional<cluster_shape> cluster;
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
  // Each of these has a bit for every NIC with that fault.
  number nic_down;
  number nic_missing;
  number nic_slow;
  number nic_weak;
  number nic_narrow;
  number nic_mtu;
  number nic_no_gid;
  number nic_firmware;
  number nic_errors;
  number nic_corrupt;
  number nic_flap;
  number nic_miscabled;
  number nics;
  number flap_every_ms;
  number flap_for_ms;
  number flap_after_ms;
  number paused;
  number pausing;
  number ecn;
  number ecn_ignored;
  number bad_flow_label;
  number dead_flow_label;
  number only_host;
  number weak_host;
  number weak_leaf;
  number weak_rail;
  number weak_spine;
  /// Files by their absolute path, or by their path under each device's folder.
  std::map<std::string, std::string, std::less<>> sysfs;

  [[nodiscard]] std::size_t nic_count() const { return nics.value_or(nic->adapters.size()); }
  [[nodiscard]] bool has_pci_tree() const { return gpus != 0 || nic->has_rails; }
};

}  // namespace softnic
