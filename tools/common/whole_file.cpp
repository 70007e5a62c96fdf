#include "common/whole_file.hpp"

#include <unistd.h>

#include <array>
#include <fstream>
#include <map>
#include <string>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/os/wait.hpp>

#include "common/output.hpp"

namespace verbench::tools {

namespace fs = std::filesystem;

namespace {

/// The files that this process has read, and what each was called.
std::map<fs::path, std::string>& inputs() {
  static std::map<fs::path, std::string> so_far;
  return so_far;
}

/// A driver under test may crash the host. XFS would then keep the new name without its data.
bool put_in_place(const fs::path& draft, const fs::path& target) {
  const detail::descriptor file(::open(draft.c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::fdatasync(file.get()) == 0 && ::rename(draft.c_str(), target.c_str()) == 0;
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return path == "-" || fs::is_other(path, absent) || path == "/dev/stdout" ||
         path == "/dev/stderr" || path.parent_path() == "/dev/fd" ||
         (path.string().starts_with("/proc/") && path.parent_path().filename() == "fd");
}

std::string read_start_of(const fs::path& path, std::string_view what, std::size_t most,
                          std::chrono::milliseconds patience) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const auto refuse = [&](std::string_view cause) {
    throw_usage(fmt::format("{} cannot be read: {}", what, cause));
  };
  // A pipe that nobody writes to would block the opening for ever. This way it reads as empty.
  const detail::descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) refuse(detail::describe_errno(errno));
  if (!is_stream(path)) inputs().emplace(path, what);
  std::string text;
  std::array<char, 65536> piece{};
  while (text.size() < most + byte_order_mark.size()) {
    const ssize_t got = ::read(file.get(), piece.data(), piece.size());
    if (got == 0) break;
    if (got > 0) {
      text.append(piece.data(), static_cast<std::size_t>(got));
    } else if (errno != EAGAIN && errno != EINTR) {
      refuse(detail::describe_errno(errno));
    } else if (!detail::wait_for({file.get()}, POLLIN, detail::after(patience))) {
      refuse(
          fmt::format("nothing came for {:g} s", std::chrono::duration<double>(patience).count()));
    }
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  if (text.size() > most) text.resize(most);
  return text;
}

void check_writable(std::string_view flag, const fs::path& path) {
  if (path == "-") return reserve_stdout();
  std::error_code absent;
  for (const auto& [input, what] : inputs()) {
    if (fs::equivalent(input, path, absent))
      throw_usage(fmt::format("{} would overwrite {}", flag, what), "name another file");
  }
  const fs::path folder = fs::weakly_canonical(fs::absolute(path, absent), absent).parent_path();
  errno = EISDIR;
  if (fs::is_directory(path, absent) ||
      ::access((is_stream(path) ? path : folder / "").c_str(), W_OK) != 0) {
    const std::string reason = detail::describe_errno(errno);
    throw_usage(fmt::format("{} cannot write '{}': {}", flag, path.string(), reason),
                "name a file in a folder that exists and is writable");
  }
}

void write_whole_file(const fs::path& path, std::string_view text) {
  if (path == "-" || path == "/dev/stdout") return print_to_stdout(text);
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
  if (file && (in_place || put_in_place(draft, target))) return;
  const int code = errno;
  if (!in_place) ::unlink(draft.c_str());
  detail::fail_to(fmt::format("write '{}'", path.string()), code);
}

}  // namespace verbench::tools
