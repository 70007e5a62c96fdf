#pragma once
// NVIDIA's GPUs, through CUDA's driver library.

#include <unistd.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/gpu/cuda_api.hpp>
#include <verbench/gpu/driver.hpp>

namespace verbench::detail::gpu::cuda {

inline std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

inline std::string describe_visible_devices() {
  return describe_variables({"CUDA_VISIBLE_DEVICES"});
}

/// Throws the cause and the remedy of a failed call. `subject` is "CUDA" or a GPU's label.
inline void check(const api& calls, status result, std::string_view subject) {
  if (result.ok()) return;
  const auto because = [&](const std::string& cause) {
    return fmt::format("{} ({})", cause, result.text());
  };
  const std::string gpu(subject);
  switch (result.code) {
    case stub_library:
      throw_unsupported(because("libcuda.so.1 is the CUDA toolkit's stub, not a driver"),
                        "take the toolkit's stubs folder out of LD_LIBRARY_PATH, and install "
                        "NVIDIA's driver");
    case no_device:
      throw no_gpu(because("CUDA finds no GPU") + describe_visible_devices(),
                   "check that nvidia-smi lists one, and that this job or container may use it");
    case driver_mismatch:
      throw_failure(because("libcuda.so.1 and NVIDIA's kernel module are of different versions"),
                    "reboot if the driver was upgraded; in a container, use the host's library");
    case compat_not_supported:
      throw_failure(
          because("libcuda.so.1 is a forward-compatibility library that this GPU cannot use"),
          "take CUDA's compat folder out of the library path, or upgrade the driver");
    case system_not_ready:
      throw_failure(because("the GPUs' NVSwitch fabric is not ready"),
                    "start nvidia-fabricmanager, in the same version as the driver");
    case device_unavailable:
      throw_failure(because(gpu + " is busy, or closed to new processes"),
                    "end the job that holds it, or allow sharing with nvidia-smi -c DEFAULT");
    case invalid_device:
      throw_failure(because(gpu + " cannot use a GPU that it lists") + describe_visible_devices(),
                    "name each GPU only once in CUDA_VISIBLE_DEVICES, and see nvidia-smi");
    case out_of_memory:
      throw shortage(because(gpu + " has too little free memory to start"),
                     "end the other jobs on that GPU, and lift any limit from ulimit -v");
    case not_supported:
      throw_unsupported(because(gpu + " does not support this kind of memory or call"),
                        "use another GPU or a newer driver");
    default: break;
  }
  const char* name = nullptr;
  calls.get_error_name(result.code, &name);
  throw_failure(fmt::format("{} failed: {}, {}", gpu, result.text(),
                            to_printable(name != nullptr ? name : "an unknown code")),
                "see nvidia-smi, and look for NVRM lines in dmesg");
}

/// Empty if the driver is too old to know the attribute.
inline std::optional<bool> has_attribute(const api& calls, int handle, int attribute) {
  int value = 0;
  if (!calls.get_attribute(&value, attribute, handle).ok()) return std::nullopt;
  return value != 0;
}

/// The GPU's primary context, which an application's own CUDA code shares.
class context final : public gpu::context {
 public:
  context(const api& calls, int version, const device& which)
      : gpu::context(memory_kind::cuda, version_text(version), which),
        calls_(calls),
        version_(version) {
    check(calls_.get_device(&device_, static_cast<int>(which.ordinal)));
    check(calls_.retain_context(&handle_, device_));
  }
  ~context() override { calls_.release_context(device_); }

  [[nodiscard]] std::shared_ptr<std::byte> allocate(std::size_t bytes,
                                                    allocation_kind what) const override {
    const current scope(*this);
    if (what == allocation_kind::pinned_host) {
      void* start = nullptr;
      check_allocation(calls_.allocate_host(&start, bytes), bytes);
      return {static_cast<std::byte*>(start), [this](std::byte* freed) {
                const current in_deleter(*this);
                calls_.free_host(freed);
              }};
    }
    device_pointer start = 0;
    check_allocation(what == allocation_kind::managed
                         ? calls_.allocate_managed(&start, bytes, attach_global)
                         : calls_.allocate(&start, bytes),
                     bytes);
    return {std::bit_cast<std::byte*>(static_cast<std::uintptr_t>(start)),
            [this](const std::byte* freed) {
              const current in_deleter(*this);
              calls_.free(pointer_to(freed));
            }};
  }

  // A memset, and a copy from pageable memory, may return before the GPU has the bytes.
  void clear(range part) const override {
    const current scope(*this);
    check(calls_.set_bytes(pointer_to(part.data()), 0, part.size()));
    check(calls_.synchronize());
  }

  void copy_in(range to, const std::byte* from) const override {
    const current scope(*this);
    check(calls_.copy_in(pointer_to(to.data()), from, to.size()));
    check(calls_.synchronize());
  }

  void copy_out(std::byte* to, range from) const override {
    const current scope(*this);
    check(calls_.copy_out(to, pointer_to(from.data()), from.size()));
  }

  [[nodiscard]] dmabuf export_dmabuf(range pages, bool pcie_mapping) const override {
    const int needed = pcie_mapping ? first_with_pcie_mapping : first_with_dmabuf;
    if (version_ < needed || !calls_.export_range) {
      throw_unsupported(fmt::format("the driver of CUDA {} cannot export one{}", driver_version,
                                    pcie_mapping ? " with a PCIe mapping" : ""),
                        fmt::format("install a driver for CUDA {} or later", version_text(needed)));
    }
    const std::string remedy =
        "use NVIDIA's open kernel modules, 515 or later, on a data-centre GPU";
    if (!has_attribute(calls_, device_, supports_dmabuf).value_or(false))
      throw_unsupported("the GPU's driver does not offer it", remedy);

    const current scope(*this);
    int fd = -1;
    const status result =
        calls_.export_range(&fd, pointer_to(pages.data()), pages.size(), handle_type_dmabuf,
                            pcie_mapping ? mapping_type_pcie : 0);
    if (result.ok()) return {fd, 0, ::close};
    const std::string cause =
        fmt::format("the GPU's driver refused to export one{} ({})",
                    pcie_mapping ? " with a PCIe mapping" : "", result.text());
    if (result.code != not_supported && result.code != invalid_value)
      throw_failure(cause, "look for NVRM lines in dmesg, and check ulimit -n");
    throw_unsupported(cause, pcie_mapping ? "ask for that mapping only on a Grace system" : remedy);
  }

 private:
  /// Makes the context current on this thread, and then restores the thread's own. It does not
  /// throw, so that a deleter can use it.
  class current {
   public:
    explicit current(const context& wanted) : calls_(wanted.calls_) {
      calls_.get_current(&before_);
      calls_.set_current(wanted.handle_);  // If this fails, so does the call that follows.
    }
    current(const current&) = delete;
    current& operator=(const current&) = delete;
    ~current() { calls_.set_current(before_); }

   private:
    const api& calls_;
    void* before_ = nullptr;
  };

  static device_pointer pointer_to(const std::byte* address) {
    return reinterpret_cast<std::uintptr_t>(address);
  }

  void check(status result) const { cuda::check(calls_, result, label()); }

  void check_allocation(status result, std::size_t bytes) const {
    if (result.code != out_of_memory) return check(result);
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    calls_.get_memory_info(&free_bytes, &total_bytes);
    throw_out_of_memory(bytes, free_bytes);
  }

  api calls_;
  int version_;
  int device_ = 0;
  void* handle_ = nullptr;
};

class driver final : public gpu::driver {
 public:
  // The name libcuda.so is often absent, or the toolkit's stub.
  driver()
      : calls_{load_library({"libcuda.so.1"}, "NVIDIA's driver",
                            "install it, or start the container with access to the GPUs")} {
    kind = memory_kind::cuda;
    check_version();
    check(calls_.init(0));
    int count = 0;
    check(calls_.count_devices(&count));
    if (count <= 0) check({calls_.count_devices.name, no_device});
    for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
  }

  [[nodiscard]] std::shared_ptr<gpu::context> open(const device& gpu) const override {
    return std::make_shared<context>(calls_, version_, gpu);
  }

 private:
  void check(status result) const { cuda::check(calls_, result, "CUDA"); }

  void check_version() {
    const std::string remedy =
        fmt::format("install a driver for CUDA {} or later", version_text(oldest_version));
    // A stub fails this call, and cuInit then says what it is.
    const bool known = calls_.get_version && calls_.get_version(&version_).ok();
    version = version_text(version_);
    if (known && version_ < oldest_version)
      throw_unsupported(fmt::format("NVIDIA's driver is too old: it has CUDA {}", version), remedy);
    if (calls_.from.first_missing != nullptr) {
      throw_unsupported(fmt::format("NVIDIA's driver is too old: {} lacks {}", calls_.from.name,
                                    calls_.from.first_missing),
                        remedy);
    }
  }

  [[nodiscard]] device describe(int ordinal) const {
    constexpr int longest = 255;
    std::array<char, longest + 1> name{};
    std::array<char, longest + 1> address{};
    int handle = 0;
    check(calls_.get_device(&handle, ordinal));
    check(calls_.get_name(name.data(), longest, handle));
    calls_.get_pci_address(address.data(), longest, handle);  // Not every GPU is on PCI.
    return {static_cast<std::uint32_t>(ordinal), to_printable(name.data()),
            as_sysfs_address(address.data()),
            has_attribute(calls_, handle, is_integrated).value_or(false),
            has_attribute(calls_, handle, supports_peer_memory).value_or(true)};
  }

  api calls_;
  int version_ = 0;
};

}  // namespace verbench::detail::gpu::cuda
