#pragma once

#include <stop_token>

namespace verbench::tools {

/// The first Ctrl-C, SIGTERM or hang-up ends the run in good order. A second one ends the process.
/// Call it before any other thread starts, since they must block these signals too.
std::stop_token stop_on_signals();

}  // namespace verbench::tools
