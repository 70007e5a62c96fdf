#pragma once
// Reading the library's headers, and the source lines that instructions come from.

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/error.hpp>

#include "asm/assembly.hpp"
#include "asm/text.hpp"

namespace verbench::tools::assembly {

/// Reads each source file once.
class source_cache {
 public:
  /// The line without its indentation. Empty if the file cannot be read.
  std::string_view line_at(const source_line& where) {
    const auto [entry, is_new] = files_.try_emplace(where.file);
    std::vector<std::string>& lines = entry->second;
    if (is_new) {
      std::ifstream file(where.file);
      for (std::string line; std::getline(file, line);) lines.push_back(line);
    }
    if (where.line == 0 || where.line > lines.size()) return {};
    return trimmed(lines[where.line - 1]);
  }

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

namespace fs = std::filesystem;

inline std::string read_header(const fs::path& path) {
  std::ifstream file(path);
  std::string text;
  if (!std::getline(file, text, '\0')) detail::fail_to("read " + path.string());
  return text;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the headers nest.
inline std::string pasted(std::string_view source, const fs::path& folder,
                          std::set<std::string>& seen) {
  std::string text;
  while (!source.empty()) {
    std::string_view line = take_until(source, "\n");
    if (line.starts_with("#include <verbench/")) {
      take_until(line, "<");
      const std::string header(take_until(line, ">"));
      if (seen.insert(header).second) text += pasted(read_header(folder / header), folder, seen);
    } else if (line != "#pragma once" && !(line.empty() && text.ends_with("\n\n"))) {
      text.append(line) += '\n';
    }
  }
  return text;
}

/// The folder that holds verbench/: in the checkout for a build, or under the prefix if installed.
inline std::string find_headers() {
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  std::string folder;
  if (std::ifstream path_file(here / "asm" / "headers.path"); !std::getline(path_file, folder))
    folder = (here / HEADERS_INSTALL_DIR).lexically_normal();
  if (!fs::exists(fs::path(folder) / "verbench" / "kernel"))
    throw_failure("verbench's headers are missing from " + folder, "install verbench again");
  return folder;
}

/// Replaces the first #include of each verbench header with that header's text.
inline std::string with_headers_pasted(std::string_view source) {
  std::set<std::string> seen;
  return pasted(source, find_headers(), seen);
}

}  // namespace verbench::tools::assembly
