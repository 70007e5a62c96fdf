// Whole runs on device memory that the caller supplies. A CPU access to it would crash.

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include <doctest/doctest.h>

#include <verbench/verbench.hpp>

#include "device/rig.hpp"
#include "support/text.hpp"

namespace memory_test {
namespace {

using namespace verbench;  // NOLINT(google-build-using-namespace)
using support::has;

/// A dma-buf with no address. The embedded device takes a memfd for one. It is not zeroed, and the
/// allocation starts within its second page.
device_memory allocate(std::size_t bytes) {
  const std::size_t start = detail::page_bytes() + 128;
  const auto file = std::make_shared<detail::descriptor>(::memfd_create("device", MFD_CLOEXEC));
  const int fd = file->get();
  const std::string stale(detail::round_up(start + bytes, detail::page_bytes()), 'x');
  const auto check = [](ssize_t done, std::size_t wanted) {
    if (std::cmp_not_equal(done, wanted)) throw_failure("a copy was outside the allocation");
  };
  check(::write(fd, stale.data(), stale.size()), stale.size());
  const auto at = [=](std::size_t offset) { return static_cast<off_t>(start + offset); };
  return {.dmabuf_fd = fd,
          .dmabuf_offset = start,
          .copy_in =
              [=](std::size_t offset, std::span<const std::byte> from) {
                check(::pwrite(fd, from.data(), from.size(), at(offset)), from.size());
              },
          .copy_out =
              [=](std::size_t offset, std::span<std::byte> to) {
                check(::pread(fd, to.data(), to.size(), at(offset)), to.size());
              },
          .owner = file,
          .name = "Acme\n1",
          .pci_address = "0000:3B:00.0"};
}

using change = std::function<void(device_memory&)>;

template <class Test = test::bandwidth, class Verb = verb::write>
result run(options opts = {}, const change& edit = {}) {
  // The same knobs as in benchmark_test.cpp, so that no more loops are compiled.
  using bench = benchmark<Test, Verb, connection::rc, exchange::in_process,
                          knobs{.post_list = 1, .inline_size = 0}>;
  opts.size = 8;
  opts.iterations = 50;
  opts.allocate_device_memory = [&](std::size_t bytes) {
    device_memory made = allocate(bytes);
    if (edit) edit(made);
    return made;
  };
  return bench::loopback(opts);
}

/// The exit code and the message.
std::string problem_with(const change& edit, const options& opts = {}) {
  try {
    run(opts, edit);
  } catch (const error& problem) {
    return std::to_string(static_cast<int>(problem.kind())) + ": " + problem.what();
  }
  return "none";
}

TEST_CASE("all filling, clearing and checking of device memory goes through the caller's copies") {
  const auto sent = [](const result& done) { return done.rows.at(0).from_client; };
  for (const bool validates : {false, true}) {
    CAPTURE(validates);
    const options opts{.data_validation = validates};
    CHECK(sent(run<test::bandwidth, verb::write>(opts)).intact_bytes == 8);
    CHECK(sent(run<test::bandwidth, verb::read>(opts)).intact_bytes == 8);
    CHECK(sent(run<test::latency, verb::send>(opts)).intact_bytes == 8);
    // The warm-up is as long as the row. Without validation, one more atomic checks the results.
    CHECK(sent(run<test::bandwidth, verb::fetch_add>(opts)).atomic_counter ==
          (validates ? 100 : 101));
  }
}

TEST_CASE("the check of the data stays on for device memory") {
  const change read_zeros = [](device_memory& made) {
    made.copy_out = [](std::size_t /*offset*/, std::span<std::byte> to) {
      std::ranges::fill(to, std::byte{});
    };
  };
  CHECK(problem_with(read_zeros) == has("data did not arrive"));
  CHECK(problem_with(read_zeros, {.data_validation = true}) == has("never landed"));
}

TEST_CASE("a result names the caller's memory, and each owner is released") {
  std::atomic<int> released = 0;
  const result done = run({}, [&](device_memory& made) {
    made.owner = {nullptr, [&released, file = made.owner](void* /*nothing*/) { ++released; }};
  });
  CHECK(released == 2);
  const memory_info& memory = done.local.memory;
  CHECK(memory.kind == memory_kind::device);
  CHECK(memory.registration == registration_method::dmabuf);
  CHECK(memory.gpu_name == "Acme?1");
  CHECK(memory.pci_address == "0000:3b:00.0");
}

TEST_CASE("device memory that has an address falls back to it if its dma-buf is refused") {
  const change add_address = [](device_memory& made) {
    const auto bytes = static_cast<std::size_t>(::lseek(*made.dmabuf_fd, 0, SEEK_END));
    void* const pages =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, *made.dmabuf_fd, 0);
    made.address = reinterpret_cast<std::uintptr_t>(pages) + made.dmabuf_offset;
    made.owner = {pages, [bytes, file = made.owner](void* start) { ::munmap(start, bytes); }};
  };
  CHECK(run({}, add_address).local.memory.registration == registration_method::dmabuf);
  rig::use_device("dmabuf-errno=95");
  CHECK(run({}, add_address).local.memory.registration == registration_method::peer_memory);
  CHECK(problem_with({}) == has("77: cannot register 4096 bytes of Acme?1 with soft0: dma-buf"));
  rig::use_device("");
}

TEST_CASE("device memory that is described wrongly is refused by name") {
  const std::string refused = "2: `allocate_device_memory` returned ";
  CHECK(problem_with([](device_memory& made) { made.copy_in = {}; }) ==
        has(refused + "no copy_in"));
  CHECK(problem_with([](device_memory& made) { made.copy_out = {}; }) ==
        has(refused + "no copy_out"));
  CHECK(problem_with([](device_memory& made) { made.dmabuf_fd = {}; }) == has(refused + "neither"));
  CHECK(problem_with([](device_memory& made) { made.dmabuf_fd = -1; }) == has("is not open"));
  CHECK(problem_with([](device_memory& made) { made.dmabuf_offset = 8; }) == has("multiple of 64"));
  CHECK(problem_with([](device_memory& made) { made.address = 1 << 20; }) == has("within a page"));
  CHECK(problem_with({}, {.on_demand_paging = true}) == has("2: a dma-buf cannot be registered"));
}

TEST_CASE("what the caller's functions throw ends the run with that message") {
  CHECK(problem_with([](device_memory& made) {
          made.copy_out = [](std::size_t /*offset*/, std::span<std::byte> /*to*/) {
            throw std::runtime_error("the device is gone");
          };
        }) == has("the device is gone"));
}

}  // namespace
}  // namespace memory_test
