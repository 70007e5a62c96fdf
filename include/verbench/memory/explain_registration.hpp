#pragma once
// Why a NIC refused to register a device's memory, and what to do about it.

#include <sys/resource.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/measure/memory_info.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/pci_function.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

/// One method that failed. The cause of `why` completes "dma-buf failed because".
struct refusal {
  registration_method method;
  error why;
};

inline error refused(failure kind, std::string_view cause, int code, const std::string& remedy) {
  return {kind, fmt::format("{} ({})", cause, describe_errno(code)), remedy};
}

/// For the errnos that mean the same with every method.
inline error explain_any_method(int code, const memory_info& memory) {
  if (std::abs(code) != ENOMEM)
    return refused(failure::run_failed, "the NIC's driver refused", code, "see dmesg");
  std::string window = "BAR1, the window";
  if (const auto bytes = pci_function::at(memory.pci_address).bar1_bytes())
    window += fmt::format(" of {} MiB", *bytes >> 20);
  return refused(failure::run_failed, window + " through which NICs reach the device, may be full",
                 code,
                 "lower `size` or `queue_pairs`, end other RDMA jobs on that device, or enable a "
                 "large BAR in the firmware");
}

inline error explain_dmabuf(int code, const memory_info& memory) {
  switch (std::abs(code)) {
    case EOPNOTSUPP:
      return refused(failure::unsupported, "the NIC's driver has no dma-buf support", code,
                     "use a NIC, kernel and rdma-core that have it, such as mlx5 from Linux 5.12");
    case EPROTONOSUPPORT:
      return refused(failure::unsupported, "this kernel cannot register a dma-buf", code,
                     "use Linux 5.12 or later");
    case EINVAL:
    case EBADF:
      return refused(failure::run_failed,
                     "the kernel rejected the descriptor, the range or the access flags", code,
                     "check that the descriptor is a dma-buf that covers the range, and see dmesg");
    default: return explain_any_method(code, memory);
  }
}

/// Only a hint, so it explains a failure and never prevents an attempt. EFA needs no such module.
inline bool nvidia_peer_memory_is_loaded() {
  return read_sysfs("/sys/module/nvidia_peermem", "version") ||
         read_sysfs("/sys/kernel/mm/memory_peers/nv_mem", "version") ||
         read_sysfs("/sys/kernel/mm/memory_peers/nv_mem_nc", "version");
}

/// The kernel first treats an address as host memory, and checks this limit before it pins a page.
inline bool exceeds_memlock_limit(std::size_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && bytes > limit.rlim_cur;
}

/// EFAULT means that the address is not host memory, and that no peer-memory module claimed it.
inline error explain_peer_memory(int code, std::size_t bytes, const memory_info& memory,
                                 bool device_allows_it) {
  if (std::abs(code) == ENOMEM && exceeds_memlock_limit(bytes)) {
    const error full = explain_any_method(code, memory);
    return {
        full.kind(),
        fmt::format("the memlock limit is only {}, or {}", describe_memlock_limit(), full.cause()),
        "raise ulimit -l, or " + full.remedy()};
  }
  if (std::abs(code) != EFAULT) return explain_any_method(code, memory);
  const auto because = [&](std::string_view cause, const std::string& remedy) {
    return refused(failure::unsupported, cause, code, remedy);
  };
  const std::string stack = "an RDMA stack that has peer memory, such as DOCA-OFED";
  if (!device_allows_it)
    return because("this GPU has no GPUDirect RDMA", "use neither a GeForce nor a virtual GPU");
  if (memory.kind != memory_kind::cuda) {
    return because("no peer-memory module claimed the address",
                   (memory.kind == memory_kind::rocm ? "install AMD's own amdgpu driver, on "
                                                     : "load the vendor's module, on ") +
                       stack);
  }
  if (!nvidia_peer_memory_is_loaded())
    return because("nvidia-peermem is not loaded", "run modprobe nvidia-peermem, on " + stack);
  return because("nvidia-peermem is loaded but did not claim the address",
                 "reinstall NVIDIA's driver after the RDMA stack, and see dmesg");
}

/// One error for all the methods that were tried. It is `unsupported` only if each of them is.
inline error explain_refusals(const std::string& action, std::span<const refusal> refusals) {
  failure kind = failure::unsupported;
  std::vector<std::string> causes;
  std::vector<std::string> remedies;
  const std::string first_remedy = refusals.front().why.remedy();
  bool one_remedy = true;
  for (const auto& [method, why] : refusals) {
    if (why.kind() != failure::unsupported) kind = why.kind();
    causes.push_back(fmt::format("{} failed because {}", name(method), why.cause()));
    remedies.push_back(fmt::format("for {}, {}", name(method), why.remedy()));
    one_remedy = one_remedy && why.remedy() == first_remedy;
  }
  return {kind, fmt::format("cannot {}: {}", action, fmt::join(causes, ", and ")),
          one_remedy ? first_remedy : fmt::format("{}", fmt::join(remedies, "; or "))};
}

}  // namespace verbench::detail
