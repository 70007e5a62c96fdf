#pragma once
// A port's run to itself. It may hang or crash, so it runs in a child, one for each port.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "check/expectations.hpp"
#include "check/observation.hpp"
#include "common/forked_call.hpp"

namespace verbench::tools::check {

/// Lets the children of this process begin their timed runs together.
class start_barrier {
 public:
  /// No child waits beyond `latest`, because another may hang before it arrives.
  start_barrier(std::size_t children, deadline latest);
  start_barrier(const start_barrier&) = delete;
  start_barrier& operator=(const start_barrier&) = delete;
  ~start_barrier();

  /// Only the first call in each process counts.
  void arrive();
  void wait() const;

 private:
  std::atomic<std::size_t>* absent_;  ///< In memory that the children share.
  deadline latest_;
  bool has_arrived_ = false;
};

struct loopback_report {
  static constexpr std::uint8_t kind = 1;
  std::string step{};
  std::optional<setback> problem{};
  loopback_figures figures{};
  static void fields(auto& m, auto visit) { visit(m.step, m.problem, m.figures); }
};

/// Checks every byte of 2 MiB, if this is the port's first run, and then measures the bandwidth for
/// a second.
void run_loopback(const observed_port& port, loopback_memory memory, start_barrier& barrier,
                  loopback_report& found, const announcer& start);

}  // namespace verbench::tools::check
