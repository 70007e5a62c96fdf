#include "soak/counter_reader.hpp"

#include <utility>

#include <verbench/verbs/counters.hpp>

namespace verbench::tools::soak {

counter_reader::counter_reader(std::function<std::optional<counter_values>()> read)
    : read_(std::move(read)),
      thread_(detail::start_thread([this](const std::stop_token& stop) { answer(stop); })) {}

void counter_reader::ask() {
  const std::scoped_lock lock(mutex_);
  ++asked_;
  changed_.notify_all();
}

std::vector<counter> counter_reader::take(deadline until) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, until, [&] { return answered_ == asked_; });
  std::vector<counter> taken;
  for (const auto& [name, increase] : std::exchange(increases_, {}))
    taken.push_back({name, increase});
  return taken;
}

std::optional<counter_values> counter_reader::await_values(deadline until) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, until, [&] { return answered_ == asked_; });
  return latest_;
}

bool counter_reader::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return answered_ == asked_;
}

void counter_reader::answer(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return answered_ != asked_; })) {
    const std::uint64_t request = asked_;
    lock.unlock();
    std::optional<counter_values> now = read_();
    lock.lock();
    if (now && latest_) {
      for (const auto& [name, value] : *now) {
        const auto before = latest_->find(name);
        if (before == latest_->end()) continue;
        const std::uint64_t increase = detail::increase_between(name, before->second, value);
        if (increase != 0) increases_[name] += increase;
      }
    }
    if (now) latest_ = std::move(now);
    answered_ = request;
    changed_.notify_all();
  }
}

}  // namespace verbench::tools::soak
