#pragma once

#include "tune/arguments.hpp"

namespace verbench::tools::tune {

/// Waits for one client of verbench tune, and serves its runs until the client is done.
void run_server(arguments args);

}  // namespace verbench::tools::tune
