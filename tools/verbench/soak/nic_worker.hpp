#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "soak/counter_reader.hpp"
#include "soak/load.hpp"

namespace verbench::tools::soak {

struct nic_event {
  results::soak_event_kind kind;
  deadline time;
  std::string cause{};
  std::chrono::nanoseconds outage{};  ///< Only for a recovery.
};

/// Keeps one NIC under load, on a thread of its own. After any failure it connects again.
class nic_worker {
 public:
  /// `args` names one port at each end.
  explicit nic_worker(benchmark_arguments args);
  nic_worker(const nic_worker&) = delete;
  nic_worker& operator=(const nic_worker&) = delete;
  ~nic_worker() = default;  ///< It waits until `has_ended`.

  /// Whether a message has ever come back from the server.
  [[nodiscard]] bool has_begun() const { return has_begun_; }
  /// Why the last connection ended or could not be made.
  [[nodiscard]] std::optional<error> last_error() const;
  std::vector<nic_event> take_events();

  /// Asks the thread to validate the data in flight and end.
  void finish();
  /// Makes it give up on a server that does not answer.
  void abandon() { abandon_.request_stop(); }
  [[nodiscard]] bool has_ended() const { return has_ended_ && client_counters_.is_idle(); }

  load_meter& meter() { return meter_; }
  counter_reader& counters_of(role side) {
    return side == role::client ? client_counters_ : server_counters_;
  }

 private:
  void keep_loaded();
  void load_over(const soak_connection& connection);
  void share_connection(const soak_connection* connection);
  void record(nic_event event);

  benchmark_arguments args_;
  std::stop_source abandon_;
  std::atomic<bool> has_begun_ = false;
  std::atomic<bool> is_connected_ = false;
  std::atomic<bool> finishing_ = false;
  std::atomic<bool> has_ended_ = false;
  std::optional<deadline> down_since_;  ///< Only the load's thread uses it.
  load_meter meter_;

  mutable std::mutex mutex_;  ///< Guards the next two.
  std::vector<nic_event> events_;
  std::optional<error> last_error_;

  std::mutex connection_mutex_;  ///< Held for as long as `server_counters_` uses the connection.
  const soak_connection* connection_ = nullptr;

  counter_reader client_counters_;
  counter_reader server_counters_;
  std::jthread thread_;  ///< Last, so that it ends before the rest does.
};

}  // namespace verbench::tools::soak
