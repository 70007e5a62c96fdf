// The stand-in for libcuda.so.1: the driver API without kernels and streams.

#include <algorithm>
#include <bit>
#include <cctype>
#include <set>

#include "softnic/gpu/host.hpp"

namespace softnic::gpu::cuda {
namespace {

using pointer = unsigned long long;

/// A context's handle is the address of its count in `driver::contexts`.
thread_local int* current_context = nullptr;

std::uint64_t version(const setup& config) { return config.cuda_version.value_or(13000); }

/// For the calls that need no cuInit. The toolkit's stub library fails even those.
int always(const char* name, const std::function<void(host&)>& body) {
  return call(name, [&](host& gpus) {
    require(gpus.config.gpu_init_error != std::uint64_t{stub_library}, stub_library);
    body(gpus);
  });
}

int after_init(const char* name, const std::function<void(host&)>& body) {
  return always(name, [&](host& gpus) {
    enforce(gpus.cuda.started_in != 0, "gpu-init", "cuInit must succeed first", not_initialized);
    gpus.start(gpus.cuda);
    body(gpus);
  });
}

int in_context(const char* name, const std::function<void(host&)>& body) {
  return after_init(name, [&](host& gpus) {
    enforce(current_context != nullptr, "gpu-context", "this thread has no current context",
            invalid_context);
    enforce(*current_context != 0, "gpu-context", "this thread's context has been released",
            context_is_destroyed);
    body(gpus);
  });
}

std::uint32_t current_gpu(const host& gpus) {
  return static_cast<std::uint32_t>(current_context - gpus.cuda.contexts.data());
}

struct error_text {
  int code;
  const char* name;
  const char* meaning;
};

constexpr std::array errors{
    error_text{0, "CUDA_SUCCESS", "success"},
    error_text{1, "CUDA_ERROR_INVALID_VALUE", "an argument is invalid"},
    error_text{2, "CUDA_ERROR_OUT_OF_MEMORY", "no memory is left"},
    error_text{3, "CUDA_ERROR_NOT_INITIALIZED", "the driver has not started"},
    error_text{34, "CUDA_ERROR_STUB_LIBRARY", "the library is a stub"},
    error_text{46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the GPU is busy"},
    error_text{100, "CUDA_ERROR_NO_DEVICE", "there is no GPU"},
    error_text{101, "CUDA_ERROR_INVALID_DEVICE", "there is no such GPU"},
    error_text{201, "CUDA_ERROR_INVALID_CONTEXT", "there is no valid context"},
    error_text{214, "CUDA_ERROR_ECC_UNCORRECTABLE", "the GPU's memory is damaged"},
    error_text{700, "CUDA_ERROR_ILLEGAL_ADDRESS", "the GPU used a bad address"},
    error_text{709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context is gone"},
    error_text{712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "the memory is registered"},
    error_text{713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "the memory is not registered"},
    error_text{801, "CUDA_ERROR_NOT_SUPPORTED", "that is not supported"},
    error_text{802, "CUDA_ERROR_SYSTEM_NOT_READY", "the system is not ready"},
    error_text{803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "library and kernel module differ"},
    error_text{804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", "no forward compatibility"},
    error_text{999, "CUDA_ERROR_UNKNOWN", "the cause is unknown"},
};

void describe(int error, const char* error_text::* field, const char** text) {
  const auto* const found = std::ranges::find(errors, error, &error_text::code);
  give(text, found != errors.end() ? found->*field : nullptr);
  require(found != errors.end());
}

int attribute_of(const host& gpus, std::uint32_t gpu, int attribute) {
  const auto since = [&](std::uint64_t first_version, int value) {
    require(version(gpus.config) >= first_version);
    return value;
  };
  switch (attribute) {
    case 18: return gpus.config.integrated_gpu == 1U;     // INTEGRATED
    case 33: return static_cast<int>(gpu_bus(gpu));       // PCI_BUS_ID
    case 34:                                              // PCI_DEVICE_ID
    case 50:                                              // PCI_DOMAIN_ID
    case 76:                                              // COMPUTE_CAPABILITY_MINOR
    case 88: return 0;                                    // PAGEABLE_MEMORY_ACCESS
    case 75: return 9;                                    // COMPUTE_CAPABILITY_MAJOR
    case 83: return 1;                                    // MANAGED_MEMORY
    case 116: return since(11030, gpus.has_gpudirect());  // GPU_DIRECT_RDMA_SUPPORTED
    case 117: return since(11030, 1);    // GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS: the host's call
    case 118: return since(11030, 100);  // GPU_DIRECT_RDMA_WRITES_ORDERING: for the owner
    case 124: return since(11070, gpus.exports_dmabufs());  // DMA_BUF_SUPPORTED
    case 134: return since(12020, -1);                      // HOST_NUMA_ID
    case 146: return since(13000, 0);                       // HOST_ALLOC_DMA_BUF_SUPPORTED
    default: throw refusal{invalid_value};
  }
}

/// The starts of the ranges given to cuMemHostRegister. The host's mutex guards it.
std::set<void*>& registered_host_memory() {
  static auto* const starts = new std::set<void*>;
  return *starts;
}

int release_context(int device) {
  return after_init("cuDevicePrimaryCtxRelease_v2", [&](host& gpus) {
    int& count = gpus.cuda.contexts.at(gpus.cuda.gpu_of(device));
    enforce(count != 0, "gpu-context", "the context is not retained", invalid_context);
    --count;
  });
}

int get_handle(void* fd, pointer address, std::size_t length, int type, unsigned long long flags) {
  return in_context("cuMemGetHandleForAddressRange", [&](host& gpus) {
    constexpr unsigned long long pcie_mapping = 1;
    require(flags == 0 || (flags == pcie_mapping && version(gpus.config) >= 12080));
    gpus.export_pages(fd, address, length, type);
  });
}

int flush_writes(int target, int scope) {
  return in_context("cuFlushGPUDirectRDMAWrites", [&](host& /*gpus*/) {
    require(target == 0 && (scope == 100 || scope == 200));
  });
}

}  // namespace

SOFTGPU_OPTIONAL(cuDevicePrimaryCtxRelease_v2, release_context, version(current_setup()) >= 11000);
SOFTGPU_OPTIONAL(cuFlushGPUDirectRDMAWrites, flush_writes, version(current_setup()) >= 11030);
SOFTGPU_OPTIONAL(cuMemGetHandleForAddressRange, get_handle, version(current_setup()) >= 11070);

extern "C" {

int cuInit(unsigned flags) {
  return always(__func__, [&](host& gpus) {
    require(flags == 0);
    gpus.start(gpus.cuda);
  });
}

int cuDriverGetVersion(int* number) {
  return always(__func__,
                [&](host& gpus) { give(number, static_cast<int>(version(gpus.config))); });
}

int cuGetErrorName(int error, const char** text) {
  return always(__func__, [&](host& /*gpus*/) { describe(error, &error_text::name, text); });
}

int cuGetErrorString(int error, const char** text) {
  return always(__func__, [&](host& /*gpus*/) { describe(error, &error_text::meaning, text); });
}

int cuDeviceGetCount(int* count) {
  return after_init(__func__,
                    [&](host& gpus) { give(count, static_cast<int>(gpus.cuda.visible.size())); });
}

int cuDeviceGet(int* device, int ordinal) {
  return after_init(__func__, [&](host& gpus) {
    static_cast<void>(gpus.cuda.gpu_of(ordinal));
    give(device, ordinal);
  });
}

int cuDeviceGetByPCIBusId(int* device, const char* address) {
  return after_init(__func__, [&](host& gpus) { give(device, gpus.cuda.ordinal_at(address)); });
}

int cuDeviceGetPCIBusId(char* text, int size, int device) {
  return after_init(__func__, [&](host& gpus) {
    std::string address = gpu_pci_address(gpus.cuda.gpu_of(device));
    for (char& letter : address) letter = static_cast<char>(std::toupper(letter));
    copy_text(address, text, size);
  });
}

int cuDeviceGetName(char* text, int size, int device) {
  return after_init(__func__, [&](host& gpus) {
    static_cast<void>(gpus.cuda.gpu_of(device));
    copy_text(gpu_name, text, size);
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return after_init(__func__, [&](host& gpus) {
    give(value, attribute_of(gpus, gpus.cuda.gpu_of(device), attribute));
  });
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  return after_init(__func__, [&](host& gpus) {
    require(context != nullptr);
    const std::uint32_t gpu = gpus.cuda.gpu_of(device);
    gpus.retain_context(gpus.cuda, gpu);
    *context = &gpus.cuda.contexts.at(gpu);
  });
}

int cuCtxSetCurrent(void* context) {
  return after_init(__func__, [&](host& gpus) {
    const auto is_this = [&](const int& count) { return &count == context; };
    enforce(context == nullptr || std::ranges::any_of(gpus.cuda.contexts, is_this), "gpu-context",
            "that is not a context", invalid_context);
    current_context = static_cast<int*>(context);
  });
}

int cuCtxGetCurrent(void** context) {
  return after_init(__func__, [&](host& /*gpus*/) { give(context, current_context); });
}

int cuCtxSynchronize() { return in_context(__func__, &host::synchronize); }

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return in_context(__func__, [&](host& gpus) {
    give(free, gpus.free_bytes(current_gpu(gpus)));
    give(total, gpus.total_bytes());
  });
}

int cuMemAlloc_v2(pointer* address, std::size_t bytes) {
  return in_context(__func__, [&](host& gpus) {
    give(address, gpus.allocate(memory_type::device, current_gpu(gpus), bytes));
  });
}

int cuMemAllocManaged(pointer* address, std::size_t bytes, unsigned attachment) {
  return in_context(__func__, [&](host& gpus) {
    require(attachment == 1 || attachment == 2);
    give(address, gpus.allocate(memory_type::managed, current_gpu(gpus), bytes));
  });
}

int cuMemFree_v2(pointer address) {
  return in_context(__func__, [&](host& gpus) { gpus.free(address); });
}

int cuMemAllocHost_v2(void** address, std::size_t bytes) {
  return in_context(__func__, [&](host& gpus) {
    give(address,
         std::bit_cast<void*>(gpus.allocate(memory_type::pinned, current_gpu(gpus), bytes)));
  });
}

int cuMemFreeHost(void* address) {
  return in_context(__func__,
                    [&](host& gpus) { gpus.free(std::bit_cast<std::uint64_t>(address), true); });
}

int cuMemHostRegister_v2(void* address, std::size_t bytes, unsigned flags) {
  return in_context(__func__, [&](host& /*gpus*/) {
    require(address != nullptr && bytes != 0 && flags <= 0xf);
    require(registered_host_memory().insert(address).second, 712);
  });
}

int cuMemHostUnregister(void* address) {
  return in_context(__func__, [&](host& /*gpus*/) {
    require(registered_host_memory().erase(address) != 0, 713);
  });
}

int cuMemcpyHtoD_v2(pointer to, const void* from, std::size_t bytes) {
  return in_context(__func__, [&](host& gpus) { gpus.copy_in(to, from, bytes, true); });
}

int cuMemcpyDtoH_v2(void* to, pointer from, std::size_t bytes) {
  return in_context(__func__, [&](host& gpus) { gpus.copy_out(to, from, bytes); });
}

int cuMemsetD8_v2(pointer to, unsigned char value, std::size_t bytes) {
  return in_context(__func__, [&](host& gpus) { gpus.fill(to, value, bytes); });
}

int cuPointerSetAttribute(const void* value, int attribute, pointer address) {
  return in_context(__func__, [&](host& gpus) {
    constexpr int sync_memops = 6;
    require(value != nullptr && attribute == sync_memops);
    gpus.holding(address, 1)->is_synchronous = *static_cast<const unsigned*>(value) != 0;
  });
}

}  // extern "C"
}  // namespace softnic::gpu::cuda
