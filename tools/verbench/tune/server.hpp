#pragma once

#include "tune/arguments.hpp"

namespace verbench::tools::tuning {

/// Waits for one client of verbench tune, and serves its runs until the client is done.
void run_server(order given);

}  // namespace verbench::tools::tuning
