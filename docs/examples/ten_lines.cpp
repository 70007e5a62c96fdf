#include <verbench/verbench.hpp>
namespace vb = verbench;
using bench =
    vb::benchmark<vb::test::latency, vb::verb::write, vb::connection::rc, vb::exchange::tcp>;

int main(int argc, char** argv) try {
  auto result =
      argc > 1 ? bench::connect(argv[1], {.size = 64, .iterations = 100'000}) : bench::listen();
  fmt::print("median {:.2f} us\n", result.rows[0].latency->median_us);
} catch (const vb::error& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
