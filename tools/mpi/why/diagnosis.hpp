#pragma once
// From the same traffic by verbs and by MPI to the layer that is at fault.

#include <optional>
#include <string>
#include <vector>

#include <verbench/measure/result.hpp>

namespace verbench::tools::mpi::why {

struct port_traffic {
  std::string port;  ///< Such as "mlx5_0 port 1".
  std::vector<counter> counters;
};

/// One layer's ping-pong and stream, as rank 0 saw them.
struct layer_result {
  double latency_us = 0;
  double gbps = 0;
  std::vector<port_traffic> ports;  ///< Around the stream.
};

struct measurements {
  layer_result verbs;          ///< It has the one port that it used.
  layer_result mpi;            ///< It has every port, since MPI may choose another.
  std::uint64_t messages = 0;  ///< In each stream.
  bool one_host = false;
  double allowed_ratio = 2;
};

struct diagnosis {
  std::string text;
  int exit_code = 0;
};

std::string heading();
std::string verbs_line(const layer_result& verbs, std::uint64_t messages);
diagnosis broken_verbs(const std::string& why);

/// MPI's line, and the verdict.
diagnosis diagnose(const measurements& measured);

}  // namespace verbench::tools::mpi::why
