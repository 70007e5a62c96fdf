#include "bench/run_benchmark.hpp"

#include <verbench/any_benchmark.hpp>

#include "bench/no_effect.hpp"
#include "rails/concurrent_runs.hpp"

namespace verbench::tools {
namespace {

peer_options peer_options_for(const benchmark_arguments& args) {
  peer_options peer{.control_by_rdma_cm = args.control_by_rdma_cm,
                    .reports_gigabits = args.output.look.unit == report::bandwidth_unit::gigabits,
                    .skips_versions = args.skips_versions};
  peer.on_perftest = [&](options& own) {
    if (args.host && args.control_by_tcp && !args.skips_versions)
      throw_usage("the server is stock perftest", "leave --control_by_tcp out");
    if (names_many_devices(own.device)) {
      throw_usage("the client is stock perftest, which cannot run on several NICs at once",
                  "run verbench there, or give -d one NIC");
    }
    drop_for_stock_peer(args, own);
  };
  peer.on_request = [&](options& own, variant_id variant, const options& client) {
    if (names_many_devices(args.opts.device) && !client.shared_start && own.on_notice)
      own.on_notice("only one NIC is tested, because the client's -d does not name several");
    drop_for_client(args, own, variant, client);
  };
  return peer;
}

void run_with(const benchmark_arguments& args, const options& opts, const peer_options& peer,
              variant_list variants, result& run) {
  const any_benchmark test(variants, args.variant, opts, peer);
  if (args.standalone_role) return test.standalone(*args.standalone_role, run);
  if (args.loopback) return test.loopback(run);
  if (args.host) return test.connect(*args.host, run);
  test.listen(run);
}

}  // namespace

void run_benchmark(const benchmark_arguments& args, variant_list variants, result& run) {
  run_with(args, args.opts, peer_options_for(args), variants, run);
}

void run_benchmark(const benchmark_arguments& args, variant_list variants, result& run,
                   std::vector<nic_run>& nics) {
  peer_options peer = peer_options_for(args);
  const bool pairs = names_many_devices(args.opts.device) || args.opts.peer_device == same_rail;
  if (pairs && (args.host || args.loopback)) {
    const rail_runner run_one = [&](std::size_t /*index*/, const options& opts, result& into) {
      run_with(args, opts, peer, variants, into);
    };
    return run_on_rails(pair_rails(args.host, args.control_by_rdma_cm, args.variant, args.opts),
                        args.opts, run_one, run, nics);
  }
  accept_rail_clients(
      peer, {variants, args.variant, args.opts, [&] { check_many_nics(args); }, run, nics});
  run_with(args, args.opts, peer, variants, run);
}

}  // namespace verbench::tools
