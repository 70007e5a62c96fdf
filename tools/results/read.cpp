// From a path to text, and from text to the reader for its format.

#include "results/read.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/system.hpp>

#include "results/json_result.hpp"
#include "results/perftest_text.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t most_mebibytes = 256;

void check_size(std::size_t bytes) {
  if (bytes > most_mebibytes << 20U)
    detail::refuse(fmt::format("it is larger than the limit of {} MiB", most_mebibytes));
}

void check_is_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos)
    detail::refuse("it has NUL bytes, so it is binary or UTF-16", "save it as UTF-8 text");
}

[[noreturn]] void refuse_for_errno() { detail::refuse(detail::describe_errno(errno)); }

std::string contents_of(const std::filesystem::path& path) {
  // Opened without blocking, a FIFO that nobody writes to reads as empty.
  const detail::descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat about{};
  if (!file || ::fstat(file.get(), &about) != 0 || ::fcntl(file.get(), F_SETFL, 0) != 0)
    refuse_for_errno();
  if (S_ISDIR(about.st_mode)) detail::refuse("it is a folder", "name a file in it");
  if (!S_ISREG(about.st_mode) && !S_ISFIFO(about.st_mode))
    detail::refuse("it is a device", "name a file or a pipe");
  check_size(static_cast<std::size_t>(about.st_size));

  std::string text;
  text.reserve(static_cast<std::size_t>(about.st_size));
  std::array<char, 65536> buffer{};
  for (;;) {
    const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse_for_errno();
    // A pipe may never end, so each piece is checked as it comes.
    const std::string_view piece(buffer.data(), static_cast<std::size_t>(count));
    check_is_text(piece);
    check_size(text.size() + piece.size());
    text += piece;
  }
}

saved_result read_any_format(std::string_view text) {
  check_size(text.size());
  check_is_text(text);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) detail::refuse("it is empty");
  if (text[start] != '{') return read_perftest_text(text);
  // Looked for in the text, since older releases of perftest do not write valid JSON.
  if (text.substr(start, 32).find("test_info") != std::string_view::npos) {
    detail::refuse("it is from --out_json, which keeps one row and no unit",
                   "use --json, or save the printed table");
  }
  return read_json_result(text);
}

template <class Read>
saved_result in_the_name_of(const std::string& source, Read read) {
  try {
    saved_result found = read();
    found.source = source;
    return found;
  } catch (const error& problem) {
    detail::refuse(fmt::format("cannot read '{}': {}", source, problem.cause()), problem.remedy());
  }
}

}  // namespace

saved_result read_file(const std::filesystem::path& path) {
  return in_the_name_of(path.string(), [&] { return read_any_format(contents_of(path)); });
}

saved_result read_text(std::string_view text, const std::string& source) {
  return in_the_name_of(source, [&] { return read_any_format(text); });
}

}  // namespace verbench::tools::results
