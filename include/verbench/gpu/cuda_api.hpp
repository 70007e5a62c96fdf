#pragma once
// The part of CUDA's driver API that verbench calls. A test compares it with cuda.h.

#include <cstddef>

#include <verbench/gpu/library.hpp>

namespace verbench::detail::gpu::cuda {

using device_pointer = unsigned long long;

// CUresult
inline constexpr int invalid_value = 1;
inline constexpr int out_of_memory = 2;
inline constexpr int stub_library = 34;
inline constexpr int device_unavailable = 46;
inline constexpr int no_device = 100;
inline constexpr int invalid_device = 101;
inline constexpr int not_supported = 801;
inline constexpr int system_not_ready = 802;
inline constexpr int driver_mismatch = 803;
inline constexpr int compat_not_supported = 804;

// CUdevice_attribute
inline constexpr int is_integrated = 18;
inline constexpr int supports_peer_memory = 116;
inline constexpr int supports_dmabuf = 124;

inline constexpr unsigned attach_global = 1;
inline constexpr int handle_type_dmabuf = 1;
inline constexpr unsigned long long mapping_type_pcie = 1;

// Versions are 1000 * major + 10 * minor.
inline constexpr int oldest_version = 11000;
inline constexpr int first_with_dmabuf = 11070;
inline constexpr int first_with_pcie_mapping = 12080;

/// The library also has most of the _v2 names with no suffix. Those take 32-bit sizes and pointers.
struct api {
  library from;

  // clang-format off
  function<int(unsigned flags)> init{from, "cuInit"};
  function<int(int* version)> get_version{from, "cuDriverGetVersion"};
  function<int(int code, const char** name)> get_error_name{from, "cuGetErrorName"};

  function<int(int* count)> count_devices{from, "cuDeviceGetCount"};
  function<int(int* device, int ordinal)> get_device{from, "cuDeviceGet"};
  function<int(char* name, int length, int device)> get_name{from, "cuDeviceGetName"};
  function<int(char* address, int length, int device)> get_pci_address{from, "cuDeviceGetPCIBusId"};
  function<int(int* value, int attribute, int device)> get_attribute{from, "cuDeviceGetAttribute"};

  function<int(void** context, int device)> retain_context{from, "cuDevicePrimaryCtxRetain"};
  function<int(int device)> release_context{from, "cuDevicePrimaryCtxRelease_v2"};
  function<int(void** context)> get_current{from, "cuCtxGetCurrent"};
  function<int(void* context)> set_current{from, "cuCtxSetCurrent"};
  function<int()> synchronize{from, "cuCtxSynchronize"};

  function<int(std::size_t* free, std::size_t* total)> get_memory_info{from, "cuMemGetInfo_v2"};
  function<int(device_pointer* start, std::size_t bytes)> allocate{from, "cuMemAlloc_v2"};
  function<int(device_pointer* start, std::size_t bytes, unsigned flags)> allocate_managed{from, "cuMemAllocManaged"};
  function<int(device_pointer start)> free{from, "cuMemFree_v2"};
  function<int(void** start, std::size_t bytes)> allocate_host{from, "cuMemAllocHost_v2"};
  function<int(void* start)> free_host{from, "cuMemFreeHost"};

  function<int(device_pointer to, unsigned char value, std::size_t bytes)> set_bytes{from, "cuMemsetD8_v2"};
  function<int(device_pointer to, const void* source, std::size_t bytes)> copy_in{from, "cuMemcpyHtoD_v2"};
  function<int(void* to, device_pointer source, std::size_t bytes)> copy_out{from, "cuMemcpyDtoH_v2"};
  function<int(void* handle, device_pointer start, std::size_t bytes, int type, unsigned long long flags)>
      export_range{from, "cuMemGetHandleForAddressRange", need::optional};
  // clang-format on
};

}  // namespace verbench::detail::gpu::cuda
