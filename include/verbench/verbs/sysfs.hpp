#pragma once
// Reads a device's sysfs files. Any of them may be absent.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/os/cpu_set.hpp>

// libibverbs has always exported this, but declares it only in a header that is not installed.
extern "C" int ibv_read_sysfs_file(const char* dir, const char* file, char* buf, std::size_t size);

namespace verbench::detail {

/// Text or binary, of up to 4 KiB, without a final newline.
inline std::optional<std::string> read_sysfs(const std::string& folder, const std::string& file) {
  std::array<char, 4097> text{};
  const int length = ibv_read_sysfs_file(folder.c_str(), file.c_str(), text.data(), text.size());
  if (length < 0) return std::nullopt;
  return std::string(text.data(), static_cast<std::size_t>(length));
}

/// The number at the start of a file.
template <class Number>
std::optional<Number> read_sysfs_number(const std::string& folder, const std::string& file) {
  const std::string text = read_sysfs(folder, file).value_or("");
  Number value{};
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{})
    return std::nullopt;
  return value;
}

/// Sorted, and empty if there is no such folder.
inline std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::error_code problem;
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem))
    names.push_back(entry.path().filename());
  fail_if_short_to("list " + folder.string(), problem.value());
  std::ranges::sort(names);
  return names;
}

/// From a list such as "0-3,8".
inline std::vector<std::uint32_t> parse_cpu_list(std::string_view list) {
  std::vector<std::uint32_t> cpus;
  const char* const end = list.data() + list.size();
  for (const char* next = list.data(); next < end; ++next) {
    unsigned first = 0;
    const std::from_chars_result parsed = std::from_chars(next, end, first);
    if (parsed.ec != std::errc{}) break;
    next = parsed.ptr;
    unsigned last = first;
    if (next < end && *next == '-') next = std::from_chars(next + 1, end, last).ptr;
    for (unsigned cpu = first; cpu <= last && cpu < max_cpus; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace verbench::detail
