// Whole runs on device memory that the caller supplies.

#include <cstring>
#include <memory>

#include <doctest/doctest.h>

#include <verbench/memory/host_buffer.hpp>
#include <verbench/verbench.hpp>

namespace memory_test {
namespace {

using namespace verbench;  // NOLINT(google-build-using-namespace)

device_memory allocate(std::size_t bytes) {
  const std::shared_ptr<detail::buffer> pages = detail::host_buffer(bytes);
  std::byte* const start = pages->whole().data();
  return {.address = reinterpret_cast<std::uintptr_t>(start),
          .copy_in =
              [=](std::size_t offset, std::span<const std::byte> from) {
                std::memcpy(start + offset, from.data(), from.size());
              },
          .copy_out =
              [=](std::size_t offset, std::span<std::byte> to) {
                std::memcpy(to.data(), start + offset, to.size());
              },
          .owner = pages};
}

device_memory allocate_with_lost_copies(std::size_t bytes) {
  device_memory made = allocate(bytes);
  made.copy_in = [](std::size_t /*offset*/, std::span<const std::byte> /*from*/) {};
  return made;
}

template <class Test, class Verb>
traffic run(bool validates, device_memory (*allocator)(std::size_t) = allocate) {
  // The same knobs as in benchmark_test.cpp, so that no more loops are compiled.
  using bench = benchmark<Test, Verb, connection::rc, exchange::in_process,
                          knobs{.post_list = 1, .inline_size = 0}>;
  return bench::loopback({.size = 8,
                          .iterations = 50,
                          .data_validation = validates,
                          .allocate_device_memory = allocator})
      .rows.at(0)
      .from_client;
}

TEST_CASE("all filling, clearing and checking of device memory goes through the caller's copies") {
  for (const bool validates : {false, true}) {
    CAPTURE(validates);
    CHECK(run<test::bandwidth, verb::write>(validates).intact_bytes == 8);
    CHECK(run<test::bandwidth, verb::read>(validates).intact_bytes == 8);
    CHECK(run<test::latency, verb::send>(validates).intact_bytes == 8);
    CHECK(run<test::bandwidth, verb::fetch_add>(validates).atomic_counter == 100);
  }
}

TEST_CASE("the check of the data stays on for device memory") {
  const auto write = run<test::bandwidth, verb::write>;
  CHECK_THROWS_WITH(write(false, allocate_with_lost_copies),
                    doctest::Contains("data did not arrive"));
  CHECK_THROWS_WITH(write(true, allocate_with_lost_copies), doctest::Contains("never landed"));
}

}  // namespace
}  // namespace memory_test
