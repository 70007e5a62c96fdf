#pragma once
// The promise that only one thread at a time is inside an object, for which a provider drops its
// locks. Hardware would corrupt a queue now and then; here the second thread is refused.

#include <atomic>
#include <memory>
#include <thread>

namespace softnic {

class exclusive_use {
  struct leave {
    void operator()(exclusive_use* held) const {
      if (--held->depth_ == 0) held->inside_ = std::thread::id{};
    }
  };

 public:
  /// A thread's stay, which ends when this is destroyed.
  using turn = std::unique_ptr<exclusive_use, leave>;

  /// Null while another thread is inside. One thread may enter many times.
  [[nodiscard]] turn enter() {
    const std::thread::id self = std::this_thread::get_id();
    std::thread::id found{};
    if (!inside_.compare_exchange_strong(found, self) && found != self) return nullptr;
    ++depth_;
    return turn(this);
  }

 private:
  std::atomic<std::thread::id> inside_{};
  std::atomic<int> depth_{0};
};

}  // namespace softnic
