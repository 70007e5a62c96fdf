#pragma once
// perftest accepts flags that have no effect, and scripts give the same flags to every program.
// These functions drop such flags, each with a notice, before the library or a peer sees them.
// With --strict the flags stay, and the library refuses them.

#include <verbench/config/options.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// Drops flags that would imply other flags, or that are not options. Adds to `args.notices`.
void drop_before_implications(benchmark_arguments& args);

/// Drops options that do not suit the variant or the other options. Adds to `args.notices`.
void drop_for_test(benchmark_arguments& args);

/// Drops options that mean nothing on any port that this side may use.
void drop_for_ports(benchmark_arguments& args);

/// Drops a server's `own` options that do not suit the test which its client asks for.
void drop_for_client(const benchmark_arguments& args, options& own, variant_id variant,
                     const options& client);

/// Drops options that stock perftest ignores, so that both sides run the same test.
void drop_for_stock_peer(const benchmark_arguments& args, options& own);

}  // namespace verbench::tools
