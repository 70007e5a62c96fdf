// Compares our declarations of the GPU vendors' functions and constants with their own headers.
//   declarations cuda|hip|hsa      prints each difference, and exits 77 if that header is absent

#include <cstddef>
#include <cstdio>
#include <string_view>
#include <type_traits>

#include <verbench/gpu/cuda_api.hpp>
#include <verbench/gpu/hip_api.hpp>

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif
#if __has_include(<hip/hip_runtime_api.h>)
#include <hip/hip_runtime_api.h>
#endif
#if __has_include(<hsa/hsa_ext_amd.h>)
#include <hsa/hsa_ext_amd.h>
#endif

namespace {

namespace gpu = verbench::detail::gpu;

/// A vendor's type as we spell it: an enum is an int, and a pointer to an opaque struct is void*.
template <class T>
struct plain {
  using type = T;
};
template <class T>
  requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct plain<T> {
  using type = int;
};
template <class T>
struct plain<T*> {
  using type = std::conditional_t<std::is_class_v<T>, void, typename plain<T>::type>*;
};
template <class Result, class... Arguments>
struct plain<Result(Arguments...)> {
  using type = typename plain<Result>::type(typename plain<Arguments>::type...);
};

class comparison {
 public:
  template <class Theirs, class Ours>
  void function(const gpu::function<Ours>& ours, std::string_view symbol) {
    ++functions_;
    expect(symbol == ours.name, ours.name, "is not the header's symbol");
    expect(std::is_same_v<typename plain<Theirs>::type, Ours>, ours.name, "has another type");
  }

  void constant(unsigned long long ours, unsigned long long theirs, const char* name) {
    expect(ours == theirs, name, "has another value");
  }

  /// An `Api` holds its library and then only functions, so its size gives their number.
  template <class Api>
  int verdict(const Api& api) {
    expect(sizeof api == sizeof api.from + (functions_ * sizeof(gpu::function<int()>)),
           "a function", "is not compared");
    return same_ ? 0 : 1;
  }

 private:
  void expect(bool holds, const char* subject, const char* otherwise) {
    if (!holds) std::printf("%s %s\n", subject, otherwise);
    same_ = same_ && holds;
  }

  std::size_t functions_ = 0;
  bool same_ = true;
};

// cuda.h's macros turn a name such as cuMemAlloc into the symbol cuMemAlloc_v2.
#define QUOTED(symbol) #symbol
#define FUNCTION(ours, theirs) same.function<decltype(theirs)>(api.ours, QUOTED(theirs))
#define CONSTANT(ours, theirs) same.constant(ours, theirs, #theirs)

[[maybe_unused]] constexpr int header_is_absent = 77;

int compare_cuda() {
#if defined(CUDA_VERSION) && CUDA_VERSION >= 12080
  namespace cuda = gpu::cuda;
  const cuda::api api{};
  comparison same;
  FUNCTION(init, cuInit);
  FUNCTION(get_version, cuDriverGetVersion);
  FUNCTION(get_error_name, cuGetErrorName);
  FUNCTION(count_devices, cuDeviceGetCount);
  FUNCTION(get_device, cuDeviceGet);
  FUNCTION(get_name, cuDeviceGetName);
  FUNCTION(get_pci_address, cuDeviceGetPCIBusId);
  FUNCTION(get_attribute, cuDeviceGetAttribute);
  FUNCTION(retain_context, cuDevicePrimaryCtxRetain);
  FUNCTION(release_context, cuDevicePrimaryCtxRelease);
  FUNCTION(get_current, cuCtxGetCurrent);
  FUNCTION(set_current, cuCtxSetCurrent);
  FUNCTION(synchronize, cuCtxSynchronize);
  FUNCTION(get_memory_info, cuMemGetInfo);
  FUNCTION(allocate, cuMemAlloc);
  FUNCTION(allocate_managed, cuMemAllocManaged);
  FUNCTION(free, cuMemFree);
  FUNCTION(allocate_host, cuMemAllocHost);
  FUNCTION(free_host, cuMemFreeHost);
  FUNCTION(set_bytes, cuMemsetD8);
  FUNCTION(copy_in, cuMemcpyHtoD);
  FUNCTION(copy_out, cuMemcpyDtoH);
  FUNCTION(export_range, cuMemGetHandleForAddressRange);
  CONSTANT(0, CUDA_SUCCESS);
  CONSTANT(cuda::invalid_value, CUDA_ERROR_INVALID_VALUE);
  CONSTANT(cuda::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  CONSTANT(cuda::stub_library, CUDA_ERROR_STUB_LIBRARY);
  CONSTANT(cuda::device_unavailable, CUDA_ERROR_DEVICE_UNAVAILABLE);
  CONSTANT(cuda::no_device, CUDA_ERROR_NO_DEVICE);
  CONSTANT(cuda::invalid_device, CUDA_ERROR_INVALID_DEVICE);
  CONSTANT(cuda::not_supported, CUDA_ERROR_NOT_SUPPORTED);
  CONSTANT(cuda::system_not_ready, CUDA_ERROR_SYSTEM_NOT_READY);
  CONSTANT(cuda::driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
  CONSTANT(cuda::compat_not_supported, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
  CONSTANT(cuda::is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED);
  CONSTANT(cuda::supports_peer_memory, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED);
  CONSTANT(cuda::supports_dmabuf, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
  CONSTANT(cuda::attach_global, CU_MEM_ATTACH_GLOBAL);
  CONSTANT(cuda::handle_type_dmabuf, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
  CONSTANT(cuda::mapping_type_pcie, CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
  return same.verdict(api);
#else
  return header_is_absent;
#endif
}

int compare_hip() {
#ifdef HIP_VERSION_MAJOR
  namespace hip = gpu::hip;
  const hip::api api{};
  comparison same;
  FUNCTION(get_version, hipRuntimeGetVersion);
  FUNCTION(get_error_name, hipGetErrorName);
  FUNCTION(count_devices, hipGetDeviceCount);
  FUNCTION(get_name, hipDeviceGetName);
  FUNCTION(get_pci_address, hipDeviceGetPCIBusId);
  FUNCTION(get_current, hipGetDevice);
  FUNCTION(set_current, hipSetDevice);
  FUNCTION(synchronize, hipDeviceSynchronize);
  FUNCTION(get_memory_info, hipMemGetInfo);
  FUNCTION(allocate, hipMalloc);
  FUNCTION(free, hipFree);
  FUNCTION(set_bytes, hipMemset);
  FUNCTION(copy, hipMemcpy);
  CONSTANT(0, hipSuccess);
  CONSTANT(hip::out_of_memory, hipErrorOutOfMemory);
  CONSTANT(hip::insufficient_driver, hipErrorInsufficientDriver);
  CONSTANT(hip::no_device, hipErrorNoDevice);
  CONSTANT(hip::invalid_device, hipErrorInvalidDevice);
  CONSTANT(hip::host_to_device, hipMemcpyHostToDevice);
  CONSTANT(hip::device_to_host, hipMemcpyDeviceToHost);
  return same.verdict(api);
#else
  return header_is_absent;
#endif
}

int compare_hsa() {
#if defined(HSA_AMD_INTERFACE_VERSION_MINOR) && HSA_AMD_INTERFACE_VERSION_MINOR >= 1
  namespace hsa = gpu::hsa;
  const hsa::api api{};
  comparison same;
  FUNCTION(get_system_info, hsa_system_get_info);
  FUNCTION(export_dmabuf, hsa_amd_portable_export_dmabuf);
  FUNCTION(close_dmabuf, hsa_amd_portable_close_dmabuf);
  CONSTANT(0, HSA_STATUS_SUCCESS);
  CONSTANT(hsa::supports_dmabuf, HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED);
  CONSTANT(hsa::out_of_resources, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  return same.verdict(api);
#else
  return header_is_absent;
#endif
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view vendor = argc == 2 ? argv[1] : "";
  if (vendor == "cuda") return compare_cuda();
  if (vendor == "hip") return compare_hip();
  return vendor == "hsa" ? compare_hsa() : 2;
}
