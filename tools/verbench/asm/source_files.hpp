#pragma once
// Our own headers, as files.

#include <string>
#include <string_view>

namespace verbench::tools::inspect {

/// The folder that holds verbench/: the checkout's or the installed one, whichever this program
/// belongs to.
std::string find_headers();

/// `source` with each of our headers in place of the first line that includes it.
std::string with_headers_pasted(std::string_view source);

}  // namespace verbench::tools::inspect
