#include "bench/run_benchmark.hpp"

#include <verbench/any_benchmark.hpp>

#include "bench/no_effect.hpp"

namespace verbench::tools {

void run_benchmark(const benchmark_arguments& args, variant_list variants, result& run) {
  peer_options peer{.control_by_rdma_cm = args.control_by_rdma_cm,
                    .reports_gigabits = args.output.look.unit == report::bandwidth_unit::gigabits,
                    .skips_versions = args.skips_versions};
  peer.on_perftest = [&](options& own) {
    if (args.host && args.control_by_tcp && !args.skips_versions)
      throw_usage("the server is stock perftest", "leave --control_by_tcp out");
    drop_for_stock_peer(args, own);
  };
  peer.on_request = [&](options& own, variant_id variant, const options& client) {
    drop_for_client(args, own, variant, client);
  };

  const any_benchmark test(variants, args.variant, args.opts, peer);
  if (args.standalone_role) return test.standalone(*args.standalone_role, run);
  if (args.loopback) return test.loopback(run);
  if (args.host) return test.connect(*args.host, run);
  test.listen(run);
}

}  // namespace verbench::tools
