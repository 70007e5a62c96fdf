#include "common/whole_file.hpp"

#include <unistd.h>

#include <array>
#include <fstream>
#include <string>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/system.hpp>

namespace verbench::tools {

namespace fs = std::filesystem;

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || path == "/dev/stdout" || path == "/dev/stderr" ||
         path.parent_path() == "/dev/fd";
}

std::string read_start_of(const fs::path& path, std::string_view what, std::size_t most) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const auto refuse = [&](int code) {
    detail::refuse(fmt::format("{} cannot be read: {}", what, detail::describe_errno(code)));
  };
  // A pipe that nobody writes to would block the opening for ever.
  const detail::descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) refuse(errno);
  std::string text;
  std::array<char, 65536> piece{};
  while (text.size() < most + byte_order_mark.size()) {
    if (!detail::wait_for({file.get()}, POLLIN, detail::after(std::chrono::seconds(10))))
      refuse(ETIMEDOUT);
    const ssize_t got = ::read(file.get(), piece.data(), piece.size());
    if (got < 0) refuse(errno);
    if (got == 0) break;
    text.append(piece.data(), static_cast<std::size_t>(got));
  }
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0, most);
}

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
