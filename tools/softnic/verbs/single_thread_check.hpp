#pragma once
// Checks that only one thread at a time uses an object for which a provider drops its locks. On
// hardware a second thread would sometimes corrupt the queue. Here it gets an error.

#include <atomic>
#include <memory>
#include <thread>

#include "softnic/model/rules.hpp"

namespace softnic {

class single_thread_check {
  struct leave {
    void operator()(single_thread_check* held) const {
      if (--held->depth_ == 0) held->owner_ = std::thread::id{};
    }
  };

 public:
  /// Held while a thread uses the object.
  using guard = std::unique_ptr<single_thread_check, leave>;

  /// Sets `held`, or fails with EBUSY if another thread holds a guard. One thread may hold several.
  [[nodiscard]] int enter(guard& held, std::string_view rule_broken) {
    const std::thread::id self = std::this_thread::get_id();
    std::thread::id found{};
    if (!owner_.compare_exchange_strong(found, self) && found != self)
      return violation("one-thread", rule_broken, EBUSY);
    ++depth_;
    held.reset(this);
    return 0;
  }

 private:
  std::atomic<std::thread::id> owner_{};
  std::atomic<int> depth_{0};
};

}  // namespace softnic
