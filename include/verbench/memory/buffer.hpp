#pragma once
// The one interface to the memory that messages are sent from and received into.

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include <verbench/measure/memory_info.hpp>
#include <verbench/memory/registration.hpp>

namespace verbench::detail {

/// Zeroed memory for a NIC. Each kind of memory derives from this.
///
/// A `range` is a part of the buffer, given by the addresses that WRs use. Only these functions may
/// read or write it, unless `cpu_accessible()` is true. The virtual functions suit host memory.
class buffer {
 public:
  using range = std::span<std::byte>;

  buffer(const buffer&) = delete;
  buffer& operator=(const buffer&) = delete;
  virtual ~buffer() = default;

  [[nodiscard]] range whole() const { return whole_; }

  /// Whether the CPU may load and store at the buffer's addresses. Inline sends need that.
  [[nodiscard]] virtual bool cpu_accessible() const { return true; }

  /// What a result says of this memory. Call it after registration.
  [[nodiscard]] const memory_info& describe() const { return info_; }

  /// Each MR's IOVA is the address of its part of the buffer. Throws `error`.
  [[nodiscard]] virtual mr_list register_mrs(const mr_request& request) {
    record(request.on_demand() ? registration_method::on_demand : registration_method::pinned);
    return register_host_memory(request, whole_.data());
  }

  virtual void clear(range part) const { std::memset(part.data(), 0, part.size()); }

  /// Has `generate` write the new contents of `part` into the span that it is given.
  void fill(range part, const auto& generate) const {
    if (cpu_accessible()) return generate(part);
    staging_.resize(part.size());
    generate(std::span(staging_));
    copy_in(part, staging_.data());
  }

  /// The contents of `part`, valid until the next `fill` or `read`.
  [[nodiscard]] std::span<const std::byte> read(range part) const {
    if (cpu_accessible()) return part;
    staging_.resize(part.size());
    copy_out(staging_.data(), part);
    return staging_;
  }

  void set(range part, std::byte value) const {
    fill(part, [&](std::span<std::byte> bytes) { std::ranges::fill(bytes, value); });
  }

  [[nodiscard]] bool holds_only(range part, std::byte value) const {
    return std::ranges::all_of(read(part), [&](std::byte each) { return each == value; });
  }

 protected:
  explicit buffer(range whole, memory_info info = {}) : whole_(whole), info_(std::move(info)) {}

  void record(registration_method method) { info_.registration = method; }

  virtual void copy_in(range to, const std::byte* from) const {
    std::memcpy(to.data(), from, to.size());
  }
  virtual void copy_out(std::byte* to, range from) const {
    std::memcpy(to, from.data(), from.size());
  }

 private:
  range whole_;
  memory_info info_;
  mutable std::vector<std::byte> staging_;
};

}  // namespace verbench::detail
