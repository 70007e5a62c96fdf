// Reads a file, detects its format, and calls the reader for that format.

#include "results/read.hpp"

#include <cstddef>
#include <cstdint>
#include <system_error>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/output.hpp"
#include "common/whole_file.hpp"
#include "results/json/envelope.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_mebibytes = 256;
constexpr std::size_t max_bytes = max_mebibytes << 20U;

void check_size(std::uintmax_t bytes) {
  if (bytes > max_bytes)
    throw_usage(fmt::format("it is larger than the limit of {} MiB", max_mebibytes));
}

void check_is_file_or_pipe(const std::filesystem::path& path) {
  std::error_code problem;
  const std::filesystem::file_status found = std::filesystem::status(path, problem);
  if (problem) throw_usage(problem.message());
  if (is_directory(found)) throw_usage("it is a folder", "name a file in it");
  if (is_fifo(found)) return;
  if (!is_regular_file(found)) throw_usage("it is a device", "name a file or a pipe");
  if (const auto bytes = std::filesystem::file_size(path, problem); !problem) check_size(bytes);
}

saved_result read_any_format(std::string_view text) {
  check_size(text.size());
  if (text.find('\0') != std::string_view::npos)
    throw_usage("it has NUL bytes, so it is binary or UTF-16", "save it as UTF-8 text");
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) throw_usage("it is empty");
  // A saved log can also begin with a brace, as part of a shell prompt.
  const std::size_t next = text.find_first_not_of(" \t\r\n", start + 1);
  const bool has_keys = next == std::string_view::npos || text[next] == '"' || text[next] == '}' ||
                        text.substr(next).starts_with("test_info");
  if (text[start] != '{' || !has_keys) return read_log(text);
  // Search the text, because older releases of perftest write invalid JSON.
  if (text.substr(start, 32).find("test_info") != std::string_view::npos) {
    throw_usage("it is from --out_json, which keeps one row and no unit",
                "use --json, or save the printed table");
  }
  return read_json_result(json_node(*parse_json(text)));
}

template <class Step>
auto with_file_name(const std::string& source, Step step) {
  try {
    return step();
  } catch (const error& problem) {
    throw_usage(fmt::format("cannot read '{}': {}", source, problem.cause()), problem.remedy());
  }
}

bool holds_a_result(const std::filesystem::path& path) {
  if (is_stream(path)) return false;
  try {
    read_file(path);
    return true;
  } catch (const error&) {
    return false;
  }
}

}  // namespace

saved_result read_file(const std::filesystem::path& path) {
  const std::string source = path.string();
  with_file_name(source, [&] { check_is_file_or_pipe(path); });
  return read_text(read_start_of(path, fmt::format("'{}'", source), max_bytes + 1), source);
}

saved_result read_text(std::string_view text, const std::string& source) {
  saved_result found = with_file_name(source, [&] { return read_any_format(text); });
  found.source = source;
  return found;
}

std::vector<saved_result> read_inputs(std::span<const std::string> paths) {
  std::vector<saved_result> inputs;
  std::set<std::string_view> seen;
  for (const std::string& path : paths) {
    const saved_result& input = inputs.emplace_back(read_file(path));
    if (!seen.insert(path).second) continue;
    for (const std::string& note : input.notes)
      say("verbench", fmt::format("'{}', {}", path, note));
  }
  return inputs;
}

void check_output_file(std::string_view flag, const std::filesystem::path& path,
                       std::span<const std::string> inputs) {
  const auto refuse = [&](const std::string& why) {
    throw_usage(fmt::format("{} '{}' {}", flag, path.string(), why), "name another file");
  };
  for (const std::string& source : inputs) {
    std::error_code absent;
    if (path != "-" && (path == source || std::filesystem::equivalent(source, path, absent)))
      refuse(fmt::format("is the input '{}'", source));
  }
  check_writable(flag, path);
  if (holds_a_result(path)) refuse("holds a result, which would be lost");
}

}  // namespace verbench::tools::results
