#pragma once
// Reading the library's headers, and the source lines that instructions come from.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "asm/assembly.hpp"

namespace verbench::tools::assembly {

/// The folder that holds verbench/: in the checkout for a build, or under the prefix if installed.
std::string find_headers();

/// Replaces the first #include of each verbench header with that header's text.
std::string with_headers_pasted(std::string_view source);

/// Reads each source file once.
class source_cache {
 public:
  /// The line without its indentation. Empty if the file cannot be read.
  std::string_view line_at(const source_line& where);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace verbench::tools::assembly
