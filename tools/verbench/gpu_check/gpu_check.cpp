// verbench gpu-check: makes each call into a GPU's driver that a benchmark makes. It needs no NIC.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/gpu/load_driver.hpp>
#include <verbench/memory/gpu_buffer.hpp>
#include <verbench/os/background_call.hpp>

#include "common/command_line.hpp"
#include "common/output.hpp"
#include "subcommands.hpp"

namespace verbench::tools {
namespace {

namespace gpu = detail::gpu;
using shared_context = std::shared_ptr<gpu::context>;

/// Each step runs on a new thread, as the calls of a benchmark may.
class checklist {
 public:
  /// `work` returns a remark, or throws. It must own what it uses. An optional step is skipped if
  /// this host does not support it. Returns whether the step passed.
  bool step(std::string_view title, std::function<std::string()> work,
            gpu::need needed = gpu::need::required) {
    constexpr std::chrono::seconds limit{120};
    const detail::background_call<std::string> call(std::move(work), limit);
    if (!call.ends_within(limit)) {
      throw_failure(fmt::format("the driver did not finish '{}' in {} s", title, limit.count()),
                    "see dmesg");
    }
    try {
      show("ok", title, call.get());
      ++passed;
      return true;
    } catch (const error& problem) {
      const bool skipped = needed == gpu::need::optional && problem.kind() == failure::unsupported;
      show(skipped ? "skip" : "FAIL", title, problem.what());
      if (!skipped) ++failed;
      return false;
    }
  }

  int passed = 0;
  int failed = 0;

 private:
  static void show(std::string_view verdict, std::string_view title, std::string_view remark) {
    print(fmt::format("  {:<6}{}{}{}\n", verdict, title, remark.empty() ? "" : ": ", remark));
  }
};

/// Not a whole number of pages, so that the rounding is checked too.
constexpr std::size_t buffer_bytes = (std::size_t{4} << 20) + 64;

void expect_contents(const detail::buffer& memory, std::span<const std::byte> expected,
                     std::string_view after) {
  const std::span<const std::byte> found = memory.read(memory.whole());
  if (std::equal(found.begin(), found.end(), expected.begin())) return;
  const auto offset = std::ranges::mismatch(found, expected).in1 - found.begin();
  throw_failure(fmt::format("byte {} is wrong after {}", offset, after), "see dmesg");
}

/// Makes the same changes to a GPU's buffer and to a copy on the host. `seed` varies the bytes.
std::string check_copies(const shared_context& context, gpu::allocation_kind allocation,
                         std::size_t seed) {
  const auto memory = detail::gpu_buffer(context, buffer_bytes, {.allocation = allocation});
  std::vector<std::byte> expected(buffer_bytes);
  expect_contents(*memory, expected, "the allocation");

  const auto write = [&](std::size_t offset, std::size_t bytes) {
    std::byte* const changed = &expected[offset];
    for (std::size_t i = 0; i < bytes; ++i)
      changed[i] = static_cast<std::byte>(1 + ((seed + i) % 251));
    memory->fill(memory->whole().subspan(offset, bytes),
                 [&](std::span<std::byte> to) { std::copy_n(changed, bytes, to.begin()); });
    expect_contents(*memory, expected, fmt::format("a copy of {} bytes", bytes));
  };
  write(0, buffer_bytes);
  write(buffer_bytes - 1, 1);
  write(4093, 70'001);

  memory->clear(memory->whole().subspan(5, 9000));
  std::fill_n(&expected[5], 9000, std::byte{});
  expect_contents(*memory, expected, "clearing a part");
  return fmt::format("{} bytes of {} memory", buffer_bytes, memory->describe().allocation);
}

std::string check_two_threads(const shared_context& context) {
  constexpr auto device = gpu::allocation_kind::device;
  auto other = std::async(std::launch::async, check_copies, context, device, std::size_t{100});
  check_copies(context, device, 200);
  other.get();
  return {};
}

std::string check_export(const shared_context& context, bool pcie_mapping) {
  if (context->gpu.integrated) throw_unsupported("an integrated GPU needs none");
  const std::size_t bytes = detail::round_up(buffer_bytes, detail::page_bytes());
  const auto memory = detail::gpu_buffer(context, bytes);
  const gpu::dmabuf exported = context->export_dmabuf(memory->whole(), pcie_mapping);
  const off_t size = ::lseek(exported.fd(), 0, SEEK_END);
  const std::string found =
      fmt::format("{} bytes at offset {} of a dma-buf of {}", bytes, exported.offset(), size);
  if (size < 0 || static_cast<std::uint64_t>(size) < exported.offset() + bytes)
    throw_failure("the dma-buf is too short: " + found);
  return found;
}

std::string check_too_much_memory(const shared_context& context) {
  try {
    const auto block = context->allocate(std::size_t{1} << 46, gpu::allocation_kind::device);
  } catch (const detail::shortage& refusal) {
    return refusal.cause();
  }
  throw_failure("the driver allocated it");
}

std::string check_absent_gpu(const gpu::driver& driver) {
  try {
    gpu::find_device(driver, static_cast<std::uint32_t>(driver.devices.size()));
  } catch (const error& refusal) {
    return refusal.what();
  }
  throw_failure("the driver has it");
}

void check_gpu(checklist& list, const std::shared_ptr<const gpu::driver>& driver,
               const gpu::device& device) {
  print(fmt::format("{} GPU {} ({}, {})\n", gpu::platform_name(driver->kind), device.ordinal,
                    device.name, device.pci_address));
  const auto opened = std::make_shared<shared_context>();
  const bool started = list.step("start a context", [=] {
    const deadline start = detail::steady_now();
    *opened = driver->open(device);
    return fmt::format("{:.2f} s",
                       std::chrono::duration<double>(detail::steady_now() - start).count());
  });
  if (!started) return;

  constexpr auto optional = gpu::need::optional;
  const shared_context& context = *opened;
  list.step("refuse 64 TiB", [=] { return check_too_much_memory(context); });
  list.step("allocate, copy and clear",
            [=] { return check_copies(context, gpu::allocation_kind::device, 0); });
  list.step("the same from two threads", [=] { return check_two_threads(context); });
  list.step("export a dma-buf", [=] { return check_export(context, false); }, optional);
  if (driver->kind != memory_kind::cuda) return;
  list.step("export a dma-buf through PCIe", [=] { return check_export(context, true); }, optional);
  list.step(
      "use managed memory", [=] { return check_copies(context, gpu::allocation_kind::managed, 0); },
      optional);
}

void check_platform(checklist& list, memory_kind kind) {
  print(fmt::format("{}\n", gpu::platform_name(kind)));
  const auto loaded = std::make_shared<std::shared_ptr<const gpu::driver>>();
  const auto load = [=] {
    *loaded = gpu::load_driver(kind);
    return fmt::format("version {}, GPUs: {}", (*loaded)->version, (*loaded)->devices.size());
  };
  if (!list.step("load the driver", load, gpu::need::optional)) return;
  const std::shared_ptr<const gpu::driver>& driver = *loaded;
  list.step("refuse a GPU that is absent", [=] { return check_absent_gpu(*driver); });
  for (const gpu::device& device : driver->devices) check_gpu(list, driver, device);
}

}  // namespace

int gpu_check(std::span<char*> argv) {
  bool wants_help = false;
  const std::vector<flag> table{
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }}};
  if (const auto others = parse(argv, table); !others.empty()) {
    throw_usage(fmt::format("unexpected argument '{}'", others.front()),
                "choose GPUs with CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES");
  }
  if (wants_help) {
    print(
        "Usage: verbench gpu-check\n\n"
        "Loads the CUDA and ROCm drivers, and on each GPU allocates memory, checks copies in both\n"
        "directions, and exports a dma-buf. It needs no NIC. Exits with code 1 if a step fails, "
        "and\n"
        "77 if there is no GPU to check.\n\nFlags:\n" +
        describe(table));
    return 0;
  }
  checklist list;
  check_platform(list, memory_kind::cuda);
  check_platform(list, memory_kind::rocm);
  if (list.failed != 0)
    throw_failure(fmt::format("{} of {} steps failed", list.failed, list.failed + list.passed));
  if (list.passed == 0) throw_unsupported("there is no CUDA or ROCm GPU to check");
  print(fmt::format("{} steps passed.\n", list.passed));
  return 0;
}

}  // namespace verbench::tools
