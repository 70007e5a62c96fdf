#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "asm/assembly.hpp"

namespace verbench::tools::inspect {

/// The files that instructions come from. Each is read once.
class sources {
 public:
  /// Without its indentation. Empty if the file cannot be read.
  std::string_view line_at(const place& where);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace verbench::tools::inspect
