#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <verbench/os/wait.hpp>

namespace verbench::tools {

/// Reads a file or pipe piece by piece, without any byte-order mark. `what` names the file in
/// errors. Fails if a pipe delivers nothing for `timeout`. A view lasts until the next call.
class file_reader {
 public:
  file_reader(const std::filesystem::path& path, std::string_view what,
              std::chrono::milliseconds timeout = std::chrono::seconds(10));

  /// The next `max` bytes, or all that is left. They stay unread.
  std::string_view peek(std::size_t max);
  /// The next line without its newline, cut to `max` bytes. Empty at the end of the file.
  std::optional<std::string_view> next_line(std::size_t max);

 private:
  /// False at the end of the file.
  bool read_more();
  [[noreturn]] void fail(std::string_view cause) const;

  std::string what_;
  std::chrono::milliseconds timeout_;
  detail::descriptor file_;
  std::string buffer_;
  std::size_t used_ = 0;  ///< The start of `buffer_` that has been read.
};

/// The first `max` bytes, as `file_reader` reads them.
std::string read_start_of(const std::filesystem::path& path, std::string_view what, std::size_t max,
                          std::chrono::milliseconds timeout = std::chrono::seconds(10));

/// Whether `path` is a device or pipe, such as /dev/stdout or `-`, which rename cannot replace.
bool is_stream(const std::filesystem::path& path);

/// Call before a run. Throws if `path` is not writable, or is an input that a `file_reader` has
/// read. If `path` is `-`, reserves stdout.
void check_writable(std::string_view flag, const std::filesystem::path& path);

/// `as_before` keeps the mode of the old file, and leaves that of a new one to the umask.
enum class readers : std::uint8_t { as_before, everyone };

/// Replaces a file atomically, with text that comes piece by piece. Without `commit`, the old file
/// stays. A stream gets each piece at once.
class file_writer {
 public:
  explicit file_writer(const std::filesystem::path& path, readers allowed = readers::as_before);
  file_writer(const file_writer&) = delete;
  file_writer& operator=(const file_writer&) = delete;
  ~file_writer();

  void append(std::string_view text);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  ///< Empty for a stream, and after `commit`.
  detail::descriptor file_;          ///< Not open for stdout.
};

/// Replaces the file atomically: on failure, the old file stays.
void write_whole_file(const std::filesystem::path& path, std::string_view text,
                      readers allowed = readers::as_before);

}  // namespace verbench::tools
