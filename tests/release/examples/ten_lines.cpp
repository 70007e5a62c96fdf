#include <verbench/verbench.hpp>
using namespace verbench;
using bench = benchmark<test::latency, verb::write, connection::rc, exchange::tcp>;

int main(int argc, char** argv) try {
  auto run = argc > 1 ? bench::connect(argv[1], {.size = 64}) : bench::listen();
  fmt::print("median {:.2f} us\n", run.rows[0].latency->median_us);
} catch (const std::exception& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
