#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace verbench::tools {

/// Up to `most` bytes of a file or a pipe, after any byte-order mark. A refusal calls it `what`.
/// A pipe may be silent for `patience` at a time.
std::string read_start_of(const std::filesystem::path& path, std::string_view what,
                          std::size_t most,
                          std::chrono::milliseconds patience = std::chrono::seconds(10));

/// A device or a pipe, such as /dev/stdout or `-`, which is written to and not replaced.
bool is_stream(const std::filesystem::path& path);

/// Refuses a path that could not be written, or that `read_start_of` has read, before a run is
/// spent on it. The path `-` is stdout, which is then kept free of all else.
void check_writable(std::string_view flag, const std::filesystem::path& path);

/// Writes a whole file or leaves the old one.
void write_whole_file(const std::filesystem::path& path, std::string_view text);

}  // namespace verbench::tools
