// A key-value store: 95% GETs of 64 bytes and 5% PUTs of 1 KiB, on popular keys of a 64 MiB table.
// Prints its latency against its load, with the client and the server in this process.

#include <verbench/verbench.hpp>

namespace vb = verbench;
using store = vb::benchmark<vb::test::bandwidth, vb::verb::mix<vb::verb::read, vb::verb::write>,
                            vb::connection::rc, vb::exchange::in_process>;

int main() try {
  const vb::result run = store::loopback({
      .iterations = 50'000,
      .working_set_bytes = 64 << 20,
      .access = vb::access_pattern::zipf,
      .mix = {{vb::verb_kind::read, 64, 95}, {vb::verb_kind::write, 1024, 5}},
      .load_sweep = true,
  });
  fmt::print("{:>12} {:>10} {:>10} {:>10}\n", "requests/s", "p50 us", "p99 us", "p99.9 us");
  for (const vb::row& step : run.rows) {
    if (!step.load || step.load->overloaded || !step.latency) continue;
    const vb::latency_figures& time = *step.latency;
    fmt::print("{:12.0f} {:10.2f} {:10.2f} {:10.2f}\n", time.round_trips_per_s, time.median_us,
               time.p99_us, time.p99_9_us);
  }
} catch (const std::exception& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
