#pragma once

#include <stop_token>

namespace verbench::tools {

/// The first SIGINT, SIGTERM or SIGHUP requests a stop through the token. A second one exits at
/// once. Call this before starting any thread, so that all threads inherit the signal mask.
std::stop_token stop_on_signals();

}  // namespace verbench::tools
