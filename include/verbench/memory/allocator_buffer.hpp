#pragma once
// Host memory from the caller's allocator.

#include <cstddef>
#include <memory_resource>
#include <new>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/memory/buffer.hpp>
#include <verbench/os/pages.hpp>

namespace verbench::detail {

class allocator_buffer final : public buffer {
 public:
  allocator_buffer(std::size_t bytes, std::pmr::memory_resource& allocator) try
      : buffer({static_cast<std::byte*>(allocator.allocate(bytes, page_bytes())), bytes}),
        allocator_(allocator) {
    buffer::clear(whole());
  } catch (const std::bad_alloc&) {
    throw_failure(fmt::format("the allocator has no {} bytes", bytes),
                  "lower `size` or `queue_pairs`");
  }

  ~allocator_buffer() override {
    allocator_.deallocate(whole().data(), whole().size(), page_bytes());
  }

 private:
  std::pmr::memory_resource& allocator_;
};

}  // namespace verbench::detail
