#include "common/whole_file.hpp"

#include <unistd.h>

#include <array>
#include <fstream>
#include <map>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/os/wait.hpp>

#include "common/output.hpp"

namespace verbench::tools {

namespace fs = std::filesystem;

namespace {

/// The files that this process has read, each with its description for messages.
std::map<fs::path, std::string> inputs;

/// Syncs first, because a driver under test may crash the host, and XFS could then keep the new
/// name without its data.
bool sync_and_rename(const fs::path& temporary, const fs::path& target) {
  const detail::descriptor file(::open(temporary.c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::fdatasync(file.get()) == 0 && ::rename(temporary.c_str(), target.c_str()) == 0;
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return path == "-" || fs::is_other(path, ignored) || path == "/dev/stdout" ||
         path == "/dev/stderr" || path.parent_path() == "/dev/fd" ||
         (path.string().starts_with("/proc/") && path.parent_path().filename() == "fd");
}

std::string read_start_of(const fs::path& path, std::string_view what, std::size_t max,
                          std::chrono::milliseconds timeout) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const auto fail = [&](std::string_view cause) {
    throw_usage(fmt::format("{} cannot be read: {}", what, cause));
  };
  // Without O_NONBLOCK, opening a FIFO that has no writer would block forever.
  const detail::descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) fail(detail::describe_errno(errno));
  if (!is_stream(path)) inputs.emplace(path, what);
  std::string text;
  std::array<char, 65536> piece{};
  while (text.size() < max + byte_order_mark.size()) {
    const ssize_t got = ::read(file.get(), piece.data(), piece.size());
    if (got == 0) break;
    if (got > 0) {
      text.append(piece.data(), static_cast<std::size_t>(got));
    } else if (errno != EAGAIN && errno != EINTR) {
      fail(detail::describe_errno(errno));
    } else if (!detail::wait_for({file.get()}, POLLIN, detail::after(timeout))) {
      fail(fmt::format("nothing came for {:g} s", std::chrono::duration<double>(timeout).count()));
    }
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  if (text.size() > max) text.resize(max);
  return text;
}

void check_writable(std::string_view flag, const fs::path& path) {
  if (path == "-") return reserve_stdout();
  std::error_code ignored;
  for (const auto& [input, what] : inputs) {
    if (fs::equivalent(input, path, ignored))
      throw_usage(fmt::format("{} would overwrite {}", flag, what), "name another file");
  }
  const fs::path folder = fs::weakly_canonical(fs::absolute(path, ignored), ignored).parent_path();
  errno = EISDIR;
  if (fs::is_directory(path, ignored) ||
      ::access((is_stream(path) ? path : folder / "").c_str(), W_OK) != 0) {
    const std::string reason = detail::describe_errno(errno);
    throw_usage(fmt::format("{} cannot write '{}': {}", flag, path.string(), reason),
                "name a file in a folder that exists and is writable");
  }
}

void write_whole_file(const fs::path& path, std::string_view text, readers allowed) {
  if (path == "-" || path == "/dev/stdout") return print_to_stdout(text);
  const bool in_place = is_stream(path);
  const fs::path target = in_place ? path : fs::weakly_canonical(path);
  const fs::path temporary =
      in_place ? target : fs::path(fmt::format("{}.{}.tmp", target.string(), ::getpid()));
  std::ofstream file(temporary, in_place ? std::ios::app : std::ios::trunc);
  std::error_code ignored;
  if (const fs::file_status old = fs::status(target, ignored); !in_place && fs::exists(old))
    fs::permissions(temporary, old.permissions(), ignored);
  if (allowed == readers::everyone && !in_place) {
    fs::permissions(temporary,
                    fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read,
                    fs::perm_options::add, ignored);
  }
  file << text;
  file.close();
  if (file && (in_place || sync_and_rename(temporary, target))) return;
  const int code = errno;
  if (!in_place) ::unlink(temporary.c_str());
  detail::fail_to(fmt::format("write '{}'", path.string()), code);
}

}  // namespace verbench::tools
