// A complete benchmark program. It listens on no TCP port, so several copies can run at once.

#include <verbench/verbench.hpp>

using namespace verbench;
using bench = benchmark<test::latency, verb::write, connection::rc, exchange::in_process>;

int main() try {
  const result run = bench::loopback({.size = 64, .iterations = 10});
  fmt::print("ran on {}\n", run.local.device);
  return run.rows.at(0).latency->median_us > 0 ? 0 : 1;
} catch (const error& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
