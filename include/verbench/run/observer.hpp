#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <vector>

#include <verbench/kernel/worker_threads.hpp>
#include <verbench/os/wait.hpp>
#include <verbench/run/loop_runner.hpp>

namespace verbench::detail {

/// Runs a loop without end on another thread, or threads, and reads it while it runs.
class observer {
 public:
  /// On a passive side there is no loop, and every reading is empty.
  explicit observer(loop_runner& runner)
      : runner_(runner), readouts_(runner.has_loop() ? runner.settings().threads : 0) {
    if (readouts_.empty()) return;
    runner.run_without_end(readouts_.data());
    loop_ = start_thread([this] {
      try {
        runner_.run_loop_unchecked(found_);
      } catch (...) {
        thrown_ = std::current_exception();
      }
      ended_ = true;
    });
  }
  observer(const observer&) = delete;
  observer& operator=(const observer&) = delete;
  ~observer() { runner_.args().shared->stop = true; }

  /// Throws if the loop has ended, which only a fault or a stop request makes it do.
  void check() {
    if (!ended_) return;
    if (thrown_) std::rethrow_exception(thrown_);
    runner_.throw_if_failed(found_);
    throw_failure("the peer ended a load that should have gone on");
  }

  /// Returns what the loops measured since the last reading. It waits for every loop's answer, even
  /// during slow verbs calls, because a reading without one would show a false zero.
  loop_result read() {
    for (readout& each : readouts_) each.ask();
    const deadline give_up = after(runner_.stall_limit());
    while (!std::ranges::all_of(readouts_, &readout::has_answer) && !ended_) {
      if (expired(give_up))
        throw_failure(
            fmt::format("a verbs call has not returned for {} s", runner_.stall_limit().count()),
            "see dmesg, or raise `timeout_s`");
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    check();

    std::vector<loop_result> parts;
    std::vector<const loop_result*> each_part;
    parts.reserve(readouts_.size());
    each_part.reserve(readouts_.size());
    for (readout& each : readouts_) each_part.push_back(&parts.emplace_back(each.take()));
    loop_result whole;
    if (parts.size() == 1) {
      whole = std::move(parts.front());
    } else {
      add_threads(each_part, whole);
    }
    runner_.count_cpu_of_threads(whole.cpu_ns);
    return whole;
  }

 private:
  loop_runner& runner_;
  std::vector<readout> readouts_;
  loop_result found_;
  std::exception_ptr thrown_;
  std::atomic<bool> ended_ = false;
  std::jthread loop_;  ///< Last, so that it ends before the rest does.
};

}  // namespace verbench::detail
