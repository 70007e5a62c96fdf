#pragma once
// One loop on several threads, which share nothing while it runs.

#include <infiniband/verbs.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/readout.hpp>
#include <verbench/measure/disturbance.hpp>
#include <verbench/measure/timeline.hpp>

namespace verbench::detail {

/// The part of a job that is one thread's alone.
struct berth {
  std::span<lane> lanes;
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_srq* srq = nullptr;
  ibv_comp_channel* wakeups = nullptr;
  std::uint32_t core = 0;
};

inline job job_at(const berth& place, job work) {
  work.lanes = place.lanes;
  work.send_cq = place.send_cq;
  work.receive_cq = place.receive_cq;
  work.srq = place.srq;
  work.rare.wakeups = place.wakeups;
  return work;
}

/// Long enough for this many threads to start and to reach their cores.
constexpr std::chrono::microseconds time_to_muster(std::size_t threads) {
  return std::chrono::microseconds(800 + (200 * threads));
}

/// Adds the counts, samples and windows of threads that ran at the same time.
inline void add_threads(std::span<const outcome* const> parts, outcome& found) {
  std::vector<const timed_windows*> sending;
  std::vector<const timed_windows*> receiving;
  for (const outcome* part : parts) {
    found.sent += part->sent;
    found.received += part->received;
    found.handled += part->handled;
    found.cpu_ns += part->cpu_ns;
    add(found.disturbed, part->disturbed);
    found.sampled_time += part->sampled_time;
    found.round_trips.add(part->round_trips);
    found.samples.insert(found.samples.end(), part->samples.begin(), part->samples.end());
    sending.push_back(&part->sending);
    receiving.push_back(&part->receiving);
  }
  add_side_by_side(sending, found.sending);
  add_side_by_side(receiving, found.receiving);
}

/// Runs a loop once at each berth. The caller's thread sleeps, and wakes to pass on the signals.
class crew {
 public:
  crew(const job& whole, std::span<const berth> berths)
      : whole_(whole), berths_(berths), hands_(berths.size()) {}

  /// Adds what the threads found to `found`. A fault's lane is counted from the job's first.
  void run(loop function, outcome& found) {
    // Only the side that begins waits, since the other must be at work by then.
    if (whole_.start == 0 && whole_.initiates)
      whole_.start = now() + whole_.clock.to_ticks(time_to_muster(hands_.size()));
    for (std::size_t i = 0; i < hands_.size(); ++i) {
      hands_[i].thread = std::jthread(
          [this, function, i](const std::stop_token& abandoned) { work(function, i, abandoned); });
    }
    {
      std::unique_lock lock(mutex_);
      const auto all_done = [&] { return done_ == hands_.size(); };
      while (!one_done_.wait_for(lock, std::chrono::milliseconds(10), all_done)) relay();
    }
    for (hand& each : hands_) each.thread.join();
    if (whole_.shared->sent == signals::unknown) {
      for (hand& each : hands_) each.news.sent = each.found.sent;
      count_sent();  // The caller announces the sum.
    }
    gather(found);
  }

 private:
  struct alignas(line_bytes) hand {
    signals news;
    outcome found;
    std::exception_ptr thrown;
    std::jthread thread;
  };

  void work(loop function, std::size_t index, const std::stop_token& abandoned) {
    const berth& place = berths_[index];
    hand& self = hands_[index];
    try {
      const std::stop_callback on_abandon(abandoned, [&] { self.news.stop = true; });
      cpu_set_t core;
      CPU_ZERO(&core);
      CPU_SET(place.core, &core);
      if (::sched_setaffinity(0, sizeof core, &core) != 0) fail_to("pin a thread");
      job own = job_at(place, whole_);
      own.shared = &self.news;
      if (own.observed != nullptr) own.observed += index;
      own.rare.phase = own.rare.burst_period / hands_.size() * index;
      function(own, self.found);
    } catch (...) {
      self.thrown = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    ++done_;
    failed_ = failed_ || self.thrown || self.found.problem.what != fault::kind::none;
    one_done_.notify_one();
  }

  void relay() {
    signals& outside = *whole_.shared;
    const bool peer_has_ended = outside.peer_sent != signals::unknown;
    std::uint64_t progress = 0;
    for (std::size_t i = 0; i < hands_.size(); ++i) {
      signals& inside = hands_[i].news;
      progress += inside.progress;
      if (failed_ || outside.stop) inside.stop = true;
      if (peer_has_ended && i < outside.peer_sent_by_thread.size())
        inside.peer_sent = outside.peer_sent_by_thread[i];
    }
    outside.progress = progress;
    if (outside.sent == signals::unknown) outside.sent = count_sent();
  }

  /// Unknown until every thread has sent its last. Leaves the parts in the job's signals.
  std::uint64_t count_sent() {
    std::vector<std::uint64_t>& parts = whole_.shared->sent_by_thread;
    parts.clear();
    std::uint64_t total = 0;
    for (const hand& each : hands_) {
      if (parts.emplace_back(each.news.sent) == signals::unknown) return signals::unknown;
      total += parts.back();
    }
    return total;
  }

  void gather(outcome& found) const {
    std::vector<const outcome*> parts;
    for (std::size_t i = 0; i < hands_.size(); ++i) {
      if (hands_[i].thrown) std::rethrow_exception(hands_[i].thrown);
      const outcome& part = *parts.emplace_back(&hands_[i].found);
      // One thread's fault stops the others, so theirs say nothing.
      if (part.problem.what > fault::kind::stopped || found.problem.what == fault::kind::none) {
        found.problem = part.problem;
        found.problem.lane += static_cast<std::uint32_t>(i * berths_[i].lanes.size());
      }
    }
    add_threads(parts, found);
  }

  job whole_;
  std::span<const berth> berths_;
  std::mutex mutex_;  ///< Guards the next two values.
  std::size_t done_ = 0;
  bool failed_ = false;
  std::condition_variable one_done_;
  std::vector<hand> hands_;  ///< Last, so that its threads end before the rest does.
};

}  // namespace verbench::detail
