#pragma once

#include <string_view>

namespace verbench::tools {

/// How verbench serve's error begins when it is serving another client. verbench suite waits when
/// it sees this text, so the text must stay the same in every release.
inline constexpr std::string_view busy_server = "the server is busy";

}  // namespace verbench::tools
