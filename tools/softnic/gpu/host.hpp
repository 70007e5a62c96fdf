#pragma once
// What the stand-ins for CUDA, HIP and HSA share: the process's GPUs, and the frame of each call.

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "softnic/gpu/allocation.hpp"
#include "softnic/model/parse_setup.hpp"

namespace softnic::gpu {

/// CUDA's codes. HIP uses the same numbers, where it has the error.
enum code : std::uint16_t {
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  stub_library = 34,
  no_device = 100,
  invalid_device = 101,
  invalid_context = 201,
  context_is_destroyed = 709,
  not_supported = 801,
};

/// Thrown inside a call, which then returns this code.
struct refusal {
  int code;
};

inline void require(bool holds, int otherwise = invalid_value) {
  if (!holds) throw refusal{otherwise};
}

/// Like `require`, for what only a wrong program does. docs/softnic.md lists the rules.
void enforce(bool holds, std::string_view rule, std::string_view detail,
             int otherwise = invalid_value);

/// Fails with the code that a fault gives, if it is set.
inline void inject(setup::number fault) {
  require(fault.value_or(0) == 0, static_cast<int>(fault.value_or(0)));
}

/// One vendor's driver in this process.
struct driver {
  const char* visible_variable;
  pid_t started_in = 0;
  std::vector<std::uint32_t> visible{};  ///< The GPU of each ordinal.
  std::array<int, max_gpus> contexts{};  ///< How often each GPU's context is retained.

  [[nodiscard]] std::uint32_t gpu_of(int ordinal) const;
  [[nodiscard]] int ordinal_at(const char* pci_address) const;
};

/// A dma-buf. Its descriptor is an empty memfd, which the inode identifies.
struct exported_range {
  int fd;
  ino_t inode;
  std::weak_ptr<allocation> memory;
  std::uint64_t address;
  std::size_t length;

  [[nodiscard]] bool is_open() const;
};

struct host {
  std::mutex mutex;  ///< Held throughout each call, and guards the rest.
  setup config;
  std::string environment;  ///< What `config` and the drivers' state were made from.
  driver cuda{"CUDA_VISIBLE_DEVICES"};
  driver hip{"HIP_VISIBLE_DEVICES"};
  std::map<std::uint64_t, std::shared_ptr<allocation>> allocations;  ///< By address.
  std::vector<exported_range> exports;
  std::array<std::uint64_t, max_gpus> bar1_in_use{};
  /// The last memset or small copy to a GPU. It happens only when another call must wait for it.
  std::function<void()> queued;

  /// Never destroyed, because the application's threads may outlive static destructors.
  static host& get();

  void read_environment();
  void start(driver& vendor);
  void retain_context(driver& vendor, std::uint32_t gpu);
  [[nodiscard]] bool has_gpudirect() const {
    return config.no_gpudirect != 1U && config.integrated_gpu != 1U;
  }
  [[nodiscard]] bool exports_dmabufs() const {
    return has_gpudirect() && config.no_gpu_dmabuf != 1U;
  }

  [[nodiscard]] std::size_t total_bytes() const;
  [[nodiscard]] std::size_t free_bytes(std::uint32_t gpu) const;
  std::uint64_t allocate(memory_type type, std::uint32_t gpu, std::size_t bytes);
  void free(std::uint64_t address, bool is_pinned = false);
  /// The allocation whose block has this address, or null.
  [[nodiscard]] std::shared_ptr<allocation> find(std::uint64_t address) const;
  /// The allocation that holds this range. Refuses if none does.
  [[nodiscard]] std::shared_ptr<allocation> holding(std::uint64_t address, std::size_t length,
                                                    std::size_t unit = 1) const;

  void synchronize();
  void fill(std::uint64_t to, int value, std::size_t length);
  void copy_in(std::uint64_t to, const void* from, std::size_t length, bool may_queue);
  void copy_out(void* to, std::uint64_t from, std::size_t length);

  int export_range(const std::shared_ptr<allocation>& memory, std::uint64_t address,
                   std::size_t length);
  /// cuMemGetHandleForAddressRange, which HIP copies.
  void export_pages(void* fd, std::uint64_t address, std::size_t length, int handle_type);
};

/// Runs the body of an entry point, adds the call to the trace, and returns its result.
int call(const char* name, const std::function<void(host&)>& body);

/// The configuration as it is now, for use outside a call.
setup current_setup();

inline constexpr std::string_view gpu_name = "verbench stand-in GPU";

/// Copies as much as fits, and a terminator.
void copy_text(std::string_view text, char* to, int size);

/// Stores a result through a caller's pointer.
template <class T>
void give(T* to, std::type_identity_t<T> value) {
  require(to != nullptr);
  *to = value;
}

}  // namespace softnic::gpu

/// Defines the symbol `name` as `function`, but makes dlsym return null for it unless `present`.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator.
#define SOFTGPU_OPTIONAL(name, function, present)                                                \
  extern "C" decltype(&(function)) resolve_##name() { return (present) ? (function) : nullptr; } \
  extern "C" decltype(function) name __attribute__((ifunc("resolve_" #name)))
// NOLINTEND(bugprone-macro-parentheses)
