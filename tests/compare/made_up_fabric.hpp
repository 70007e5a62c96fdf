#pragma once
// Fabric results with figures that the tests choose.

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "results/model/fabric.hpp"

namespace made_up {

using verbench::tools::results::rank_number;
using verbench::tools::results::saved_fabric;
using verbench::tools::results::saved_pair;

/// It has every key.
inline constexpr std::string_view fabric_document = R"({"schema":1,"kind":"fabric",
  "verbench":"0.1.0","started":"2026-01-31T12:00:00Z","status":"failed",
  "error":{"cause":"a run failed","remedy":"","exit_code":1},"test":"ib_write_bw RC",
  "pattern":"all-pairs","rounds":3,"size_bytes":65536,"figure":"gbps","symmetric":false,
  "reference":91.2,"tolerance_percent":25,"options":{"tx_depth":128},"mpi":"Open MPI v4.1.4",
  "ranks":[{"rank":0,"problem":null,"host":"a","device":"mlx5_0","port":1},
           {"rank":1,"problem":null,"host":"b","device":"mlx5_1","port":2},
           {"rank":2,"problem":"no RDMA device","host":"c"}],
  "outliers":[{"kind":"direction","ranks":[1,0],"failed":false,"text":"b to a is slow."}],
  "rows":[{"from":0,"to":1,"values":[91.25,90]},
          {"from":1,"to":0,"values":[],"error":"timed out","again":40},
          {"from":0,"to":2,"values":[7],"probe":true}]})";

/// Each rank has a host of its own, and every pair 100 Gb/s.
inline saved_fabric healthy_fabric(rank_number ranks) {
  saved_fabric made;
  made.test = "ib_write_bw RC";
  made.pattern = "all-pairs";
  made.reference = 100;
  made.tolerance_percent = 25;
  for (rank_number from = 0; from < ranks; ++from) {
    made.ranks.push_back({{{"host", "node" + std::to_string(from)},
                           {"device", "mlx5_0"},
                           {"port", "1"},
                           {"firmware", "20"}}});
    for (rank_number to = 0; to < ranks; ++to) {
      if (to != from) made.pairs.push_back({from, to, {100}});
    }
  }
  return made;
}

/// A ping-pong of 100 us.
inline saved_fabric healthy_latencies(rank_number ranks) {
  saved_fabric made = healthy_fabric(ranks);
  made.which = verbench::tools::results::figure::median_us;
  made.symmetric = true;
  std::erase_if(made.pairs, [](const saved_pair& pair) { return pair.from > pair.to; });
  return made;
}

inline saved_pair& pair_in(saved_fabric& fabric, rank_number from, rank_number to) {
  return *std::ranges::find_if(
      fabric.pairs, [&](const saved_pair& pair) { return pair.from == from && pair.to == to; });
}

inline void scale_rank(saved_fabric& fabric, rank_number rank, double factor) {
  for (saved_pair& pair : fabric.pairs) {
    if (pair.from == rank || pair.to == rank) pair.values[0] *= factor;
  }
}

inline verbench::tools::results::saved_result as_result(saved_fabric fabric) {
  verbench::tools::results::saved_result made;
  made.source = "fabric.json";
  made.kind = verbench::tools::results::origin::fabric;
  made.fabric = std::make_shared<const saved_fabric>(std::move(fabric));
  return made;
}

}  // namespace made_up
