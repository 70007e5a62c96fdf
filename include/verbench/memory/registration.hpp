#pragma once
// Registers a buffer as one or more MRs.

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/verbs/handles.hpp>

namespace verbench::detail {

/// Asks for `mr_count` MRs that follow each other from the start of a buffer.
struct mr_request {
  ibv_pd* pd;
  unsigned access;
  std::size_t mr_bytes;
  std::size_t mr_count = 1;

  [[nodiscard]] std::size_t bytes() const { return mr_bytes * mr_count; }
  [[nodiscard]] bool on_demand() const { return (access & IBV_ACCESS_ON_DEMAND) != 0; }
  [[nodiscard]] const char* device_name() const { return ibv_get_device_name(pd->context->device); }
};

using mr_list = std::vector<owned<ibv_mr>>;

/// Calls `register_at` with each MR's offset. Returns no MR, with errno, if any call fails.
mr_list register_each(const mr_request& request, const auto& register_at) {
  mr_list mrs;
  while (mrs.size() < request.mr_count) {
    errno = 0;  // A provider may fail without setting it.
    ibv_mr* const made = register_at(mrs.size() * request.mr_bytes);
    if (made == nullptr) {
      const int code = errno;
      mrs = mr_list();
      errno = code;
      break;
    }
    mrs.emplace_back(made);
  }
  return mrs;
}

/// Returns no MR, with errno, on failure.
inline mr_list register_by_address(const mr_request& request, std::byte* start) {
  return register_each(request, [&](std::size_t offset) {
    return ibv_reg_mr_iova2(request.pd, start + offset, request.mr_bytes,
                            reinterpret_cast<std::uintptr_t>(start + offset), request.access);
  });
}

inline mr_list register_host_memory(const mr_request& request, std::byte* start) {
  mr_list mrs = register_by_address(request, start);
  if (!mrs.empty()) return mrs;
  const std::string reason = describe_errno(errno);
  throw_failure(
      fmt::format("cannot register {} bytes with {}: {} (the memlock limit is {})", request.bytes(),
                  request.device_name(), reason, describe_memlock_limit()),
      "raise the limit (ulimit -l, LimitMEMLOCK=, or IPC_LOCK in a container), or lower `size`, "
      "`queue_pairs` or `working_set_bytes`");
}

}  // namespace verbench::detail
