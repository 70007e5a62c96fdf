#include "common/whole_file.hpp"

#include <unistd.h>

#include <fstream>
#include <string>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools {
namespace {

namespace fs = std::filesystem;

/// A device or a pipe, such as /dev/stdout, must be written to and not replaced.
bool is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || path == "/dev/stdout" || path == "/dev/stderr";
}

}  // namespace

void check_writable(std::string_view flag, const fs::path& path) {
  std::error_code absent;
  const fs::path folder = fs::weakly_canonical(fs::absolute(path, absent), absent).parent_path();
  errno = EISDIR;
  if (fs::is_directory(path, absent) ||
      ::access((is_stream(path) ? path : folder / "").c_str(), W_OK) != 0) {
    const std::string reason = detail::describe_errno(errno);
    detail::refuse(fmt::format("{} cannot write '{}': {}", flag, path.string(), reason),
                   "name a file in a folder that exists and is writable");
  }
}

void write_whole_file(const fs::path& path, std::string_view text) {
  const bool in_place = is_stream(path);
  const fs::path target = in_place ? path : fs::weakly_canonical(path);
  const fs::path draft =
      in_place ? target : fs::path(fmt::format("{}.{}.tmp", target.string(), ::getpid()));
  std::ofstream file(draft, in_place ? std::ios::app : std::ios::trunc);
  std::error_code absent;
  if (const fs::file_status old = fs::status(target, absent); !in_place && fs::exists(old))
    fs::permissions(draft, old.permissions(), absent);
  file << text;
  file.close();
  if (file && (in_place || ::rename(draft.c_str(), target.c_str()) == 0)) return;
  const int code = errno;
  if (!in_place) ::unlink(draft.c_str());
  detail::fail_to(fmt::format("write '{}'", path.string()), code);
}

}  // namespace verbench::tools
