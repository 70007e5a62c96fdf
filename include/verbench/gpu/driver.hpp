#pragma once
// What verbench needs of a GPU vendor's library, which it loads at run time.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/measure/memory_info.hpp>

namespace verbench::detail::gpu {

struct device {
  std::uint32_t ordinal = 0;
  std::string name;
  std::string pci_address;  ///< In lower case, as in sysfs.
};

/// One GPU, ready for allocations and copies from any thread.
class context {
 public:
  context() = default;
  context(const context&) = delete;
  context& operator=(const context&) = delete;
  virtual ~context() = default;
};

/// An initialised library that has at least one GPU.
class driver {
 public:
  driver() = default;
  driver(const driver&) = delete;
  driver& operator=(const driver&) = delete;
  virtual ~driver() = default;

  /// This may take seconds. The context stays valid after the driver is destroyed.
  [[nodiscard]] virtual std::shared_ptr<context> open(const device& gpu) const = 0;

  memory_kind kind{};
  std::string version;
  std::vector<device> devices;
};

}  // namespace verbench::detail::gpu
