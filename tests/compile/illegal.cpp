// Compiled with each side of a pair from `check`: one must fail, and its twin must compile.

#include <verbench/exchange/rdma_cm.hpp>
#include <verbench/exchange/tcp.hpp>
#include <verbench/protocol/benchmark.hpp>

using namespace verbench;

#ifndef VARIANT
#define VARIANT test::latency, verb::send, connection::rc, exchange::tcp
#endif

result serve() { return benchmark<VARIANT>::listen(); }  // NOLINT(misc-use-internal-linkage)
