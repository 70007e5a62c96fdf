#include "bench/run_benchmark.hpp"

#include <verbench/any_benchmark.hpp>

#include "bench/no_effect.hpp"

namespace verbench::tools {

void run_benchmark(const benchmark_arguments& asked, variant_list variants, result& run) {
  peer_options peer{.control_by_rdma_cm = asked.control_by_rdma_cm,
                    .reports_gigabits = asked.output.look.unit == report::bandwidth_unit::gigabits,
                    .skips_versions = asked.skips_versions};
  peer.on_perftest = [&](options& own) {
    if (asked.host && asked.control_by_tcp && !asked.skips_versions)
      throw_usage("the server is stock perftest", "leave --control_by_tcp out");
    drop_for_stock_peer(asked, own);
  };
  peer.on_request = [&](options& own, variant_id variant, const options& client) {
    drop_for_client(asked, own, variant, client);
  };

  const any_benchmark test(variants, asked.variant, asked.opts, peer);
  if (asked.standalone_role) return test.standalone(*asked.standalone_role, run);
  if (asked.loopback) return test.loopback(run);
  if (asked.host) return test.connect(*asked.host, run);
  test.listen(run);
}

}  // namespace verbench::tools
