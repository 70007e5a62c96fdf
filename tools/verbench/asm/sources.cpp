#include "asm/sources.hpp"

#include <fstream>

#include "asm/text.hpp"

namespace verbench::tools::inspect {

std::string_view sources::line_at(const place& where) {
  const auto [entry, is_new] = files_.try_emplace(where.file);
  std::vector<std::string>& lines = entry->second;
  if (is_new) {
    std::ifstream file(where.file);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
  }
  if (where.line == 0 || where.line > lines.size()) return {};
  return trimmed(lines[where.line - 1]);
}

}  // namespace verbench::tools::inspect
