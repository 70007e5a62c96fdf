#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "remote/rails.hpp"
#include "soak/arguments.hpp"
#include "soak/nic_worker.hpp"

namespace verbench::tools::soak {

/// The NICs of one soak, whose figures and events it turns into the records of the log.
class nic_group {
 public:
  nic_group() = default;
  nic_group(const nic_group&) = delete;
  nic_group& operator=(const nic_group&) = delete;
  ~nic_group() { finish(); }

  /// Returns once every NIC carries its load. Throws if one cannot begin, which is no outage.
  void begin(const arguments& args);

  [[nodiscard]] const results::soak_start& start() const { return start_; }
  [[nodiscard]] double elapsed_s() const { return seconds_at(detail::steady_now()); }

  /// Ends the interval now. The last one waits for counters that others leave to the next.
  results::soak_interval take_interval(bool is_last);
  std::vector<results::soak_event> take_events();
  /// Why a NIC that is in an outage cannot connect.
  [[nodiscard]] std::optional<error> last_error_of(std::size_t nic) const {
    return workers_[nic].last_error();
  }

  /// Ends the load, and validates the last of the data. Returns an error if a NIC is stuck in its
  /// driver.
  std::optional<error> finish();

 private:
  void await_load(const options& opts);
  void check_counters(std::span<const rail> rails);
  /// How long it can take until a connection's failure shows.
  [[nodiscard]] std::chrono::seconds longest_silence() const;
  [[nodiscard]] double seconds_at(deadline time) const;
  [[nodiscard]] std::vector<counter> notable(std::vector<counter> increases) const;

  std::unique_ptr<std::deque<nic_worker>> owned_workers_ =
      std::make_unique<std::deque<nic_worker>>();
  std::deque<nic_worker>& workers_ = *owned_workers_;
  results::soak_start start_;
  deadline began_;
  double last_interval_end_s_ = 0;
};

}  // namespace verbench::tools::soak
