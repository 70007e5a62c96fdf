// A check to run before a job starts. It tests that this host's RDMA device transfers data
// correctly, at a bandwidth of at least LEAST_GBPS.
//   health_check [LEAST_GBPS]

#include <cstdlib>

#include <verbench/verbench.hpp>

namespace vb = verbench;
using writes = vb::benchmark<vb::test::bandwidth, vb::verb::write, vb::connection::rc,
                             vb::exchange::in_process, vb::knobs{.post_list = 1, .inline_size = 0}>;

int main(int argc, char** argv) try {
  const double least_gbps = argc > 1 ? std::strtod(argv[1], nullptr) : 0;
  // The first run checks every byte, and the second measures bandwidth. A run throws vb::error if
  // no port is active, if the traffic stalls, or if the data is wrong.
  writes::loopback({.iterations = 100, .data_validation = true, .timeout_s = 5});
  const vb::result run = writes::loopback({.iterations = 1000, .timeout_s = 5});

  const double gbps = run.rows[0].bandwidth->bytes_per_s * 8 / 1e9;
  const bool healthy = gbps >= least_gbps;
  fmt::print("{} is {}: {:.1f} Gb/s\n", run.local.device, healthy ? "healthy" : "too slow", gbps);
  return healthy ? 0 : static_cast<int>(vb::failure::missed_limit);
} catch (const vb::error& problem) {
  fmt::print(stderr, "RDMA is not usable: {}\nTry this: {}\n", problem.cause(), problem.remedy());
  return static_cast<int>(problem.kind());
}
