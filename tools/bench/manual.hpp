#pragma once
// The documentation that is generated from the list of flags.

#include <string>

#include "bench/arguments.hpp"

namespace verbench::tools {

std::string help_for(const program_info& program);
std::string manual_page_for(const program_info& program);
std::string bash_completion_for(const program_info& program);
/// docs/options.md
std::string options_in_markdown();

}  // namespace verbench::tools
