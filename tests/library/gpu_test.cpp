// GPU buffers in an application that uses the GPUs itself, on the stand-ins for CUDA and HIP.

#include <memory>

#include <doctest/doctest.h>

#include <verbench/gpu/load_driver.hpp>
#include <verbench/memory/gpu_buffer.hpp>

#include "device/rig.hpp"

namespace gpu_test {
namespace {

using namespace verbench;          // NOLINT(google-build-using-namespace)
using namespace verbench::detail;  // NOLINT(google-build-using-namespace)

/// The context outlives its driver object.
std::shared_ptr<gpu::context> open_gpu(memory_kind kind, std::uint32_t ordinal) {
  const auto driver = gpu::load_driver(kind);
  return driver->open(gpu::find_device(*driver, ordinal));
}

void use_first_gpu(memory_kind kind) {
  const auto memory = gpu_buffer(open_gpu(kind, 0), 100);
  memory->fill(memory->whole(), [](std::span<std::byte> to) { to[99] = std::byte{7}; });
  CHECK(memory->read(memory->whole())[99] == std::byte{7});
}

TEST_CASE("a GPU buffer leaves the thread's own CUDA context and HIP device current") {
  rig::use_device("gpus=2");
  const gpu::cuda::api cuda{gpu::load_library({"libcuda.so.1"}, "CUDA", "")};
  void* own = nullptr;
  void* current = nullptr;
  REQUIRE(cuda.init(0).ok());
  REQUIRE(cuda.retain_context(&own, 1).ok());
  REQUIRE(cuda.set_current(own).ok());
  use_first_gpu(memory_kind::cuda);
  cuda.get_current(&current);
  CHECK(current == own);
  cuda.set_current(nullptr);
  cuda.release_context(1);

  const gpu::hip::api hip{gpu::load_library({"libamdhip64.so.7"}, "HIP", "")};
  int device = 0;
  REQUIRE(hip.set_current(1).ok());
  use_first_gpu(memory_kind::rocm);
  hip.get_current(&device);
  CHECK(device == 1);
  rig::use_device("");
}

TEST_CASE("a driver's PCI address is spelt as in sysfs") {
  CHECK(gpu::as_sysfs_address("0000:3B:00.0") == "0000:3b:00.0");
  CHECK(gpu::as_sysfs_address("00000009:AF:00.0") == "0009:af:00.0");
  CHECK(gpu::as_sysfs_address("00010000:01:00.0") == "10000:01:00.0");
}

}  // namespace
}  // namespace gpu_test
