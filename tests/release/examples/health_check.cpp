// Before a job starts: does this host's RDMA device move bytes intact, and fast enough?
//   health_check [LEAST_GBPS]

#include <cstdlib>

#include <verbench/verbench.hpp>

namespace vb = verbench;
using writes = vb::benchmark<vb::test::bandwidth, vb::verb::write, vb::connection::rc,
                             vb::exchange::in_process, vb::knobs{.post_list = 1, .inline_size = 0}>;

int main(int argc, char** argv) try {
  const double least_gbps = argc > 1 ? std::strtod(argv[1], nullptr) : 0;
  // Either run throws, and says why, if there is no active port, a stall or a wrong byte.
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
