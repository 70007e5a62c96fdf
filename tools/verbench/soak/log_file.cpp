#include "soak/log_file.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <utility>

#include <fmt/format.h>

#include "common/whole_file.hpp"

namespace verbench::tools::soak {

log_file::log_file(std::optional<std::string> path) : path_(std::move(path)) {
  if (!path_) return;
  check_writable("--log", *path_);
  if (is_stream(*path_)) return;
  file_ = detail::descriptor(::open(path_->c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file_)
    throw_usage(fmt::format("--log cannot write '{}': {}", *path_, detail::describe_errno(errno)));
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw_usage(fmt::format("another soak is writing '{}'", *path_), "give each its own --log");
  check_contents();
}

void log_file::check_contents() {
  constexpr std::string_view first_words = R"({"record":"start")";
  std::array<char, first_words.size()> head{};
  const ssize_t got = ::pread(file_.get(), head.data(), head.size(), 0);
  if (got <= 0) return;
  if (!first_words.starts_with(std::string_view(head.data(), static_cast<std::size_t>(got)))) {
    throw_usage(fmt::format("--log would append to '{}', which is not the log of a soak", *path_),
                "name another file");
  }
  // A crash of the host can leave half a line.
  char last = '\n';
  if (::pread(file_.get(), &last, 1, ::lseek(file_.get(), 0, SEEK_END) - 1) == 1 && last != '\n')
    append("\n");
}

void log_file::append(std::string_view line) {
  if (!path_) return;
  const std::string path = std::exchange(path_, std::nullopt).value();
  if (!file_) {
    write_whole_file(path, line);
  } else {
    const off_t whole_lines = ::lseek(file_.get(), 0, SEEK_END);
    ssize_t written = 0;
    while (!line.empty() && (written = ::write(file_.get(), line.data(), line.size())) > 0)
      line.remove_prefix(static_cast<std::size_t>(written));
    if (!line.empty() || ::fdatasync(file_.get()) != 0) {
      const int code = errno;
      const bool is_whole = ::ftruncate(file_.get(), whole_lines) == 0;
      detail::fail_to(fmt::format("write the log '{}'", path), code,
                      is_whole ? "the lines before are whole" : "its last line is cut");
    }
  }
  path_ = path;
}

}  // namespace verbench::tools::soak
