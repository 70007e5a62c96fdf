#pragma once

#include <string_view>

namespace verbench::tools {

/// Turns bad_alloc in a destructor, and SIGXFSZ, into a message and exit code 1 instead of a crash.
/// Only the first call has an effect.
void install_shortage_handlers(std::string_view program);

}  // namespace verbench::tools
