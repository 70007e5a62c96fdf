// The stand-ins for CUDA, HIP and HSA: what they allow, and their faults.

#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "rig.hpp"
#include "support/stand_in_gpu.hpp"

using namespace rig;
using support::crashes_at;
using support::cuda_memory;
using support::gpu_call;
using support::gpu_symbol;

namespace {

/// A host whose drivers have not started. Any change of the setup stops them.
void use_gpus(const std::string& setup) {
  use_device("");
  int version = 0;
  gpu_call("cuDriverGetVersion", &version);
  use_device(setup);
}

std::string gpu_text(const char* function, int ordinal) {
  std::array<char, 64> text{};
  REQUIRE(gpu_call(function, text.data(), text.size(), ordinal) == 0);
  return text.data();
}

/// -1 if the driver does not know the attribute.
int cuda_attribute(int attribute) {
  int value = -1;
  REQUIRE(gpu_call("cuInit") == 0);
  gpu_call("cuDeviceGetAttribute", &value, attribute, 0);
  return value;
}

}  // namespace

TEST_CASE("CUDA needs cuInit first, a current context in each thread, and no fork") {
  use_gpus("gpus=1");
  int count = 0;
  CHECK_BREAKS("gpu-init", gpu_call("cuDeviceGetCount", &count) == 3);
  CHECK_BREAKS("gpu-init", gpu_call("hsa_system_get_info", 0x204, &count) == 0x100b);
  {
    const cuda_memory memory;
    CHECK(gpu_call("cuCtxSynchronize") == 0);
    CHECK_BREAKS("gpu-context", gpu_call("cuCtxSynchronize") == 201);  // In another thread.
    CHECK(rule_broken_by([] {
            const pid_t child = ::fork();
            if (child == 0) ::_exit(gpu_call("cuInit"));
            int status = 0;
            ::waitpid(child, &status, 0);
            CHECK(WEXITSTATUS(status) == 3);
          }) == "gpu-fork");
  }
  void* released = nullptr;
  REQUIRE(gpu_call("cuCtxGetCurrent", &released) == 0);
  CHECK_BREAKS("gpu-context",
               (gpu_call("cuCtxSetCurrent", released) == 0 && gpu_call("cuCtxSynchronize") == 709));
}

TEST_CASE("each driver numbers the GPUs that its variable leaves visible") {
  use_gpus("gpus=3");
  ::setenv("CUDA_VISIBLE_DEVICES", "2,0,7,1", 1);
  ::setenv("HIP_VISIBLE_DEVICES", "1", 1);
  int number = 0;
  CHECK(gpu_call("cuInit") == 0);
  CHECK((gpu_call("cuDeviceGetCount", &number) == 0 && number == 2));
  CHECK(gpu_call("cuDeviceGet", &number, 2) == 101);
  CHECK(gpu_text("cuDeviceGetPCIBusId", 0) == "0000:3A:00.0");
  CHECK(gpu_text("cuDeviceGetName", 0) == "verbench stand-in GPU");
  CHECK((gpu_call("cuDeviceGetByPCIBusId", &number, "1a:00.0") == 0 && number == 1));
  CHECK(gpu_call("cuDeviceGetByPCIBusId", &number, "0000:2a:00.0") == 101);
  CHECK(gpu_text("hipDeviceGetPCIBusId", 0) == "0000:2a:00.0");
  CHECK(gpu_call("hipSetDevice", 1) == 101);
  ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
  CHECK(gpu_call("cuInit") == 100);
  ::unsetenv("CUDA_VISIBLE_DEVICES");
  ::unsetenv("HIP_VISIBLE_DEVICES");
}

TEST_CASE("device memory crashes the CPU, is not zero, and has bounds") {
  use_gpus("gpus=1 gpu-memory=1000");
  const cuda_memory memory(600);
  CHECK(memory.address % 4096 != 0);
  CHECK(memory.read(600).find('\0') == std::string::npos);
  CHECK(crashes_at(memory.address, [&] { *static_cast<volatile char*>(memory.pointer()) = 1; }));
  CHECK_BREAKS("gpu-range", gpu_call("hipMemset", memory.address + 1, 0, 600) == 1);
  CHECK_BREAKS("gpu-range", gpu_call("hipFree", memory.address + 1) == 1);
  std::uint64_t left = 0;
  std::uint64_t total = 0;
  CHECK((gpu_call("cuMemGetInfo_v2", &left, &total) == 0 && left == 400 && total == 1000));
  std::uint64_t more = 0;
  CHECK(gpu_call("cuMemAlloc_v2", &more, 401) == 2);
}

TEST_CASE("HIP copies both ways, and HSA exports a block that starts before the allocation") {
  use_gpus("gpus=1");
  std::uint64_t address = 0;
  REQUIRE(gpu_call("hipMalloc", &address, 8) == 0);
  CHECK(gpu_call("hipMemset", address, 'x', 8) == 0);
  CHECK(gpu_call("hipMemcpy", address + 1, "abc", 3, 1) == 0);
  std::string text(5, '\0');
  CHECK(gpu_call("hipMemcpy", text.data(), address, 5, 2) == 0);
  CHECK(text == "xabcx");
  CHECK_BREAKS("gpu-range", gpu_call("hipMemcpy", text.data(), address, 5, 1) == 1);

  int fd = -1;
  std::uint64_t offset = 0;
  CHECK_BREAKS("gpu-export", gpu_call("hipMemGetHandleForAddressRange", &fd, address, 8, 1) == 1);
  REQUIRE(gpu_call("hsa_amd_portable_export_dmabuf", address, 8, &fd, &offset) == 0);
  CHECK(offset > 4096);
  {
    const connected pair({.setup = "gpus=1"});
    const owned<ibv_mr> mr(ibv_reg_dmabuf_mr(pair.a.pd.get(), offset, 8, address, fd, all_rights));
    REQUIRE(mr);
    request work = pair.a.make(IBV_WR_RDMA_WRITE);
    work.segment = {address, 5, mr->lkey};
    CHECK(pair.a.carry_out(work) == IBV_WC_SUCCESS);
    CHECK(std::memcmp(pair.b.memory.data(), "xabcx", 5) == 0);
  }
  CHECK(gpu_call("hsa_amd_portable_close_dmabuf", fd) == 0);
  CHECK(gpu_call("hipFree", address) == 0);
}

TEST_CASE("an old driver lacks the later symbols, attributes and flags") {
  use_gpus("gpus=1 cuda-version=11040 hip-version=50400000");
  CHECK(gpu_symbol("cuMemGetHandleForAddressRange") == nullptr);
  CHECK(gpu_symbol("hsa_amd_portable_export_dmabuf") == nullptr);
  CHECK(cuda_attribute(116) == 1);
  CHECK(cuda_attribute(124) == -1);
  use_gpus("gpus=1 cuda-version=12070");
  CHECK(cuda_attribute(124) == 1);
  const cuda_memory memory;
  int fd = -1;
  CHECK(gpu_call("cuMemGetHandleForAddressRange", &fd, memory.address, memory.bytes, 1, 1) == 1);
}

TEST_CASE("each fault of the driver gives its code, attribute or delay") {
  int number = 0;
  use_gpus("gpus=1 gpu-init-error=34");
  CHECK(gpu_call("cuDriverGetVersion", &number) == 34);
  use_gpus("gpus=1 gpu-init-error=803");
  CHECK(gpu_call("cuDriverGetVersion", &number) == 0);
  CHECK(gpu_call("cuInit") == 803);
  CHECK(gpu_call("hipGetDeviceCount", &number) == 803);
  use_gpus("gpus=1 gpu-context-error=46 integrated-gpu=1");
  CHECK((cuda_attribute(18) == 1 && cuda_attribute(116) == 0 && cuda_attribute(124) == 0));
  void* context = nullptr;
  CHECK(gpu_call("cuDevicePrimaryCtxRetain", &context, 0) == 46);
  use_gpus("gpus=1 no-gpu-dmabuf=1");
  CHECK((cuda_attribute(18) == 0 && cuda_attribute(116) == 1 && cuda_attribute(124) == 0));

  use_gpus("gpus=1 gpu-init-time=20 gpu-context-time=30 gpu-export-error=801 gpu-copy-error=700");
  const auto start = std::chrono::steady_clock::now();
  const cuda_memory memory;
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(50));
  CHECK(gpu_call("cuMemGetHandleForAddressRange", &number, memory.address, memory.bytes, 1) == 801);
  CHECK(gpu_call("cuMemcpyDtoH_v2", &number, memory.address, 4) == 700);
}
