#pragma once
// Compares the same traffic over verbs and over MPI, and says which layer is at fault.

#include <string>
#include <vector>

#include <verbench/measure/result.hpp>

namespace verbench::tools::mpi::why {

struct port_traffic {
  std::string port;  ///< Such as "mlx5_0 port 1".
  std::vector<counter> counters;
};

/// The ping-pong and stream results of one layer, measured on rank 0.
struct layer_result {
  double latency_us = 0;
  double gbps = 0;
  std::vector<port_traffic> ports;  ///< Counter increases during the stream.
};

struct measurements {
  layer_result verbs;          ///< Lists only the port that the test used.
  layer_result mpi;            ///< Lists every port, since MPI may choose another.
  std::uint64_t messages = 0;  ///< In each stream.
  bool one_host = false;
  double allowed_ratio = 2;
};

struct diagnosis {
  std::string text;
  int exit_code = 0;
};

/// The table's heading, and its row for verbs.
std::string verbs_text(const layer_result& verbs, std::uint64_t messages);

/// The table row for MPI, followed by the verdict.
diagnosis diagnose(const measurements& measured);

}  // namespace verbench::tools::mpi::why
