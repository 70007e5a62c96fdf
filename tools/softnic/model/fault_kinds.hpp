#pragma once
// Every fault that `verbench soft --fault` takes.

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

#include "softnic/model/setup.hpp"

namespace softnic {

/// What a setup must have for a fault to mean something. Each includes `rails`.
enum class needs : std::uint8_t { nothing, rails, roce, cluster };

struct fault_kind {
  std::string_view name;
  std::string_view argument;
  std::string_view effect;
  setup::number setup::* field;
  std::uint64_t max = std::numeric_limits<std::uint64_t>::max();
  needs need = needs::nothing;
  std::uint64_t min = 0;

  /// Such a fault can be given for several NICs.
  [[nodiscard]] constexpr bool names_a_nic() const { return argument == "NIC"; }
};

constexpr fault_kind nic_fault(std::string_view name, std::string_view effect,
                               setup::number setup::* field) {
  return {name, "NIC", effect, field, max_nics - 1, needs::rails};
}

inline constexpr std::uint64_t max_flap_ms = 86'400'000;
inline constexpr std::uint64_t max_flow_label = (1U << 20) - 1;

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
    fault_kind{"nics", "N", "keep only the first N NICs", &setup::nics, max_nics, needs::rails, 1},
    nic_fault("nic-down", "keep this NIC's port down", &setup::nic_down),
    nic_fault("nic-missing", "leave this NIC out, as if it had fallen off the bus",
              &setup::nic_missing),
    nic_fault("nic-slow", "train this NIC's link at half its rate", &setup::nic_slow),
    nic_fault("nic-weak", "let this NIC carry a quarter of the rate that it reports",
              &setup::nic_weak),
    nic_fault("nic-narrow", "give this NIC 4 of its 16 PCIe lanes", &setup::nic_narrow),
    nic_fault("nic-mtu", "give this NIC an active MTU of 1024 instead of 4096", &setup::nic_mtu),
    nic_fault("nic-no-gid", "leave this NIC with no address and an empty GID table",
              &setup::nic_no_gid),
    nic_fault("nic-firmware", "give this NIC older firmware", &setup::nic_firmware),
    nic_fault("nic-errors", "count 100 bad frames or symbols a second on this NIC",
              &setup::nic_errors),
    nic_fault(
        "nic-corrupt",
        "confine corrupt, error-after, loss and drop-writes-after to this NIC; alone, corrupt=8",
        &setup::nic_corrupt),
    nic_fault("nic-flap", "take this NIC's link down and up, again and again", &setup::nic_flap),
    nic_fault("nic-miscabled", "swap the cables of this NIC and the next", &setup::nic_miscabled),
    fault_kind{"flap-every", "MILLISECONDS",
               "start a flap of nic-flap this often, instead of every 2000", &setup::flap_every_ms,
               max_flap_ms, needs::rails, 1},
    fault_kind{"flap-for", "MILLISECONDS",
               "keep the link of nic-flap down this long, instead of 300", &setup::flap_for_ms,
               max_flap_ms, needs::rails, 1},
    fault_kind{"flap-after", "MILLISECONDS",
               "let nic-flap flap only once, this long after the process first lists the devices",
               &setup::flap_after_ms, max_flap_ms, needs::rails},
    fault_kind{"paused", "1",
               "count pause frames from the network, or port_xmit_wait on InfiniBand",
               &setup::paused, 1, needs::rails},
    fault_kind{"pausing", "1", "count pause frames that this host sends", &setup::pausing, 1,
               needs::roce},
    fault_kind{"ecn", "1", "count ECN marks, and CNPs that the sender handles", &setup::ecn, 1,
               needs::roce},
    fault_kind{"ecn-ignored", "1", "count ECN marks, and CNPs that the sender ignores",
               &setup::ecn_ignored, 1, needs::roce},
    fault_kind{"bad-flow-label", "LABEL",
               "give a QP with this flow label a quarter of the bandwidth", &setup::bad_flow_label,
               max_flow_label, needs::rails, 1},
    fault_kind{"dead-flow-label", "LABEL", "drop every packet with this flow label",
               &setup::dead_flow_label, max_flow_label, needs::rails, 1},
    fault_kind{"only-host", "HOST",
               "confine the nic-*, pause, ECN and flow label faults to this host, from 1",
               &setup::only_host, max_hosts, needs::cluster, 1},
    fault_kind{"weak-host", "HOST", "apply nic-weak to every NIC of this host, from 1",
               &setup::weak_host, max_hosts, needs::cluster, 1},
    fault_kind{"weak-leaf", "LEAF",
               "quarter the bandwidth through the leaf switches of this group of hosts, from 1",
               &setup::weak_leaf, max_hosts, needs::cluster, 1},
    fault_kind{"weak-rail", "RAIL", "apply weak-leaf only to the switch of this rail, from 0",
               &setup::weak_rail, max_nics - 1, needs::cluster},
    fault_kind{"weak-spine", "1", "quarter the bandwidth of every path over the spine",
               &setup::weak_spine, 1, needs::cluster},
};

}  // namespace softnic
