#pragma once

#include <filesystem>
#include <string_view>

namespace verbench::tools {

/// Refuses a path that could not be written, before a run is spent on it.
void check_writable(std::string_view flag, const std::filesystem::path& path);

/// Writes a whole file or leaves the old one.
void write_whole_file(const std::filesystem::path& path, std::string_view text);

}  // namespace verbench::tools
