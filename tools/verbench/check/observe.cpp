#include "check/observe.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "check/gpus.hpp"
#include "check/history.hpp"
#include "check/loopback.hpp"
#include "check/speed.hpp"
#include "check/survey.hpp"
#include "host/gpu_info.hpp"

namespace verbench::tools::check {
namespace {

using namespace std::chrono_literals;

constexpr std::array gpu_kinds{memory_kind::cuda, memory_kind::rocm};
constexpr auto reaping_time = 100ms;

double seconds_since(deadline moment) {
  return std::chrono::duration<double>(detail::steady_now() - moment).count();
}

/// Calls that run side by side, each in a child.
template <class Report>
class call_group {
 public:
  call_group() = default;
  call_group(const call_group&) = delete;
  call_group& operator=(const call_group&) = delete;

  /// Children that are stuck share one deadline.
  ~call_group() {
    for (const forked_call<Report>& each : calls_) each.kill();
    const deadline until = detail::after(reaping_time);
    for (forked_call<Report>& each : calls_) each.end(until);
  }

  void start(const std::function<void(Report&, const announcer&)>& work) {
    calls_.emplace_back(work);
  }

  void wait(deadline until, const std::stop_token& stop) {
    for (;; std::this_thread::sleep_for(2ms)) {
      detail::throw_if_stopped(stop);
      const bool is_last_look = detail::expired(until);
      for (forked_call<Report>& each : calls_) read_all_from(each);
      if (is_last_look || std::ranges::none_of(calls_, &forked_call<Report>::running)) return;
    }
  }

  [[nodiscard]] const Report& report(std::size_t index) const { return calls_[index].report(); }

  /// Why a call did not finish. It hangs if the others needed under half of its time. Otherwise the
  /// host may just be slow.
  [[nodiscard]] std::optional<setback> why_unfinished(std::size_t index) const {
    const forked_call<Report>& call = calls_[index];
    const std::string& step = call.report().step;
    if (step.empty()) return std::nullopt;
    if (call.crashed()) return setback{false, "crashed while " + step, "see dmesg"};
    const double given_s = seconds_since(began_);
    const bool hangs = slowest_success_s_ && given_s > std::max(2 * *slowest_success_s_, 1.0);
    return setback{hangs, fmt::format("no answer in {:.1f} s while {}", given_s, step),
                   hangs ? "see dmesg" : "see dmesg, or raise --timeout"};
  }

  [[nodiscard]] std::optional<setback> problem(std::size_t index) const {
    return report(index).step.empty() ? report(index).problem : why_unfinished(index);
  }

 private:
  void read_all_from(forked_call<Report>& call) {
    while (call.running() && call.read_more(deadline{})) {
      if (call.report().step.empty() && call.report().problem == decltype(Report::problem){})
        slowest_success_s_ = seconds_since(began_);
    }
  }

  std::deque<forked_call<Report>> calls_;
  deadline began_ = detail::steady_now();
  std::optional<double> slowest_success_s_;
};

class observer {
 public:
  observer(const arguments& args, deadline began, std::stop_token stop)
      : args_(args),
        stop_(std::move(stop)),
        first_survey_end_(began + (args.time_limit / 3)),
        end_(began + args.time_limit - std::min(400ms, args.time_limit / 5)),
        load_end_(end_ - (args.time_limit / 10)) {}

  observation run() {
    rlimit limit{};
    ::getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur != RLIM_INFINITY) seen_.memlock_bytes = limit.rlim_cur;
    if (!args_.skips_gpus) start_gpu_drivers();
    find_devices();
    if (seen_.no_devices) return seen_;

    survey_first();
    const deadline watch_start = detail::steady_now();
    if (args_.wanted.loopback != loopback_memory::none) run_loopbacks();
    sleep_until(std::min(watch_start + args_.watch, load_end_));
    if (!args_.skips_gpus) collect_gpus();
    seen_.watched_s = seconds_since(watch_start);
    survey_again();
    find_rises(seen_, args_.state_file, args_.wanted.window);
    return seen_;
  }

 private:
  /// They can take seconds to start, so they do that beside the other steps.
  void start_gpu_drivers() {
    for (const memory_kind kind : gpu_kinds) {
      gpu_calls_.start([kind](driver_report& report, const announcer& start) {
        // Slurm sets these for a prolog, but the check is of the whole host.
        for (const char* const filter : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                         "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"})
          ::unsetenv(filter);
        ask_gpu_driver(kind, probe_depth::list, "", report, start);
      });
    }
  }

  void collect_gpus() {
    gpu_calls_.wait(load_end_, stop_);
    for (std::size_t i = 0; const memory_kind kind : gpu_kinds) {
      add_driver_report(seen_.gpus, kind, gpu_calls_.report(i), gpus_in_sysfs(kind).size());
      // A healthy driver is slow to start too, if nothing keeps it loaded.
      if (const std::optional<setback> cut = gpu_calls_.why_unfinished(i++)) {
        seen_.gpus.setbacks.push_back(
            {false, fmt::format("{}'s driver: {}", detail::gpu::platform_name(kind), cut->cause),
             "see dmesg, or raise --timeout"});
      }
    }
  }

  void find_devices() {
    call_group<device_listing> calls;
    calls.start(list_devices);
    calls.wait(first_survey_end_, stop_);
    seen_.no_devices = calls.problem(0);
    const std::vector<listed_device>& all = calls.report(0).devices;
    // Beside a physical function, the virtual ones are for guests and pods, and may be down.
    const bool has_physical_function = std::ranges::any_of(all, [](const listed_device& each) {
      return !each.is_virtual_function && !each.pci_address.empty() && !each.unusable;
    });
    for (const listed_device& each : all) {
      seen_.devices.push_back(each.name);
      seen_.pci_addresses.push_back(each.pci_address);
      if (each.is_virtual_function || each.has_virtual_functions) seen_.uses_sriov = true;
      if (!args_.checks({each.name}) || is_among({each.pci_address}, args_.wanted.unused)) continue;
      if (each.is_virtual_function && has_physical_function && !args_.names(each.name)) {
        seen_.skipped_functions.push_back(each.name);
      } else if (each.unusable) {
        seen_.setbacks.push_back({each.name, *each.unusable});
      } else {
        answering_.push_back(each.name);
      }
    }
    std::ranges::sort(answering_, {}, [](const std::string& device) { return level{0, device}; });
  }

  /// The ports that are checked, of the devices that still answer.
  std::vector<port_facts> survey(deadline until) {
    call_group<device_survey> calls;
    const std::vector<std::string> asked = std::exchange(answering_, {});
    for (const std::string& device : asked) {
      calls.start([&](device_survey& found, const announcer& start) {
        survey_device(device, seen_.gpus.addresses, found, start);
      });
    }
    calls.wait(until, stop_);
    std::vector<port_facts> ports;
    for (std::size_t i = 0; i < asked.size(); ++i) {
      if (const std::optional<setback> problem = calls.problem(i)) {
        seen_.setbacks.push_back({asked[i], *problem});
        continue;
      }
      answering_.push_back(asked[i]);
      for (const port_facts& each : calls.report(i).ports)
        if (args_.checks(each.id())) ports.push_back(each);
    }
    return ports;
  }

  void survey_first() {
    for (const port_facts& each : survey(first_survey_end_))
      seen_.ports.push_back({each, each.active(), each.reading});
  }

  void survey_again() {
    for (const port_facts& later : survey(end_)) {
      for (observed_port& port : seen_.ports)
        if (port.facts.id() == later.id()) port.facts = later;
    }
  }

  /// A port is called slow only if a second run agrees, in which it shares no PCIe link.
  void run_loopbacks() {
    constexpr auto shortest_run = 1300ms;
    std::vector<observed_port*> ports;
    for (observed_port& each : seen_.ports)
      if (each.was_active && each.facts.gid != gid_scope::none) ports.push_back(&each);
    run_loopback_on(ports);
    const yardstick measure = args_.save ? yardstick::best_sibling : yardstick::usual;
    std::erase_if(ports, [&](const observed_port* port) {
      return !shortfall_of(*port, seen_, args_.wanted, measure);
    });
    for (const std::vector<observed_port*>& round : in_rounds(ports))
      if (!detail::expired(load_end_ - shortest_run)) run_loopback_on(round);
  }

  void run_loopback_on(const std::vector<observed_port*>& ports) {
    const deadline now = detail::steady_now();
    const int setup_parts = args_.wanted.loopback == loopback_memory::host ? 8 : 2;
    start_barrier barrier(ports.size(), now + ((load_end_ - now) / setup_parts));
    call_group<loopback_report> calls;
    for (const observed_port* port : ports) {
      calls.start([&](loopback_report& found, const announcer& start) {
        run_loopback(*port, args_.wanted.loopback, barrier, found, start);
      });
    }
    calls.wait(load_end_, stop_);
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const std::optional<setback> problem = calls.problem(i);
      if (!problem) {
        ports[i]->loopbacks.push_back(calls.report(i).figures);
      } else if (problem->is_fault || ports[i]->loopbacks.empty()) {
        ports[i]->loopback_setback = problem;
      }
    }
  }

  void sleep_until(deadline until) const {
    while (!detail::expired(until)) {
      detail::throw_if_stopped(stop_);
      std::this_thread::sleep_until(std::min(until, detail::after(detail::wait_slice)));
    }
  }

  const arguments& args_;
  std::stop_token stop_;
  // Each step has its own deadline, so that one device that hangs leaves time for the others.
  deadline first_survey_end_;
  deadline end_;  ///< Leaves time to write the result.
  deadline load_end_;
  call_group<driver_report> gpu_calls_;
  std::vector<std::string> answering_;
  observation seen_;
};

}  // namespace

observation observe(const arguments& args, deadline began, const std::stop_token& stop) {
  return observer(args, began, stop).run();
}

}  // namespace verbench::tools::check
