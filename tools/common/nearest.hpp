#pragma once

#include <span>
#include <string>
#include <string_view>

namespace verbench::tools {

/// The word of `known` that is most like `typed`, for "did you mean" messages.
std::string nearest(std::string_view typed, std::span<const std::string> known);

}  // namespace verbench::tools
