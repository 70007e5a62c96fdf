#pragma once
// One loop on several threads, which share nothing while it runs.

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <limits>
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
#include <verbench/os/cpu_set.hpp>

namespace verbench::detail {

/// The QPs, the queues and the core of one thread.
struct thread_share {
  std::span<qp_context> qps;
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_srq* srq = nullptr;
  ibv_comp_channel* comp_channel = nullptr;
  std::uint32_t core = 0;
  bool extended_cqs = false;
};

inline loop_args for_thread(const thread_share& share, loop_args args) {
  args.qps = share.qps;
  args.send_cq = share.send_cq;
  args.receive_cq = share.receive_cq;
  args.extended_cqs = share.extended_cqs;
  args.srq = share.srq;
  args.features.comp_channel = share.comp_channel;
  return args;
}

/// Long enough for this many threads to start and to reach their cores.
constexpr std::chrono::microseconds thread_start_delay(std::size_t threads) {
  return std::chrono::microseconds(800 + (200 * threads));
}

/// The load was not carried if any one thread fell behind.
inline void add_mixes(std::span<const loop_result* const> parts, loop_result& found) {
  double worst_wait = std::numeric_limits<double>::lowest();
  for (const loop_result* part : parts) {
    found.sent_by_class.resize(part->sent_by_class.size());
    found.latency_by_class.resize(part->sent_by_class.size());
    for (std::size_t i = 0; i < part->sent_by_class.size(); ++i) {
      found.sent_by_class[i] += part->sent_by_class[i];
      found.latency_by_class[i].add(part->latency_by_class[i]);
    }
    found.without_receive += part->without_receive;
    found.load.unsent += part->load.unsent;
    found.load.probes_held_back += part->load.probes_held_back;
    worst_wait = std::max(worst_wait, part->load.excess_wait);
  }
  found.load.excess_wait += worst_wait;
}

/// Adds the counts, samples and windows of threads that ran at the same time.
inline void add_threads(std::span<const loop_result* const> parts, loop_result& found) {
  const auto append = [](auto& whole, const auto& more) {
    whole.insert(whole.end(), more.begin(), more.end());
  };
  std::vector<const timed_windows*> sending;
  std::vector<const timed_windows*> receiving;
  for (const loop_result* part : parts) {
    found.sent += part->sent;
    found.received += part->received;
    found.handled += part->handled;
    found.cpu_ns += part->cpu_ns;
    add(found.disturbed, part->disturbed);
    found.sampled_time += part->sampled_time;
    found.round_trips.add(part->round_trips);
    append(found.samples, part->samples);
    append(found.send_times, part->send_times);
    append(found.receive_times, part->receive_times);
    sending.push_back(&part->sending);
    receiving.push_back(&part->receiving);
  }
  add_mixes(parts, found);
  add_concurrent(sending, found.sending);
  add_concurrent(receiving, found.receiving);
}

/// Runs a loop on one thread for each share. Every 10 ms, the caller's thread copies `loop_flags`
/// between the workers and the thread that talks to the peer.
class worker_pool {
 public:
  worker_pool(const loop_args& whole, std::span<const thread_share> thread_shares)
      : whole_(whole), shares_(thread_shares), workers_(thread_shares.size()) {}

  /// Adds the threads' results to `found`. An error's `qp_index` is among the QPs of all threads.
  void run(loop function, loop_result& found) {
    // Only the initiator waits for its threads. The other side must be polling by then.
    if (whole_.start == 0 && whole_.initiates)
      whole_.start = now() + whole_.clock.to_ticks(thread_start_delay(workers_.size()));
    for (std::size_t i = 0; i < workers_.size(); ++i) {
      workers_[i].thread = std::jthread([this, function, i](const std::stop_token& unwinding) {
        run_worker(function, i, unwinding);
      });
    }
    {
      std::unique_lock lock(mutex_);
      const auto all_done = [&] { return done_ == workers_.size(); };
      while (!one_done_.wait_for(lock, std::chrono::milliseconds(10), all_done)) copy_flags();
    }
    for (worker& each : workers_) each.thread.join();
    if (whole_.shared->sent == loop_flags::unknown) {
      for (worker& each : workers_) each.flags.sent = each.found.sent_to_receiver();
      count_sent();  // The caller announces the sum.
    }
    gather(found);
  }

 private:
  struct alignas(false_sharing_bytes) worker {
    loop_flags flags;
    loop_result found;
    std::exception_ptr thrown;
    std::jthread thread;
  };

  void run_worker(loop function, std::size_t index, const std::stop_token& unwinding) {
    const thread_share& share = shares_[index];
    worker& self = workers_[index];
    try {
      const std::stop_callback on_unwind(unwinding, [&] { self.flags.stop = true; });
      if (!try_move_to_cpus({&share.core, 1})) fail_to("pin a thread");
      loop_args own = for_thread(share, whole_);
      own.shared = &self.flags;
      if (own.observed != nullptr) own.observed += index;
      own.features.phase = own.features.burst_period / workers_.size() * index;
      function(own, self.found);
    } catch (...) {
      self.thrown = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    ++done_;
    failed_ = failed_ || self.thrown || self.found.problem.what != loop_error::kind::none;
    one_done_.notify_one();
  }

  void copy_flags() {
    loop_flags& outside = *whole_.shared;
    const bool peer_has_ended = outside.peer_sent != loop_flags::unknown;
    std::uint64_t progress = 0;
    for (std::size_t i = 0; i < workers_.size(); ++i) {
      loop_flags& inside = workers_[i].flags;
      progress += inside.progress;
      if (failed_ || outside.stop) inside.stop = true;
      if (peer_has_ended && i < outside.peer_sent_by_thread.size())
        inside.peer_sent = outside.peer_sent_by_thread[i];
    }
    outside.progress = progress;
    if (outside.sent == loop_flags::unknown) outside.sent = count_sent();
  }

  /// The total is unknown until every thread has finished sending. Also fills `sent_by_thread`.
  std::uint64_t count_sent() {
    std::vector<std::uint64_t>& parts = whole_.shared->sent_by_thread;
    parts.clear();
    std::uint64_t total = 0;
    for (const worker& each : workers_) {
      if (parts.emplace_back(each.flags.sent) == loop_flags::unknown) return loop_flags::unknown;
      total += parts.back();
    }
    return total;
  }

  void gather(loop_result& found) const {
    std::vector<const loop_result*> parts;
    for (std::size_t i = 0; i < workers_.size(); ++i) {
      if (workers_[i].thrown) std::rethrow_exception(workers_[i].thrown);
      const loop_result& part = *parts.emplace_back(&workers_[i].found);
      // An error in one thread stops the others. Report that error, and not their `stopped`.
      if (part.problem.what > loop_error::kind::stopped ||
          found.problem.what == loop_error::kind::none) {
        found.problem = part.problem;
        found.problem.qp_index += static_cast<std::uint32_t>(i * shares_[i].qps.size());
      }
    }
    add_threads(parts, found);
  }

  loop_args whole_;
  std::span<const thread_share> shares_;
  std::mutex mutex_;  ///< Guards the next two values.
  std::size_t done_ = 0;
  bool failed_ = false;
  std::condition_variable one_done_;
  std::vector<worker> workers_;  ///< Last, so that the threads end before the other members.
};

}  // namespace verbench::detail
