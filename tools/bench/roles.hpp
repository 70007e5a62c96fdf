#pragma once
// The one copy of the protocol that all programs share.

#include <verbench/kernel/compiled.hpp>
#include <verbench/measure/result.hpp>

#include "bench/request.hpp"

namespace verbench::tools {

/// One whole run, as the client, the server or both. `run` keeps its rows after a failure.
void play_role(const request& asked, detail::repertoire variants, result& run);

}  // namespace verbench::tools
