#pragma once
// Asks one vendor's driver for its GPUs, and tries to register their memory. That happens in a
// child process, because a driver may crash, or hang in a way that keeps its process from exiting.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/control/codec.hpp>
#include <verbench/gpu/load_driver.hpp>
#include <verbench/gpu/nearest.hpp>
#include <verbench/memory/gpu_buffer.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::tools {

/// A context takes up to seconds and hundreds of MiB of its GPU, so by default there is only one.
enum class probe_depth : std::uint8_t { none, list, one, all };

struct listed_gpu {
  std::uint32_t ordinal = 0;
  std::string name;
  std::string pci_address;
  static void fields(auto& m, auto visit) { visit(m.ordinal, m.name, m.pci_address); }
};

/// One way to register with a NIC the memory of its nearest GPU.
struct tried_method {
  std::string device;
  registration_method method{};
  std::string problem{};  ///< Empty if it works.
  std::string remedy{};
  static void fields(auto& m, auto visit) { visit(m.device, m.method, m.problem, m.remedy); }
};

/// All that is known so far. The child sends this before each step, and once more at the end.
struct driver_report {
  static constexpr std::uint8_t kind = 1;
  std::string step;  ///< Empty at the end.
  std::string version{};
  std::vector<listed_gpu> gpus{};
  std::vector<tried_method> trials{};
  std::string problem{};
  std::string remedy{};
  bool found_nothing = false;  ///< The problem is that there is no library, or no GPU.
  static void fields(auto& m, auto visit) {
    visit(m.step, m.version, m.gpus, m.trials, m.problem, m.remedy, m.found_nothing);
  }
};

/// One port of each device, an active one if it has any.
inline std::vector<detail::port> one_port_each(std::span<const detail::port> ports) {
  std::vector<detail::port> chosen;
  for (const detail::port& each : ports) {
    if (chosen.empty() || chosen.back().context != each.context) chosen.push_back(each);
    if (!chosen.back().active()) chosen.back() = each;
  }
  return chosen;
}

class gpu_probe {
 public:
  /// Call this before any device is opened, or any thread started. `device` may be empty.
  gpu_probe(memory_kind platform, probe_depth depth, const std::string& device) : kind(platform) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) == 0) {
      pipe_ = detail::descriptor(ends[0]);
      detail::descriptor write_end(ends[1]);
      child_ = ::fork();
      if (child_ == 0) {
        pipe_ = std::move(write_end);
        be_the_child(depth, device);
      }
    }
    if (child_ > 0) return;
    report_.problem = fmt::format("cannot look for {} GPUs: {}", detail::gpu::platform_name(kind),
                                  detail::describe_errno(errno));
    report_.remedy = "raise the limit on processes or descriptors";
  }
  gpu_probe(const gpu_probe&) = delete;
  gpu_probe& operator=(const gpu_probe&) = delete;

  /// A child that is stuck in the kernel cannot be waited for.
  ~gpu_probe() {
    if (child_ <= 0) return;
    ::kill(child_, SIGKILL);
    const deadline give_up = detail::after(std::chrono::seconds(1));
    while (::waitpid(child_, nullptr, WNOHANG) == 0 && !detail::expired(give_up)) ::usleep(1000);
  }

  /// Returns what the child found, until it ended or one step took longer than `limit`.
  driver_report finish(std::chrono::seconds limit) {
    detail::frame_parser parser;
    std::array<std::byte, 4096> bytes{};
    const auto give_up = [&](const std::string& what, const std::string& remedy) {
      report_.problem = fmt::format("{}'s driver {} while {}", detail::gpu::platform_name(kind),
                                    what, report_.step);
      report_.remedy = remedy;
      return report_;
    };
    while (child_ > 0 && !report_.step.empty()) {
      if (!detail::wait_for({pipe_.get()}, POLLIN, detail::after(limit))) {
        return give_up(fmt::format("gave no answer for {} s", limit.count()),
                       "see dmesg, or raise --gpu-timeout");
      }
      const ssize_t count = ::read(pipe_.get(), bytes.data(), bytes.size());
      if (count <= 0) return give_up("crashed", "see dmesg, or give --gpu-probe none");
      parser.feed(std::span(bytes).first(static_cast<std::size_t>(count)));
      while (const std::optional<detail::frame> next = parser.next())
        report_ = detail::wire::decode<driver_report>(next->body);
    }
    return report_;
  }

  memory_kind kind;

 private:
  /// The child lets go of our output, or a reader of that would wait for a hung child too.
  [[noreturn]] void be_the_child(probe_depth depth, const std::string& device) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const detail::descriptor null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    for (const int output : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), output);
    try {
      const auto driver = detail::gpu::load_driver(kind);
      report_.version = driver->version;
      for (const detail::gpu::device& each : driver->devices)
        report_.gpus.push_back({each.ordinal, each.name, each.pci_address});
      start("opening the NICs");
      for (const detail::port& nic : nics_to_try(*driver, depth, device)) try_methods(*driver, nic);
    } catch (const std::exception& thrown) {
      const error problem = detail::as_error(thrown);
      report_.problem = problem.cause();
      report_.remedy = problem.remedy();
      report_.found_nothing = dynamic_cast<const detail::gpu::no_driver*>(&thrown) != nullptr ||
                              dynamic_cast<const detail::gpu::no_gpu*>(&thrown) != nullptr;
    }
    start("");
    ::_exit(0);
  }

  void start(std::string step) {
    report_.step = std::move(step);
    const detail::wire::bytes frame = detail::frame_of(report_);
    if (::write(pipe_.get(), frame.data(), frame.size()) != std::ssize(frame)) ::_exit(1);
  }

  static std::vector<detail::port> nics_to_try(const detail::gpu::driver& driver, probe_depth depth,
                                               const std::string& device) try {
    if (depth == probe_depth::list) return {};
    std::vector<detail::port> nics = one_port_each(detail::open_ports(device));
    if (depth == probe_depth::all) return nics;
    if (std::ranges::any_of(nics, &detail::port::active))
      std::erase_if(nics, [](const detail::port& each) { return !each.active(); });
    return {detail::nearest_ports(nics, driver.devices, driver.devices, false).front()};
  } catch (const error&) {
    return {};  // The parent meets the same problem, and reports it.
  }

  /// One busy GPU does not keep the others from being tried.
  void try_methods(const detail::gpu::driver& driver, const detail::port& nic) try {
    const detail::gpu::device& gpu = detail::nearest_gpu(nic, driver.devices, false);
    start(fmt::format("registering the memory of GPU {} with {}", gpu.ordinal, nic.device_name()));
    const auto context = driver.open(gpu);
    const auto pd =
        detail::must_create("allocate a protection domain", ibv_alloc_pd, nic.context.get());
    for (const auto& [method, refusal] : detail::try_registration_methods(context, pd.get())) {
      report_.trials.push_back({nic.device_name(), method, refusal ? refusal->cause() : "",
                                refusal ? refusal->remedy() : ""});
    }
  } catch (const error& problem) {
    report_.problem = problem.cause();
    report_.remedy = problem.remedy();
  }

  detail::descriptor pipe_;  ///< Each process keeps its own end.
  pid_t child_ = -1;
  driver_report report_{"starting"};
};

}  // namespace verbench::tools
