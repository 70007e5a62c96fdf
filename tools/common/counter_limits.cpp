#include "common/counter_limits.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/measure/roles.hpp>
#include <verbench/verbs/counters.hpp>

namespace verbench::tools {
namespace {

constexpr std::string_view how_to_list =
    "-W '*' lists a port's counters, of which those for a single queue cannot have limits";

std::string as_flag(const counter_limit& limit) {
  return fmt::format("--limit_counter {}={}", to_printable(limit.pattern), limit.most);
}

const counter_limit* limit_exceeded_by(std::span<const counter_limit> limits,
                                       const counter& risen) {
  const auto found = std::ranges::find_if(limits, [&](const counter_limit& each) {
    return risen.increase > each.most && detail::counter_matches(each.pattern, risen.name);
  });
  return found == limits.end() ? nullptr : &*found;
}

/// Null if there is none.
const std::string* first_match(const counter_limit& limit, std::span<const std::string> names) {
  const auto found = std::ranges::find_if(
      names, [&](const std::string& each) { return detail::counter_matches(limit.pattern, each); });
  return found == names.end() ? nullptr : &*found;
}

bool has_counter_for(const host& end, const counter_limit& limit) {
  return first_match(limit, end.steady_counters) != nullptr ||
         std::ranges::any_of(end.counters, [&](const counter& each) {
           return detail::counter_matches(limit.pattern, each.name);
         });
}

/// Such as "the client's mlx5_0 port 1".
std::string port_of(const result& run, role side) {
  const host& end = detail::end_of(run, side);
  return fmt::format("the {}'s {} port {}", name(side), end.device, end.device_port);
}

void throw_if_exceeded(const result& run, std::span<const counter_limit> limits) {
  std::vector<std::string> misses;
  for (const role side : {run.side, detail::other(run.side)}) {
    for (const counter& each : detail::end_of(run, side).counters) {
      if (const counter_limit* const limit = limit_exceeded_by(limits, each)) {
        misses.push_back(fmt::format("{} rose by {} on {}, above {}", to_printable(each.name),
                                     each.increase, port_of(run, side), as_flag(*limit)));
      }
    }
  }
  if (misses.empty()) return;
  constexpr std::size_t most_shown = 4;
  if (const std::size_t count = misses.size(); count > most_shown + 1) {
    misses.resize(most_shown);
    misses.push_back(fmt::format("{} more counters are above a limit", count - most_shown));
  }
  throw error(failure::missed_limit, fmt::format("{}", fmt::join(misses, "; ")));
}

void throw_if_unchecked(const result& run, const counter_limit& limit) {
  for (const role side : {run.side, detail::other(run.side)}) {
    if (const std::string* const stuck =
            first_match(limit, detail::end_of(run, side).stuck_counters)) {
      throw_unsupported(fmt::format("{} was not checked, since {} of {} is stuck at its maximum",
                                    as_flag(limit), *stuck, port_of(run, side)),
                        "reset the port's counters, as perfquery -R does");
    }
  }
  if (has_counter_for(run.local, limit) || has_counter_for(run.peer, limit)) return;
  throw_unsupported(
      fmt::format("{} was not checked, since neither end reported such a counter", as_flag(limit)),
      std::string(how_to_list));
}

}  // namespace

counter_limit counter_limit_from(const flag_value& given) {
  const std::vector<flag_value> parts = given.split('=');
  if (parts.size() != 2 || parts[0].value.empty() || parts[1].value.empty() ||
      given.value.find(',') != std::string_view::npos) {
    throw_usage(fmt::format("{} '{}' is not PATTERN=N", given.flag, to_printable(given.value)),
                "name a counter and the most that it may rise, as in 'rx_prio*_discards=0'");
  }
  return {parts[0].text(), parts[1].number()};
}

void add_counter_limits(std::vector<counter_limit>& limits, const flag_value& given) {
  for (const flag_value& each : given.split(',')) limits.push_back(counter_limit_from(each));
}

bool is_limited(std::span<const counter_limit> limits, const std::string& name) {
  return std::ranges::any_of(limits, [&](const counter_limit& each) {
    return detail::counter_matches(each.pattern, name);
  });
}

std::vector<counter> over_limits(std::span<const counter_limit> limits,
                                 std::span<const counter> increases) {
  std::vector<counter> found;
  for (const counter& each : increases) {
    if (limit_exceeded_by(limits, each) != nullptr) found.push_back(each);
  }
  return found;
}

std::vector<counter_limit> unmatched_limits(std::span<const counter_limit> limits,
                                            std::span<const std::string> counter_names) {
  std::vector<counter_limit> found;
  for (const counter_limit& each : limits) {
    if (first_match(each, counter_names) == nullptr) found.push_back(each);
  }
  return found;
}

void require_counters_for(std::span<const counter_limit> limits, const host& local) {
  if (limits.empty()) return;
  const detail::port used = detail::likeliest_port(local.device, local.device_port);
  const detail::counter_snapshot present(used);
  std::vector<std::string> names;
  names.reserve(present.values().size());
  for (const auto& [name, value] : present.values()) names.push_back(name);
  if (const std::vector<counter_limit> lacking = unmatched_limits(limits, names);
      !lacking.empty()) {
    throw_unsupported(
        fmt::format("{} matches no counter of {}", as_flag(lacking.front()), used.label()),
        std::string(how_to_list));
  }
}

void check_counter_limits(const result& run, std::span<const counter_limit> limits) {
  throw_if_exceeded(run, limits);
  for (const counter_limit& each : limits) throw_if_unchecked(run, each);
}

std::vector<std::string> half_checked_limits(const result& run,
                                             std::span<const counter_limit> limits) {
  std::vector<std::string> notices;
  // These runs have no peer.
  if (run.peer.device.empty() && run.peer.perftest_version.empty()) return notices;
  for (const counter_limit& each : limits) {
    const bool checked_here = has_counter_for(run.local, each);
    if (checked_here == has_counter_for(run.peer, each)) continue;
    const role lacking = checked_here ? detail::other(run.side) : run.side;
    notices.push_back(fmt::format("{} was not checked on the {}, which reported no such counter",
                                  as_flag(each), name(lacking)));
  }
  return notices;
}

}  // namespace verbench::tools
