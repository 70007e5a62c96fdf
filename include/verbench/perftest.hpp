#pragma once
// Runs a `benchmark<>` against stock perftest.

#include <string>
#include <utility>

#include <verbench/any_benchmark.hpp>
#include <verbench/benchmark.hpp>

namespace verbench {

/// The `connect` and `listen` of `Benchmark`, for a peer that may be stock perftest or verbench.
/// perftest does not say which test it runs, so its flags must match `Benchmark` and the options.
template <class Benchmark>
  requires requires { Benchmark::listen(); }
class with_perftest {
 public:
  static result connect(const std::string& host, const options& opts = {}, peer_options peer = {}) {
    result run;
    make(opts, std::move(peer)).connect(host, run);
    return run;
  }

  static result listen(const options& opts = {}, peer_options peer = {}) {
    result run;
    make(opts, std::move(peer)).listen(run);
    return run;
  }

 private:
  static any_benchmark make(const options& opts, peer_options peer) {
    static constexpr compiled_variant only = Benchmark::compiled();
    peer.control_by_rdma_cm = peer.control_by_rdma_cm || Benchmark::id.rdma_cm;
    return {{&only, 1}, Benchmark::id, opts, std::move(peer)};
  }
};

}  // namespace verbench
