#pragma once

#include <string_view>

namespace verbench::tools::serving {

/// The start of the cause with which a client is turned away. A suite knows it, and waits its turn,
/// so it must stay the same in every release.
inline constexpr std::string_view busy_server = "the server is busy";

}  // namespace verbench::tools::serving
