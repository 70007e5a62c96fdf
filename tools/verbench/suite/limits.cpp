#include <algorithm>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/command_line.hpp"
#include "suite/plan.hpp"
#include "suite/toml_reader.hpp"

namespace verbench::tools::suite {
namespace {

limit limit_from(results::figure which, const field& bounds) {
  if (!bounds.value->is_table())
    bounds.reject("must be a table", "write { min = 1 } or { max = 1 }");
  const toml::table& table = bounds.table();
  check_keys(table, {"min", "max", "size"});
  limit made{which, {}, {}, {}};
  if (const field least(table, "min"); least) made.least = least.real();
  if (const field most(table, "max"); most) made.most = most.real();
  if (const field size(table, "size"); size) {
    try {
      made.size_bytes = flag_value{"'size'", size.word()}.bytes();
    } catch (const error&) {
      size.reject("must be a number of bytes", R"(write 4096 or "4K")");
    }
  }
  if (!made.least && !made.most) bounds.reject("has neither 'min' nor 'max'");
  if (made.least && made.most && *made.least > *made.most)
    bounds.reject("has its 'min' above its 'max'");
  if (which == results::figure::share_of_line_rate && std::max(made.least, made.most) > 1)
    bounds.reject("is a fraction", "write 0.9 for 90%");
  return made;
}

/// Empty unless the figure is a bandwidth or a message rate from a very short run.
std::string doubt_about(results::figure which, const results::measurement& found) {
  std::uint64_t duration_ns = 0;
  for (const interval& part : found.intervals) duration_ns += part.duration_ns;
  if (results::info_of(which).tests != results::figure_scope::bandwidth || duration_ns == 0 ||
      duration_ns >= detail::shortest_steady_run_ns)
    return {};
  return fmt::format("; the run lasted only {:.3g} ms, so give the test a 'duration'",
                     static_cast<double>(duration_ns) / 1e6);
}

std::optional<std::string> miss_of(const limit& rule, const results::measurement& found) {
  const std::string_view key = results::info_of(rule.which).key;
  const std::optional<double>& value = found[rule.which];
  if (!value) return fmt::format("{} is unknown, so its limit cannot be checked", key);
  if (!found.has_figure() && *value >= rule.least.value_or(*value)) {
    return fmt::format("nothing was measured at {} bytes, so the limit on {} cannot be checked",
                       found.size_bytes, key);
  }
  const bool too_low = *value < rule.least.value_or(*value);
  if (!too_low && *value <= rule.most.value_or(*value)) return std::nullopt;
  return fmt::format("{} is {:.6g} at {} bytes, {} {:g}{}", key, *value, found.size_bytes,
                     too_low ? "below its min of" : "above its max of",
                     (too_low ? rule.least : rule.most).value_or(0),
                     doubt_about(rule.which, found));
}

}  // namespace

std::vector<limit> limits_from(const field& given, test_kind test,
                               std::optional<std::uint64_t> only_size) {
  std::vector<std::string> keys;
  keys.reserve(results::figure_count);
  for (const results::figure_info& each : results::all_figures) keys.emplace_back(each.key);
  std::vector<limit> found;
  for (const field& member : given.members()) {
    check_word(member.value->source(), "figure", member.key, keys);
    const auto& figure =
        *std::ranges::find(results::all_figures, member.key, &results::figure_info::key);
    if (!figure.belongs_to(test))
      member.reject(fmt::format("is no figure of a {} test", name(test)));
    for (const field& bounds : member.items()) {
      const limit& added = found.emplace_back(limit_from(figure.which, bounds));
      if (only_size && added.size_bytes.value_or(*only_size) != only_size)
        bounds.reject(
            fmt::format("is for a size that the row of {} bytes does not measure", *only_size),
            "give each size a [[test]] of its own");
    }
  }
  return found;
}

std::optional<std::string> first_missed_limit(std::span<const limit> limits,
                                              std::span<const results::measurement> measured) {
  for (const limit& rule : limits) {
    bool applied = false;
    for (const results::measurement& found : measured) {
      if (rule.size_bytes.value_or(found.size_bytes) != found.size_bytes) continue;
      applied = true;
      if (std::optional<std::string> miss = miss_of(rule, found)) return miss;
    }
    if (applied) continue;
    const std::string_view key = results::info_of(rule.which).key;
    if (!rule.size_bytes) return fmt::format("{} has a limit, but nothing was measured", key);
    return fmt::format("{} has a limit at {} bytes, which were not measured", key,
                       *rule.size_bytes);
  }
  return std::nullopt;
}

}  // namespace verbench::tools::suite
