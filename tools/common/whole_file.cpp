#include "common/whole_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/output.hpp"

namespace verbench::tools {

namespace fs = std::filesystem;

namespace {

/// The files that this process has read, each with its description for messages.
std::map<fs::path, std::string> inputs;

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return path == "-" || fs::is_other(path, ignored) || path == "/dev/stdout" ||
         path == "/dev/stderr" || path.parent_path() == "/dev/fd" ||
         (path.string().starts_with("/proc/") && path.parent_path().filename() == "fd");
}

// Without O_NONBLOCK, opening a FIFO that has no writer would block forever.
file_reader::file_reader(const fs::path& path, std::string_view what,
                         std::chrono::milliseconds timeout)
    : what_(what),
      timeout_(timeout),
      file_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) {
  if (!file_) fail(detail::describe_errno(errno));
  if (!is_stream(path)) inputs.emplace(path, what);
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (peek(byte_order_mark.size()) == byte_order_mark) used_ = byte_order_mark.size();
}

std::string_view file_reader::peek(std::size_t max) {
  while (buffer_.size() - used_ < max && read_more()) {
  }
  return std::string_view(buffer_).substr(used_, max);
}

std::optional<std::string_view> file_reader::next_line(std::size_t max) {
  while (buffer_.find('\n', used_) == std::string::npos && buffer_.size() - used_ < max &&
         read_more()) {
  }
  const std::string_view rest = std::string_view(buffer_).substr(used_, max);
  if (rest.empty()) return std::nullopt;
  const std::string_view line = rest.substr(0, rest.find('\n'));
  used_ += std::min(line.size() + 1, rest.size());
  return line;
}

bool file_reader::read_more() {
  buffer_.erase(0, std::exchange(used_, 0));
  std::array<char, 65536> piece{};
  for (;;) {
    const ssize_t got = ::read(file_.get(), piece.data(), piece.size());
    if (got >= 0) {
      buffer_.append(piece.data(), static_cast<std::size_t>(got));
      return got != 0;
    }
    if (errno != EAGAIN && errno != EINTR) fail(detail::describe_errno(errno));
    if (!detail::wait_for({file_.get()}, POLLIN, detail::after(timeout_)))
      fail(fmt::format("nothing came for {:g} s", std::chrono::duration<double>(timeout_).count()));
  }
}

void file_reader::fail(std::string_view cause) const {
  throw_usage(fmt::format("{} cannot be read: {}", what_, cause));
}

std::string read_start_of(const fs::path& path, std::string_view what, std::size_t max,
                          std::chrono::milliseconds timeout) {
  return std::string(file_reader(path, what, timeout).peek(max));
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

file_writer::file_writer(const fs::path& path, readers allowed) : path_(path) {
  if (path == "-" || path == "/dev/stdout") return;
  if (is_stream(path)) {
    file_ = detail::descriptor(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file_) fail();
    return;
  }
  target_ = fs::weakly_canonical(path);
  temporary_ = fmt::format("{}.{}.tmp", target_.string(), ::getpid());
  file_ = detail::descriptor(
      ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file_) fail();
  std::error_code ignored;
  if (const fs::file_status old = fs::status(target_, ignored); fs::exists(old))
    fs::permissions(temporary_, old.permissions(), ignored);
  if (allowed == readers::everyone)
    fs::permissions(temporary_, fs::perms{0444}, fs::perm_options::add, ignored);
}

file_writer::~file_writer() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void file_writer::append(std::string_view text) {
  if (!file_) return print_to_stdout(text);
  while (!text.empty()) {
    const ssize_t written = ::write(file_.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) text.remove_prefix(static_cast<std::size_t>(written));
  }
}

void file_writer::commit() {
  if (temporary_.empty()) return;
  // A driver under test may crash the host, and XFS could then keep the new name without its data.
  if (::fdatasync(file_.get()) != 0 || ::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void file_writer::fail() const {
  const int code = errno;
  detail::fail_to(fmt::format("write '{}'", path_.string()), code);
}

void write_whole_file(const fs::path& path, std::string_view text, readers allowed) {
  file_writer file(path, allowed);
  file.append(text);
  file.commit();
}

}  // namespace verbench::tools
