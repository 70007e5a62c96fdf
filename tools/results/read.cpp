// Reads a file, detects its format, and calls the reader for that format.

#include "results/read.hpp"

#include <cstddef>
#include <cstdint>
#include <system_error>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/output.hpp"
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
}

/// Looks only at the start, since a log can be far larger than any result.
bool is_soak_log(file_reader& file) {
  const std::string_view head = file.peek(65536);
  const auto has = [&](std::string_view part) { return head.find(part) != std::string_view::npos; };
  const std::size_t start = head.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && head[start] == '{' && has(R"("record":)") &&
         has(R"("elapsed_s":)");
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

file_reader open_input(const std::filesystem::path& path) {
  with_file_name(path.string(), [&] { check_is_file_or_pipe(path); });
  return {path, fmt::format("'{}'", path.string())};
}

saved_result read_result(file_reader& file, const std::filesystem::path& path) {
  if (is_soak_log(file)) {
    throw_usage(fmt::format("'{}' is the log of a soak, which has no comparison and no trend",
                            path.string()),
                "give it to verbench report alone; cat joins several logs into one");
  }
  std::error_code is_pipe;
  if (const auto bytes = std::filesystem::file_size(path, is_pipe); !is_pipe)
    with_file_name(path.string(), [&] { check_size(bytes); });
  return read_text(file.peek(max_bytes + 1), path.string());
}

bool holds_a_result(const std::filesystem::path& path) {
  if (is_stream(path)) return false;
  try {
    file_reader file = open_input(path);
    if (!is_soak_log(file)) read_result(file, path);
    return true;
  } catch (const error&) {
    return false;
  }
}

}  // namespace

saved_result read_file(const std::filesystem::path& path) {
  file_reader file = open_input(path);
  return read_result(file, path);
}

saved_result read_text(std::string_view text, const std::string& source) {
  saved_result found = with_file_name(source, [&] { return read_any_format(text); });
  found.source = source;
  return found;
}

std::vector<saved_result> read_inputs(std::span<const std::string> paths,
                                      const std::function<void(file_reader&)>& read_soak) {
  std::vector<saved_result> inputs;
  std::set<std::string_view> seen;
  for (const std::string& path : paths) {
    file_reader file = open_input(path);
    if (read_soak && is_soak_log(file)) {
      read_soak(file);
      continue;
    }
    const saved_result& input = inputs.emplace_back(read_result(file, path));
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
