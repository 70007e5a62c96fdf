#pragma once
// Limits on how much a port's counters may rise.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <verbench/measure/result.hpp>

#include "common/command_line.hpp"

namespace verbench::tools {

/// Each counter that `pattern` matches may rise by at most `most`. The patterns are those of -W.
struct counter_limit {
  std::string pattern;
  std::uint64_t most = 0;
};

/// Reads PATTERN=N.
counter_limit counter_limit_from(const flag_value& given);

/// Appends each item of PATTERN=N,PATTERN=N.
void add_counter_limits(std::vector<counter_limit>& limits, const flag_value& given);

/// Whether any of the limits matches the counter of that name.
bool is_limited(std::span<const counter_limit> limits, const std::string& name);

/// The increases that exceed a limit which matches them.
std::vector<counter> over_limits(std::span<const counter_limit> limits,
                                 std::span<const counter> increases);

/// The limits that match none of a port's counters, and that it could therefore never exceed.
std::vector<counter_limit> unmatched_limits(std::span<const counter_limit> limits,
                                            std::span<const std::string> counter_names);

/// Throws `unsupported` if a limit matches no counter of this host's port. It saves a long run
/// that could not be judged.
void require_counters_for(std::span<const counter_limit> limits, const host& local);

/// Judges both ends of a finished run. Throws `missed_limit` if a counter rose too much. Throws
/// `unsupported` if a limit matches no counter at either end, or one that is stuck.
void check_counter_limits(const result& run, std::span<const counter_limit> limits);

/// A notice for each limit that could be checked at only one end of a finished run.
std::vector<std::string> half_checked_limits(const result& run,
                                             std::span<const counter_limit> limits);

}  // namespace verbench::tools
