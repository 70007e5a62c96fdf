#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace verbench::tools {

/// Reads up to `max` bytes of a file or pipe, without any byte-order mark. `what` names the file in
/// errors. Fails if a pipe delivers nothing for `timeout`.
std::string read_start_of(const std::filesystem::path& path, std::string_view what, std::size_t max,
                          std::chrono::milliseconds timeout = std::chrono::seconds(10));

/// Whether `path` is a device or pipe, such as /dev/stdout or `-`, which rename cannot replace.
bool is_stream(const std::filesystem::path& path);

/// Call before a run. Throws if `path` is not writable, or is an input that `read_start_of` has
/// read. If `path` is `-`, reserves stdout.
void check_writable(std::string_view flag, const std::filesystem::path& path);

/// `as_before` keeps the mode of the old file, and leaves that of a new one to the umask.
enum class readers : std::uint8_t { as_before, everyone };

/// Replaces the file atomically: on failure, the old file stays.
void write_whole_file(const std::filesystem::path& path, std::string_view text,
                      readers allowed = readers::as_before);

}  // namespace verbench::tools
