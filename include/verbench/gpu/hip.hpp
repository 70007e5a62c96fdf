#pragma once
// AMD's GPUs, through ROCm's HIP runtime.

#include <dlfcn.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/gpu/driver.hpp>
#include <verbench/gpu/hip_api.hpp>

namespace verbench::detail::gpu::hip {

inline std::string describe_visible_devices() {
  return describe_variables(
      {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"});
}

/// Throws the cause and the remedy of a failed call. `subject` is "ROCm" or a GPU's label.
inline void check(const api& calls, status result, std::string_view subject) {
  if (result.ok()) return;
  switch (result.code) {
    case no_device:
    case invalid_device:
      throw no_gpu(
          fmt::format("ROCm finds no GPU ({}){}", result.text(), describe_visible_devices()),
          "check that rocminfo lists one, and that this user may open /dev/kfd and /dev/dri");
    case insufficient_driver:
      throw_unsupported(
          fmt::format("the amdgpu kernel driver is too old for this ROCm ({})", result.text()),
          "upgrade it");
    case out_of_memory:
      throw shortage(
          fmt::format("{} has too little free memory to start ({})", subject, result.text()),
          "end the other jobs on that GPU");
    default: break;
  }
  const char* const name = calls.get_error_name.address(result.code);
  throw_failure(fmt::format("{} failed: {}, {}", subject, result.text(),
                            to_printable(name != nullptr ? name : "an unknown code")),
                "see rocminfo, and look for amdgpu lines in dmesg");
}

class context final : public gpu::context {
 public:
  context(const api& calls, const std::string& version, const device& which)
      : gpu::context(memory_kind::rocm, version, which), calls_(calls) {
    // HIP starts a GPU at its first use. That is slow, so it must happen here and not in a run.
    constexpr std::size_t bytes = 4096;
    clear({allocate(bytes, allocation_kind::device).get(), bytes});
  }

  [[nodiscard]] std::shared_ptr<std::byte> allocate(std::size_t bytes,
                                                    allocation_kind /*what*/) const override {
    const current scope(*this);
    void* start = nullptr;
    const status result = calls_.allocate(&start, bytes);
    if (result.code == out_of_memory) {
      std::size_t free_bytes = 0;
      std::size_t total_bytes = 0;
      calls_.get_memory_info(&free_bytes, &total_bytes);
      throw_out_of_memory(bytes, free_bytes);
    }
    check(result);
    // hipFree finds the GPU from the pointer.
    return {static_cast<std::byte*>(start), [this](std::byte* freed) { calls_.free(freed); }};
  }

  // A memset, and a copy from pageable memory, may return before the GPU has the bytes.
  void clear(range part) const override {
    const current scope(*this);
    check(calls_.set_bytes(part.data(), 0, part.size()));
    check(calls_.synchronize());
  }

  void copy_in(range to, const std::byte* from) const override {
    const current scope(*this);
    check(calls_.copy(to.data(), from, to.size(), host_to_device));
    check(calls_.synchronize());
  }

  void copy_out(std::byte* to, range from) const override {
    const current scope(*this);
    check(calls_.copy(to, from.data(), from.size(), device_to_host));
  }

  [[nodiscard]] dmabuf export_dmabuf(range pages, bool /*pcie_mapping*/) const override {
    // HIP has loaded and initialised this library, so the name finds that copy.
    const hsa::api runtime{{::dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_LOCAL)}};
    if (runtime.from.first_missing != nullptr) {
      throw_unsupported(fmt::format("HIP {} cannot export one", driver_version),
                        "install ROCm 5.6 or later");
    }
    const std::string remedy =
        "use a kernel that has CONFIG_PCI_P2PDMA and CONFIG_DMABUF_MOVE_NOTIFY";
    bool supported = false;
    if (!runtime.get_system_info(hsa::supports_dmabuf, &supported).ok() || !supported)
      throw_unsupported("the GPU's driver does not offer it", remedy);

    int fd = -1;
    std::uint64_t offset = 0;
    const status result = runtime.export_dmabuf(pages.data(), pages.size(), &fd, &offset);
    if (result.ok()) return {fd, offset, runtime.close_dmabuf.address};
    const std::string cause =
        fmt::format("the GPU's driver refused to export one ({})", result.text());
    if (result.code == hsa::out_of_resources)
      throw_failure(cause, "look for amdgpu lines in dmesg, and check ulimit -n");
    throw_unsupported(cause, remedy);
  }

 private:
  /// Makes the GPU current on this thread, and then restores the thread's own.
  class current {
   public:
    explicit current(const context& wanted) : calls_(wanted.calls_) {
      wanted.check(calls_.get_current(&before_));
      wanted.check(calls_.set_current(static_cast<int>(wanted.gpu.ordinal)));
    }
    current(const current&) = delete;
    current& operator=(const current&) = delete;
    ~current() { calls_.set_current(before_); }

   private:
    const api& calls_;
    int before_ = 0;
  };

  void check(status result) const { hip::check(calls_, result, label()); }

  api calls_;
};

class driver final : public gpu::driver {
 public:
  // ROCm's installer does not always put its folder on the library path.
  driver()
      : calls_{load_library({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                             "libamdhip64.so", "/opt/rocm/lib/libamdhip64.so.7",
                             "/opt/rocm/lib/libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so.5"},
                            "ROCm's HIP runtime",
                            "install ROCm 5 or later, or add its lib folder to LD_LIBRARY_PATH")} {
    kind = memory_kind::rocm;
    if (calls_.from.first_missing != nullptr) {
      throw_unsupported(fmt::format("ROCm's HIP runtime is too old: {} lacks {}", calls_.from.name,
                                    calls_.from.first_missing),
                        "install ROCm 5 or later");
    }
    int count = 0;
    check(calls_.count_devices(&count));
    if (count <= 0) check({calls_.count_devices.name, no_device});
    int number = 0;
    check(calls_.get_version(&number));
    version =
        fmt::format("{}.{}.{}", number / 10'000'000, number / 100'000 % 100, number % 100'000);
    for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
  }

  [[nodiscard]] std::shared_ptr<gpu::context> open(const device& gpu) const override {
    return std::make_shared<context>(calls_, version, gpu);
  }

 private:
  void check(status result) const { hip::check(calls_, result, "ROCm"); }

  [[nodiscard]] device describe(int ordinal) const {
    constexpr int longest = 255;
    std::array<char, longest + 1> name{};
    std::array<char, longest + 1> address{};
    check(calls_.get_name(name.data(), longest, ordinal));
    check(calls_.get_pci_address(address.data(), longest, ordinal));
    return {static_cast<std::uint32_t>(ordinal), to_printable(name.data()),
            as_sysfs_address(address.data())};
  }

  api calls_;
};

}  // namespace verbench::detail::gpu::hip
