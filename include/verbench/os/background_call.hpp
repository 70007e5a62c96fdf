#pragma once
// A call into another library that may block for long or for ever, such as a GPU driver's start.

#include <algorithm>
#include <chrono>
#include <future>
#include <utility>

#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// Runs `work` on a thread of its own, which is abandoned if it hangs. So `work` must own all that
/// it uses.
template <class Value>
class background_call {
 public:
  template <class Work>
  background_call(Work work, std::chrono::seconds limit) : due_(after(limit)) {
    std::packaged_task<Value()> task(std::move(work));
    outcome_ = task.get_future();
    start_thread(std::move(task)).detach();
  }
  background_call(const background_call&) = delete;
  background_call& operator=(const background_call&) = delete;

  /// A library may crash if the process exits in the middle of one of its calls.
  ~background_call() { outcome_.wait_until(std::min(due_, after(std::chrono::seconds(3)))); }

  [[nodiscard]] bool ends_within(std::chrono::milliseconds time) const {
    return outcome_.wait_for(time) == std::future_status::ready;
  }
  [[nodiscard]] bool is_overdue() const { return expired(due_); }

  /// Returns what `work` returned, or throws what it threw. Call this only after it has ended.
  [[nodiscard]] const Value& get() const { return outcome_.get(); }

 private:
  deadline due_;
  std::shared_future<Value> outcome_;
};

}  // namespace verbench::detail
