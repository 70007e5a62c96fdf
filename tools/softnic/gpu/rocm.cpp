// The stand-ins for libamdhip64 and libhsa-runtime64: memory, and its export as a dma-buf.

#include <unistd.h>

#include <bit>

#include "softnic/gpu/host.hpp"

namespace softnic::gpu::rocm {
namespace {

thread_local int current_ordinal = 0;

std::uint64_t version(const setup& config) { return config.hip_version.value_or(70'000'000); }
bool hsa_knows_dmabuf(const setup& config) { return version(config) >= 50'600'000; }

std::uint64_t address_of(const void* pointer) { return std::bit_cast<std::uint64_t>(pointer); }

/// HIP starts at its first call.
int hip_call(const char* name, const std::function<void(host&)>& body) {
  return call(name, [&](host& gpus) {
    gpus.start(gpus.hip);
    body(gpus);
  });
}

std::uint32_t current_gpu(const host& gpus) { return gpus.hip.gpu_of(current_ordinal); }

/// HIP creates a GPU's context at the first call that needs it, and keeps it.
int on_device(const char* name, const std::function<void(host&)>& body) {
  return hip_call(name, [&](host& gpus) {
    if (gpus.hip.contexts.at(current_gpu(gpus)) == 0)
      gpus.retain_context(gpus.hip, current_gpu(gpus));
    body(gpus);
  });
}

constexpr int hsa_error = 0x1000;
constexpr int hsa_invalid_argument = 0x1001;
constexpr int hsa_invalid_allocation = 0x1003;
constexpr int hsa_resource_free = 0x100a;
constexpr int hsa_not_initialized = 0x100b;

int hsa_call(const char* name, const std::function<void(host&)>& body) {
  return call(name, [&](host& gpus) {
    enforce(gpus.hip.started_in == ::getpid(), "gpu-init", "HIP must start before HSA is used",
            hsa_not_initialized);
    body(gpus);
  });
}

const char* error_name(int error) {
  switch (error) {
    case 0: return "hipSuccess";
    case 1: return "hipErrorInvalidValue";
    case 2: return "hipErrorOutOfMemory";
    case 3: return "hipErrorNotInitialized";
    case 21: return "hipErrorInvalidMemcpyDirection";
    case 35: return "hipErrorInsufficientDriver";
    case 100: return "hipErrorNoDevice";
    case 101: return "hipErrorInvalidDevice";
    case 700: return "hipErrorIllegalAddress";
    case 801: return "hipErrorNotSupported";
    default: return "hipErrorUnknown";
  }
}

int get_handle(void* fd, void* address, std::size_t length, int type, unsigned long long flags) {
  return on_device("hipMemGetHandleForAddressRange", [&](host& gpus) {
    require(flags <= 1);
    gpus.export_pages(fd, address_of(address), length, type);
  });
}

/// The dma-buf covers the allocation's whole block, so the offset is never 0.
int export_dmabuf(const void* address, std::size_t length, int* fd, std::uint64_t* offset) {
  return hsa_call("hsa_amd_portable_export_dmabuf", [&](host& gpus) {
    require(length != 0 && fd != nullptr && offset != nullptr, hsa_invalid_argument);
    require(gpus.exports_dmabufs(), hsa_error);
    const std::shared_ptr<allocation> memory = gpus.find(address_of(address));
    enforce(memory && memory->holds(address_of(address), length), "gpu-range",
            "the range is not inside one allocation", hsa_invalid_allocation);
    *fd = gpus.export_range(memory, memory->block_address(), memory->block_bytes());
    *offset = address_of(address) - memory->block_address();
  });
}

int close_dmabuf(int fd) {
  return hsa_call("hsa_amd_portable_close_dmabuf",
                  [&](host& /*gpus*/) { require(::close(fd) == 0, hsa_resource_free); });
}

}  // namespace

SOFTGPU_OPTIONAL(hipMemGetHandleForAddressRange, get_handle,
                 version(current_setup()) >= 70'000'000);
SOFTGPU_OPTIONAL(hsa_amd_portable_export_dmabuf, export_dmabuf, hsa_knows_dmabuf(current_setup()));
SOFTGPU_OPTIONAL(hsa_amd_portable_close_dmabuf, close_dmabuf, hsa_knows_dmabuf(current_setup()));

extern "C" {

int hsa_system_get_info(int attribute, void* value) {
  return hsa_call(__func__, [&](host& gpus) {
    constexpr int dmabuf_supported = 0x204;
    require(attribute == dmabuf_supported && hsa_knows_dmabuf(gpus.config) && value != nullptr,
            hsa_invalid_argument);
    *static_cast<bool*>(value) = gpus.exports_dmabufs();
  });
}

const char* hipGetErrorName(int error) { return error_name(error); }
const char* hipGetErrorString(int error) { return error_name(error); }

int hipInit(unsigned flags) {
  return hip_call(__func__, [&](host& /*gpus*/) { require(flags == 0); });
}

int hipRuntimeGetVersion(int* number) {
  return call(__func__, [&](host& gpus) { give(number, static_cast<int>(version(gpus.config))); });
}

int hipGetDeviceCount(int* count) {
  return call(__func__, [&](host& gpus) {
    give(count, 0);
    gpus.start(gpus.hip);
    give(count, static_cast<int>(gpus.hip.visible.size()));
  });
}

int hipGetDevice(int* ordinal) {
  return hip_call(__func__, [&](host& /*gpus*/) { give(ordinal, current_ordinal); });
}

int hipSetDevice(int ordinal) {
  return hip_call(__func__, [&](host& gpus) {
    static_cast<void>(gpus.hip.gpu_of(ordinal));
    current_ordinal = ordinal;
  });
}

int hipDeviceGetName(char* text, int size, int ordinal) {
  return hip_call(__func__, [&](host& gpus) {
    static_cast<void>(gpus.hip.gpu_of(ordinal));
    copy_text(gpu_name, text, size);
  });
}

int hipDeviceGetPCIBusId(char* text, int size, int ordinal) {
  return hip_call(__func__, [&](host& gpus) {
    copy_text(gpu_pci_address(gpus.hip.gpu_of(ordinal)), text, size);
  });
}

int hipDeviceGetByPCIBusId(int* ordinal, const char* address) {
  return hip_call(__func__, [&](host& gpus) { give(ordinal, gpus.hip.ordinal_at(address)); });
}

int hipDeviceSynchronize() { return on_device(__func__, &host::synchronize); }

int hipMemGetInfo(std::size_t* free, std::size_t* total) {
  return on_device(__func__, [&](host& gpus) {
    give(free, gpus.free_bytes(current_gpu(gpus)));
    give(total, gpus.total_bytes());
  });
}

int hipMalloc(void** address, std::size_t bytes) {
  return on_device(__func__, [&](host& gpus) {
    give(address, nullptr);
    if (bytes == 0) return;
    *address = std::bit_cast<void*>(gpus.allocate(memory_type::device, current_gpu(gpus), bytes));
  });
}

int hipFree(void* address) {
  return on_device(__func__, [&](host& gpus) { gpus.free(address_of(address)); });
}

int hipMemset(void* to, int value, std::size_t bytes) {
  return on_device(__func__, [&](host& gpus) { gpus.fill(address_of(to), value, bytes); });
}

int hipMemcpy(void* to, const void* from, std::size_t bytes, int kind) {
  return on_device(__func__, [&](host& gpus) {
    constexpr int host_to_device = 1;
    constexpr int device_to_host = 2;
    constexpr int invalid_direction = 21;
    require(kind == host_to_device || kind == device_to_host, invalid_direction);
    if (kind == host_to_device) return gpus.copy_in(address_of(to), from, bytes, false);
    gpus.copy_out(to, address_of(from), bytes);
  });
}

}  // extern "C"
}  // namespace softnic::gpu::rocm
