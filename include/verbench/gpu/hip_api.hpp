#pragma once
// The parts of ROCm's HIP and HSA runtimes that verbench calls. A test compares them with the
// headers.

#include <cstddef>
#include <cstdint>

#include <verbench/gpu/library.hpp>

namespace verbench::detail::gpu::hip {

// hipError_t
inline constexpr int out_of_memory = 2;
inline constexpr int insufficient_driver = 35;
inline constexpr int no_device = 100;
inline constexpr int invalid_device = 101;

// hipMemcpyKind
inline constexpr int host_to_device = 1;
inline constexpr int device_to_host = 2;

/// None of these takes a struct, so they are the same in ROCm 5, 6 and 7.
struct api {
  library from;

  // clang-format off
  function<int(int* version)> get_version{from, "hipRuntimeGetVersion"};
  function<const char*(int code)> get_error_name{from, "hipGetErrorName"};

  function<int(int* count)> count_devices{from, "hipGetDeviceCount"};
  function<int(char* name, int length, int device)> get_name{from, "hipDeviceGetName"};
  function<int(char* address, int length, int device)> get_pci_address{from, "hipDeviceGetPCIBusId"};
  function<int(int* device)> get_current{from, "hipGetDevice"};
  function<int(int device)> set_current{from, "hipSetDevice"};
  function<int()> synchronize{from, "hipDeviceSynchronize"};

  function<int(std::size_t* free, std::size_t* total)> get_memory_info{from, "hipMemGetInfo"};
  function<int(void** start, std::size_t bytes)> allocate{from, "hipMalloc"};
  function<int(void* start)> free{from, "hipFree"};
  function<int(void* to, int value, std::size_t bytes)> set_bytes{from, "hipMemset"};
  function<int(void* to, const void* source, std::size_t bytes, int direction)> copy{from, "hipMemcpy"};
  // clang-format on
};

}  // namespace verbench::detail::gpu::hip

namespace verbench::detail::gpu::hsa {

inline constexpr int supports_dmabuf = 0x204;  ///< An hsa_system_info_t. Its value is a bool.
inline constexpr int out_of_resources = 0x1008;

/// The runtime beneath HIP. It exports dma-bufs from ROCm 5.6 on, and HIP itself only from 7.
struct api {
  library from;

  // clang-format off
  function<int(int attribute, void* value)> get_system_info{from, "hsa_system_get_info"};
  function<int(const void* start, std::size_t bytes, int* fd, std::uint64_t* offset)>
      export_dmabuf{from, "hsa_amd_portable_export_dmabuf"};
  function<int(int fd)> close_dmabuf{from, "hsa_amd_portable_close_dmabuf"};
  // clang-format on
};

}  // namespace verbench::detail::gpu::hsa
