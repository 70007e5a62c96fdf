#pragma once
// Explains a slow or failed run from the PCIe path between each side's GPU and its NIC.

#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/measure/memory_info.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/measure/roles.hpp>

namespace verbench::detail {

/// Something on a path that can make it slow, or make it fail.
struct path_finding {
  /// Known to be bad, and so said before a run. The others are said only of a slow run.
  bool certain = false;
  std::string topic;  ///< Stands for the finding once it has been said.
  std::string problem;
  std::string remedy;
};

inline path_finding far_apart(const gpu_path& path) {
  const bool far = path.distance != pci_distance::phb;
  const char* where = far ? "are under different PCIe roots" : "share no PCIe switch";
  if (path.distance == pci_distance::sys) where = "are on different NUMA nodes";
  return {
      far && !path.virtual_machine, fmt::format("the distance ({})", name(path.distance)),
      fmt::format("the GPU and the NIC {} ({}), so their traffic crosses {}", where,
                  name(path.distance), path.distance == pci_distance::sys ? "two CPUs" : "the CPU"),
      path.virtual_machine
          ? "a virtual machine may show a false PCI tree, so try each GPU with this NIC"
          : "choose a nearer pair if verbench info shows one"};
}

inline path_finding acs_is_on(const gpu_path& path) {
  return {path.ats != true, "ACS",
          fmt::format("ACS on bridge {} sends the traffic between the GPU and the NIC up to the "
                      "PCIe root{}",
                      path.acs_bridge, path.ats == true ? ", except what uses ATS" : ""),
          path.virtual_machine
              ? "a virtual machine needs ACS, so enable ATS in the NIC"
              : fmt::format("turn ACS off in the BIOS, or until the next boot with setpci -s {} "
                            "ECAP_ACS+6.w=0 and the same on the switch's other ports",
                            path.acs_bridge)};
}

inline path_finding link_is_narrow(const gpu_path& path, const gpu_link& link) {
  const bool lacks_lanes = link.lanes < link.max_lanes;
  return {lacks_lanes && !path.virtual_machine, fmt::format("the x{} link", link.lanes),
          fmt::format("the PCIe link of {}, between the GPU and the NIC, has {} {}lane{} of {:g} "
                      "GT/s and carries only {:.0f} Gb/s",
                      link.pci_address, link.lanes,
                      lacks_lanes ? fmt::format("of its {} ", link.max_lanes) : "",
                      link.max_lanes == 1 ? "" : "s", link.gt_per_s, link.gbps),
          lacks_lanes ? "reseat the card, or move it to a wider slot"
                      : "expect no more than that, or use a faster slot"};
}

/// A link counts only if it is slower than the NIC's `line_gbps`, and could have carried
/// `carried_gbps`: a hypervisor makes links up, and some GPUs have a faster one beside PCIe.
inline std::vector<path_finding> findings_of(const gpu_path& path, double line_gbps,
                                             double carried_gbps = 0) {
  constexpr std::uint64_t small_bar1_bytes = 256U << 20;
  std::vector<path_finding> found;
  if (path.distance > pci_distance::pxb && path.distance < pci_distance::unknown)
    found.push_back(far_apart(path));
  if (path.acs_redirects == true) found.push_back(acs_is_on(path));
  if (!path.acs_redirects && path.distance <= pci_distance::pxb) {
    found.push_back({false, "ACS (unknown, needs root)",
                     "whether ACS sends the GPU's traffic up to the PCIe root is unknown, needs "
                     "root",
                     "run verbench info as root"});
  }
  if (path.iommu_translates == true) {
    found.push_back({path.ats != true, "the IOMMU",
                     "the IOMMU translates the NIC's addresses, which can slow or block its "
                     "access to a GPU",
                     "boot with iommu=pt, or turn the IOMMU off"});
  }
  const auto can_limit = [&](const gpu_link& link) {
    return link.gbps < line_gbps && link.gbps >= carried_gbps;
  };
  const gpu_link narrowest = path.narrowest_link.value_or(gpu_link{});
  if (path.narrowest_link && can_limit(narrowest)) found.push_back(link_is_narrow(path, narrowest));
  // The GPU may have gone idle just before the reading, so the run must have nearly filled it.
  if (const auto& link = path.loaded_link;
      link && link->gbps < narrowest.gbps && can_limit(*link) && carried_gbps >= link->gbps / 2) {
    found.push_back(
        {false, "the slow link",
         fmt::format(
             "the PCIe link of {} ran at only {:g} GT/s, and so carried at most {:.0f} Gb/s",
             link->pci_address, link->gt_per_s, link->gbps),
         fmt::format("check the GPU's power state, and compare LnkSta with LnkCap in lspci -vv "
                     "-s {} during a run",
                     link->pci_address)});
  }
  if (path.bar1_bytes && *path.bar1_bytes <= small_bar1_bytes) {
    found.push_back({false, "the small BAR1",
                     fmt::format("the GPU's BAR1 is only {:g} MiB, and all the memory that NICs "
                                 "reach must fit in it",
                                 static_cast<double>(*path.bar1_bytes) / (1U << 20)),
                     "enable Resizable BAR and Above 4G Decoding in the BIOS"});
  }
  return found;
}

/// Whether the NIC reaches this side's messages in a GPU. Managed memory, and what an integrated
/// GPU allocates, it reaches in the host's.
inline bool uses_gpu_path(const host& end) {
  const memory_info& memory = end.memory;
  return memory.on_device() && (memory.allocation.empty() || memory.allocation == "device");
}

inline std::vector<path_finding> findings_of(const result& run, role side,
                                             double carried_gbps = 0) {
  const host& end = end_of(run, side);
  if (!uses_gpu_path(end)) return {};
  const double both_gbps = line_rate_gbps_of(run);  // 0 with perftest.
  return findings_of(end.memory.path, both_gbps != 0 ? both_gbps : end.line_rate_gbps,
                     carried_gbps);
}

inline std::string as_notice(const path_finding& found, role side) {
  return fmt::format("on the {}, {}; {}", name(side), found.problem, found.remedy);
}

/// The notices for the start of a run: what is known to be bad on either side's path.
inline std::vector<std::string> explain_gpu_paths(const result& run) {
  std::vector<std::string> notices;
  for (const role side : {run.side, other(run.side)}) {
    for (const path_finding& found : findings_of(run, side))
      if (found.certain) notices.push_back(as_notice(found, side));
  }
  return notices;
}

/// The notices for a slow run. What `explain_gpu_paths` has said is only named.
inline std::vector<std::string> explain_slow_gpu(const result& run, role side,
                                                 double carried_gbps) {
  const host& end = end_of(run, side);
  if (!uses_gpu_path(end)) return {};
  std::vector<std::string> said;
  std::vector<std::string> notices;
  for (const path_finding& found : findings_of(run, side, carried_gbps)) {
    if (found.certain) {
      said.push_back(found.topic);
    } else {
      notices.push_back(as_notice(found, side));
    }
  }
  if (!said.empty()) {
    notices.insert(notices.begin(),
                   fmt::format("on the {}, what was noted above can explain it: {}", name(side),
                               fmt::join(said, ", ")));
  }
  if (end.memory.path.distance >= pci_distance::unknown) {
    notices.push_back(fmt::format(
        "on the {}, the PCIe path between the GPU and the NIC is unknown; suspect their distance, "
        "ACS and the IOMMU if host memory is faster",
        name(side)));
  } else if (notices.empty()) {
    notices.push_back(fmt::format(
        "on the {}, nothing on the PCIe path between the GPU and the NIC ({}) explains it; compare "
        "with host memory, and with the host's other NICs idle, as they may share an uplink",
        name(side), name(end.memory.path.distance)));
  }
  const bool posts = side == leader(run.settings);
  if (run.settings.bidirectional || run.variant.is_mix() ||
      posts == (run.variant.verb == verb_kind::read))
    return notices;
  const bool strict = side == run.side && !run.settings.relaxed_ordering;
  notices.push_back(fmt::format(
      "the {}'s GPU is the source of the data; if it is fast as the target (`reversed`), {}",
      name(side),
      strict ? "the NIC's reads need relaxed ordering, so leave out `strict_ordering`"
             : "the NIC's reads go through the PCIe root, or the NIC has relaxed ordering off"));
  return notices;
}

/// The remedy for a NIC that cannot read or write the GPU of `side`.
inline std::string gpu_access_remedy(const result& run, role side) {
  const gpu_path& path = end_of(run, side).memory.path;
  std::vector<std::string> suspects;
  if (path.acs_redirects == true) suspects.push_back("ACS on bridge " + path.acs_bridge);
  if (!path.acs_redirects) {
    suspects.emplace_back(path.distance <= pci_distance::pxb ? "ACS (unknown, needs root)" : "ACS");
  }
  if (path.iommu_translates != false) suspects.emplace_back("a translating IOMMU");
  if (path.distance > pci_distance::pxb)
    suspects.emplace_back("a PCIe root that does not pass traffic between devices");
  if (suspects.empty()) {
    return fmt::format(
        "the {}'s PCIe path shows no ACS, IOMMU or root in the way, so see its dmesg, and check "
        "that the test passes on host memory",
        name(side));
  }
  return fmt::format(
      "on the {}, suspect {}; see dmesg there, and the warnings of verbench info run as root",
      name(side), fmt::join(suspects, ", or "));
}

/// The remedy for data that should be in the GPU of `side`, and is not.
inline std::string lost_gpu_writes_remedy(const result& run, role side) {
  return "PCIe does not acknowledge writes, so those to a GPU can vanish unseen; " +
         gpu_access_remedy(run, side);
}

[[noreturn]] inline void throw_unchanged_gpu(const result& run, std::uint32_t size) {
  throw_failure(fmt::format("at {} bytes, requests completed, but the GPU's memory is unchanged: "
                            "their data did not arrive",
                            size),
                lost_gpu_writes_remedy(run, run.side));
}

}  // namespace verbench::detail
