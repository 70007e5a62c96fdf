// Compiled with each side of a pair from `check`: one must fail, and its twin must compile.

#include <verbench/benchmark.hpp>
#include <verbench/exchange/rdma_cm.hpp>
#include <verbench/exchange/tcp.hpp>

using namespace verbench;

#ifndef VARIANT
#define VARIANT test::latency, verb::send, connection::rc, exchange::tcp
#endif

template <class Bench>
result serve() {  // NOLINT(misc-use-internal-linkage)
  if constexpr (Bench::id.alone) {
    return Bench::alone(role::server, {});
  } else {
    return Bench::listen();
  }
}

template result serve<benchmark<VARIANT>>();
