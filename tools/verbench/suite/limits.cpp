#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include <verbench/config/check_requests.hpp>
#include <verbench/error.hpp>

#include "common/command_line.hpp"
#include "results/text/memory_notice.hpp"
#include "suite/plan.hpp"
#include "suite/process.hpp"
#include "toml/reader.hpp"

namespace verbench::tools::suite {
namespace {

/// The one key of `limits` that is no figure.
constexpr std::string_view counters_key = "counters";

limit relative_limit_from(results::figure which, const field& bounds) {
  const toml::table& table = bounds.table();
  if (table.contains("min") || table.contains("max") || table.contains("size"))
    bounds.reject("has a ratio beside 'min', 'max' or 'size'", "give a list of two limits");
  limit made{which, {}, {}, {}, true};
  if (const field least(table, "min_ratio"); least) made.least = least.real();
  if (const field most(table, "max_ratio"); most) made.most = most.real();
  if (made.most && made.least > made.most)
    bounds.reject("has its 'min_ratio' above its 'max_ratio'");
  return made;
}

limit limit_from(results::figure which, const field& bounds) {
  if (!bounds.value->is_table())
    bounds.reject("must be a table", "write { min = 1 } or { max = 1 }");
  const toml::table& table = bounds.table();
  check_keys(table, {"min", "max", "size", "min_ratio", "max_ratio"});
  if (table.contains("min_ratio") || table.contains("max_ratio"))
    return relative_limit_from(which, bounds);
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

/// One test for each NIC of the row's last run. A run on one NIC gives one test with no NIC's name.
std::vector<results::nic_test> last_run_of(const row_result& row) {
  const results::json_node run(*row.runs.back());
  if (run["nics"]) return results::read_nic_tests(run);
  return {{"", results::read_benchmark_test(run)}};
}

/// Names the NIC and the GPU of each side that has a GPU.
std::string gpus_in(const row_result& row) {
  std::string text;
  for (const char* side : {"local", "peer"}) {
    const results::json_node end = results::json_node(*row.runs.back())[side];
    if (const results::saved_memory memory = results::read_memory(end); memory.on_gpu()) {
      text += fmt::format("; {} on {} used {}", end["device"].text(), end["host"].text(),
                          memory.description());
    }
  }
  return text;
}

/// The notices that only `row` gave, which are what its run offers as an explanation.
std::string notices_beyond(const row_result& first, const row_result& row) {
  const std::string prefix = prefix_of_messages(row.command);
  std::string text;
  for (const flag_value& line : flag_value{"", row.output}.split('\n')) {
    if (line.value.starts_with(prefix) && first.output.find(line.value) == std::string::npos &&
        !results::read_memory_notice(line.value))
      text += fmt::format("; {}", line.value.substr(prefix.size()));
  }
  return text;
}

std::optional<std::string> miss_of_ratio(const limit& rule, const results::measurement& own,
                                         const results::measurement& of_first,
                                         const row_result& row, const row_result& first) {
  const std::string_view key = results::info_of(rule.which).key;
  const double value = own[rule.which].value_or(-1);
  const double base = of_first[rule.which].value_or(0);
  if (value < 0) return fmt::format("{} is unknown, so its limit cannot be checked", key);
  if (base == 0)
    return fmt::format("'{}' gave no {}, so the ratio cannot be checked", first.name, key);
  const double ratio = value / base;
  const bool too_low = ratio < rule.least.value_or(ratio);
  if (!too_low && ratio <= rule.most.value_or(ratio)) return std::nullopt;
  return fmt::format(
      "{} is {:.4g}, which is {:.2f} times the {:.4g} of '{}', {} {:g}{}{}", key, value, ratio,
      base, first.name, too_low ? "below its min_ratio of" : "above its max_ratio of",
      (too_low ? rule.least : rule.most).value_or(0), gpus_in(row), notices_beyond(first, row));
}

void check_has_figure(const field& member, const results::figure_info& figure, variant_id variant,
                      const options& opts) {
  if (variant.is_mix() ? !figure.belongs_to_mix() : !figure.belongs_to(variant.test))
    member.reject(
        fmt::format("is no figure of a {} test", variant.is_mix() ? "mix" : name(variant.test)));
  if (detail::sweeps_load(opts) && figure.tests == results::figure_scope::latency)
    member.reject("has a value for each step of the sweep", "give 'slo', and limit slo_load_per_s");
  if (figure.which == results::figure::slo_load_per_s && !opts.slo)
    member.reject("needs the option 'slo'");
}

}  // namespace

std::vector<limit> limits_from(const field& given, variant_id variant, const options& opts,
                               bool is_compared) {
  // 0 unless the row is known to have one size.
  const std::uint64_t only_size = opts.all_sizes || variant.alone ? 0 : opts.size.value_or(0);
  std::vector<std::string> keys{std::string(counters_key)};
  keys.reserve(1 + results::figure_count);
  for (const results::figure_info& each : results::all_figures) keys.emplace_back(each.key);
  std::vector<limit> found;
  for (const field& member : given.members()) {
    check_word(member.value->source(), "figure", member.key, keys);
    if (member.key == counters_key) continue;
    const auto& figure =
        *std::ranges::find(results::all_figures, member.key, &results::figure_info::key);
    check_has_figure(member, figure, variant, opts);
    for (const field& bounds : member.items()) {
      const limit& added = found.emplace_back(limit_from(figure.which, bounds));
      if (added.is_relative && !is_compared)
        bounds.reject("has a ratio, which needs 'compare'",
                      "name the option whose first value it refers to");
      if (only_size != 0 && added.size_bytes.value_or(only_size) != only_size)
        bounds.reject(
            fmt::format("is for a size that the row of {} bytes does not measure", only_size),
            "give each size a [[test]] of its own");
    }
  }
  return found;
}

std::vector<std::string> counter_limit_flags(const field& given) {
  if (!given) return {};
  const field counters(given.table(), counters_key);
  constexpr const char* example = R"(write counters = { "rx_prio*_discards" = { max = 0 } })";
  if (counters && (!counters.value->is_table() || counters.table().empty()))
    counters.reject("must be a table of counters", example);
  std::vector<std::string> flags;
  for (const field& each : counters.members()) {
    if (each.key.empty() || each.key.find_first_of("=, ") != std::string::npos ||
        to_printable(each.key) != each.key)
      each.reject("is not one counter's name or pattern", example);
    if (!each.value->is_table() || each.table().size() != 1 || !each.table().contains("max"))
      each.reject("must have a 'max' and nothing else", example);
    const field most(each.table(), "max");
    flags.push_back(fmt::format("--limit_counter={}={}", each.key,
                                most.whole(0, std::numeric_limits<std::int64_t>::max())));
  }
  return flags;
}

std::optional<std::string> unchecked_counter_limit(const planned_row& row,
                                                   std::string_view output) {
  const std::string program = (row.is_subcommand ? "verbench " : "") + row.words.front() + ": ";
  for (const flag_value& line : flag_value{"", output}.split('\n')) {
    // On several NICs, their names may come between the two.
    if (line.value.starts_with(program) &&
        line.value.find(": --limit_counter ") != std::string_view::npos)
      return to_printable(line.value.substr(program.size()));
  }
  return std::nullopt;
}

std::optional<std::string> first_missed_limit(std::span<const limit> limits,
                                              std::span<const results::measurement> measured) {
  for (const limit& rule : limits) {
    if (rule.is_relative) continue;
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

std::optional<std::string> first_missed_ratio(std::span<const limit> limits, const row_result& row,
                                              const row_result& first) {
  if (std::ranges::none_of(limits, &limit::is_relative)) return std::nullopt;
  const auto bases = first.status == 0 ? last_run_of(first) : std::vector<results::nic_test>{};
  for (const auto& [nic, test] : last_run_of(row)) {
    const auto base = std::ranges::find(bases, nic, &results::nic_test::nic);
    const results::measurement of_first =
        base != bases.end() ? base->test.measurements.at(0) : results::measurement{};
    for (const limit& rule : limits) {
      if (!rule.is_relative) continue;
      if (const auto miss = miss_of_ratio(rule, test.measurements.at(0), of_first, row, first))
        return to_printable(nic.empty() ? *miss : nic + ": " + *miss);
    }
  }
  return std::nullopt;
}

}  // namespace verbench::tools::suite
