#pragma once
// A soak's load on one NIC: full rate in both directions, with every byte validated.
//
// No CPU can compare 50 GB/s, so the data goes round in a circle instead. Each QP writes a message
// to the server, reads it back, and later writes what it has read. A byte that is damaged once
// therefore stays damaged, and one look now and then covers all the traffic since the start.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>

#include <verbench/error.hpp>
#include <verbench/measure/histogram.hpp>
#include <verbench/os/wait.hpp>

#include "remote/soak_session.hpp"
#include "results/model/soak.hpp"

namespace verbench::tools::soak {

/// What the load's thread has measured, for another thread to take.
class load_meter {
 public:
  void add_message(std::uint32_t bytes) { bytes_.fetch_add(bytes, std::memory_order_relaxed); }
  void add_probe(std::chrono::nanoseconds round_trip);

  /// The figures since the last call.
  results::nic_interval take();

 private:
  std::atomic<std::uint64_t> bytes_ = 0;  ///< Of both directions.
  deadline taken_at_ = detail::steady_now();
  std::mutex mutex_;
  detail::histogram round_trips_ns_;
};

/// The NIC completed its WRs without an error, and the data is wrong.
struct corrupt_data : error {
  using error::error;
};

struct load_control {
  load_meter& meter;
  const std::atomic<bool>& finishing;  ///< Set to end the load.
  std::function<void()> on_first_round_trip;
  deadline last_round_trip{};  ///< When a message last came back from the server.
};

/// Runs until `control.finishing` is set. The last QP carries the latency probe, and the others the
/// load. Throws `corrupt_data`, or another `error` when the connection has failed.
void run_load(const soak_connection& connection, load_control& control);

}  // namespace verbench::tools::soak
