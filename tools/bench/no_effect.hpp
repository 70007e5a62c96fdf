#pragma once
// perftest runs a line that has flags with no effect, and people give one line to every program.
// So such flags are taken out here, each with a notice, before the library or a peer sees them.
// With --strict they stay, and the library refuses them.

#include <verbench/config/options.hpp>
#include <verbench/verbs/port.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// Those that would imply others, or that never reach `asked.wanted`. Adds to `asked.notices`.
void drop_before_implications(benchmark_arguments& asked);

/// The rest of those that the command line alone shows. Adds to `asked.notices`.
void drop_for_test(benchmark_arguments& asked);

/// Those that mean nothing on any port that this side may use.
void drop_for_ports(benchmark_arguments& asked);

/// A server's `own`, once its client has named the test.
void drop_for_client(const benchmark_arguments& asked, options& own, variant_id variant,
                     const options& client);

/// Those that a stock peer ignores, and that both sides must treat alike.
void drop_for_stock_peer(const benchmark_arguments& asked, options& own,
                         const detail::port& device);

}  // namespace verbench::tools
