#pragma once

#include <vector>

#include "bench/arguments.hpp"
#include "rails/pairing.hpp"

namespace verbench::tools {

/// The rails of -d, between this host and `args.host`.
inline std::vector<rail> pair_rails(const benchmark_arguments& args) {
  return pair_rails(args.host, args.control_by_rdma_cm, args.variant, args.opts);
}

}  // namespace verbench::tools
