#pragma once
// The log of a soak with figures that the tests choose, from the command's own writer.

#include <chrono>
#include <string>
#include <utility>

#include "results/json/soak.hpp"

namespace made_up {

namespace results = verbench::tools::results;

/// It starts on 2026-01-31 at 12:00:00 UTC. Every NIC carries 380 Gb/s unless a test changes
/// `next`.
class soak {
 public:
  explicit soak(const results::soak_start& start) : text(log_line(start)), summary_(start) {
    reset();
  }
  explicit soak(std::size_t nics = 2) : soak(start_with(nics)) {}

  static results::soak_start start_with(std::size_t nics) {
    results::soak_start start{.time = at(0), .host = "node1", .peer = "node2", .size_bytes = 65536};
    for (std::size_t nic = 0; nic < nics; ++nic) {
      const std::string name = "mlx5_" + std::to_string(nic);
      start.nics.push_back({name, 1, name, 1, 400});
    }
    return start;
  }

  static results::wall_time at(double seconds) {
    return std::chrono::system_clock::from_time_t(1769860800) +
           std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  }

  /// Adds intervals of a second until `seconds` have passed. The first has the figures of `next`.
  soak& run_until(double seconds) {
    while (summary_.elapsed_s() < seconds) {
      const double end_s = summary_.elapsed_s() + 1;
      const results::soak_interval interval{at(end_s), end_s, 1, next};
      summary_.add(interval);
      text += log_line(interval);
      reset();
    }
    return *this;
  }

  /// An outage of 0.5 s in the next interval.
  soak& flap(std::size_t nic, const std::string& cause = "the port went down") {
    const double now_s = summary_.elapsed_s();
    add({results::soak_event_kind::outage, nic, at(now_s + 0.25), now_s + 0.25, cause});
    add({results::soak_event_kind::recovery, nic, at(now_s + 0.75), now_s + 0.75, "", 0.5});
    next.at(nic).gbps /= 2;
    return run_until(now_s + 1);
  }

  void add(const results::soak_event& event) {
    summary_.add(event);
    text += log_line(event, summary_.start());
  }

  /// The whole log, with `problem` or else the soak's own verdict.
  [[nodiscard]] std::string ended(const std::optional<verbench::error>& problem = {},
                                  bool interrupted = false) const {
    const double now_s = summary_.elapsed_s();
    return text + log_line({at(now_s), now_s, interrupted, problem ? problem : summary_.verdict()},
                           summary_);
  }

  std::string text;  ///< The log so far.
  std::vector<results::nic_interval> next;

 private:
  void reset() { next.assign(summary_.start().nics.size(), {380, 100, 5, 9, 20}); }

  results::soak_summary summary_;
};

}  // namespace made_up
