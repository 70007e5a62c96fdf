// Runs one side of ib_write_bw against stock perftest, and prints the result as JSON.
//
//   perftest_peer PORT         is the server for: ib_write_bw -p PORT -s 4096 -n 500 HOST
//   perftest_peer PORT HOST    is the client for: ib_write_bw -p PORT -s 4096 -n 500

#include <exception>
#include <string>

#include <verbench/exchange/tcp.hpp>
#include <verbench/perftest.hpp>
#include <verbench/report/json.hpp>

namespace vb = verbench;
using bench = vb::with_perftest<
    vb::benchmark<vb::test::bandwidth, vb::verb::write, vb::connection::rc, vb::exchange::tcp>>;

int main(int argc, char** argv) try {
  if (argc < 2) vb::throw_usage("usage: perftest_peer PORT [HOST]");
  // perftest does not say which test it runs, so these must match its flags.
  const vb::options opts{.size = 4096, .iterations = 500, .control_port = std::stoul(argv[1])};
  const vb::result run = argc > 2 ? bench::connect(argv[2], opts) : bench::listen(opts);
  fmt::print("{}", vb::report::dump(vb::report::as_json(run)));
} catch (const std::exception& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
