#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>

namespace verbench::tools::mpi::benchmarks {

/// The layout of equally sized buffers in one allocation.
struct slots {
  std::size_t bytes = 0;
  std::size_t stride = 0;
  std::size_t count = 1;

  /// Never 0, so that an empty message has an address too.
  [[nodiscard]] std::size_t extent() const { return std::max<std::size_t>(stride * count, 1); }
};

/// Buffers that are used round-robin. Most tests have just one.
class buffers {
 public:
  explicit buffers(const slots& shape)
      : shape_(shape), memory_(static_cast<std::byte*>(::operator new(shape.extent(), page))) {
    // Touch every page now, to keep page faults out of the timed loop.
    std::memset(memory_.get(), 0, shape.extent());
  }

  [[nodiscard]] std::span<std::byte> operator[](std::size_t slot) const {
    return {memory_.get() + (slot * shape_.stride), shape_.bytes};
  }

  void rewind() noexcept { turn_ = 0; }

  std::byte* next() noexcept {
    std::byte* const current = memory_.get() + (turn_ * shape_.stride);
    if (++turn_ == shape_.count) turn_ = 0;
    return current;
  }

 private:
  static constexpr std::align_val_t page{4096};
  struct release {
    void operator()(std::byte* memory) const noexcept { ::operator delete(memory, page); }
  };

  slots shape_;
  std::unique_ptr<std::byte, release> memory_;
  std::size_t turn_ = 0;
};

}  // namespace verbench::tools::mpi::benchmarks
