#pragma once
// Checks that throw `error` for bad usage. They serve the library's options and programs' flags.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

namespace verbench {

/// Such as "RC, UD and XRC". `names` must not be empty.
inline std::string join_with_and(std::span<const std::string> names) {
  if (names.size() == 1) return names.front();
  return fmt::format("{} and {}", fmt::join(names.first(names.size() - 1), ", "), names.back());
}

inline void reject_if_both(bool both_given, std::string_view one, std::string_view other) {
  if (!both_given) return;
  throw_usage(fmt::format("{} cannot go with {}", one, other), "leave one of them out");
}

inline void reject_if_missing(bool missing, std::string_view given, std::string_view needed) {
  if (missing) throw_usage(fmt::format("{} needs {}", given, needed), "add that, or leave it out");
}

/// An empty value passes.
inline void check_range(std::string_view name, std::optional<std::uint64_t> value,
                        std::uint64_t least, std::uint64_t most) {
  if (!value || (*value >= least && *value <= most)) return;
  throw_usage(fmt::format("{} {} is out of range", name, *value),
              fmt::format("use {} to {}", least, most));
}

}  // namespace verbench
