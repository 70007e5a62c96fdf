#pragma once

#include <span>
#include <string>
#include <string_view>

namespace verbench::tools {

/// The one of `known` that the fewest edits make of `typed`.
std::string nearest(std::string_view typed, std::span<const std::string> known);

}  // namespace verbench::tools
