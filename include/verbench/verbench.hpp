#pragma once
// The whole library. Names in `verbench::detail` may change in any release.

#include <verbench/benchmark.hpp>
#include <verbench/error.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/exchange/rdma_cm.hpp>
#include <verbench/exchange/tcp.hpp>
#include <verbench/kernel.hpp>
#include <verbench/report/banner.hpp>
#include <verbench/report/table.hpp>
#include <verbench/variant/matrix.hpp>
#include <verbench/version.hpp>
