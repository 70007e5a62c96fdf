#pragma once

#include <string_view>

namespace verbench::tools {

/// Makes running out of memory or of file size end in a message and exit code 1, where it would
/// end in a signal. Only the first call counts.
void expect_shortages(std::string_view program);

}  // namespace verbench::tools
