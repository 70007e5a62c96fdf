
#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/comparison/fabric/comparison.hpp"
#include "results/comparison/format.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_listed = 20;
constexpr std::size_t max_hosts_named = 5;

std::string rank_text(const saved_fabric& fabric, rank_number rank) {
  return fmt::format("{} (rank {})", fabric.ranks[rank].place(), rank);
}

text_lines host_lines(const differences& found) {
  text_lines lines;
  for (const difference& each : found) {
    std::string& line = lines.emplace_back(each.text());
    if (!each.places.empty())
      line += fmt::format("  [ {} ]", fmt::join(truncated(each.places, max_hosts_named), ", "));
  }
  return truncated(std::move(lines), max_listed);
}

std::string unmatched_ranks(const saved_fabric& older, const saved_fabric& newer,
                            const fabric_match& matched) {
  text_lines only_newer;
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank) {
    if (!matched.older_rank[rank]) only_newer.push_back(rank_text(newer, rank));
  }
  text_lines only_older;
  for (rank_number rank = 0; rank < older.ranks.size(); ++rank) {
    if (!matched.still_present[rank]) only_older.push_back(rank_text(older, rank));
  }
  return section("Only in OLD", truncated(std::move(only_older), max_listed)) +
         section("Only in NEW", truncated(std::move(only_newer), max_listed));
}

std::string distribution_table(const saved_fabric& older, const saved_fabric& newer) {
  std::string text =
      fmt::format("\n{:<9}  {:>7}  {:>7}", info_of(newer.which).key, "Pairs", "Failed");
  for (const pair_distribution::quantile& each : pair_distribution::quantiles)
    text += fmt::format("  {:>9}", each.name);
  for (const auto& [side, fabric] : {std::pair{"OLD", &older}, {"NEW", &newer}}) {
    const pair_distribution spread(*fabric);
    text += fmt::format("\n{:<9}  {:>7}  {:>7}", side, spread.pairs(), spread.failed());
    for (const pair_distribution::quantile& each : pair_distribution::quantiles) {
      const std::optional<double> value = spread.at(each.share);
      text += fmt::format("  {:>9}", value ? figure_text(*value) : "-");
    }
  }
  return text + '\n';
}

text_lines fabric_method(const fabric_verdict& found) {
  const fabric_tolerances& least = found.tolerances;
  text_lines lines{
      fmt::format(
          "the whole by its median change, which must stand out from the noise, and pass {:g}%",
          least.whole),
      fmt::format(
          "a rank or a pair must stand out from the changes of all the others, and pass {:g}%",
          least.part)};
  if (least.single_run > least.part)
    lines.push_back(fmt::format(
        "a pair that was measured only once must pass the noise by {:g}%; use --repeat 3",
        least.single_run));
  return lines;
}

text_lines failures_of(const saved_result& older, const saved_result& newer) {
  text_lines lines;
  if (!older.problem.empty()) lines.push_back("OLD: " + older.problem);
  if (!newer.problem.empty()) lines.push_back("NEW: " + newer.problem);
  return lines;
}

text_lines lost_ranks(const saved_fabric& newer, const fabric_verdict& found) {
  text_lines lines;
  for (const rank_number rank : found.lost_ranks)
    lines.push_back(fmt::format("{}: {}", rank_text(newer, rank), newer.ranks[rank].problem));
  return truncated(std::move(lines), max_listed);
}

text_lines texts_of(std::span<const saved_outlier* const> findings) {
  text_lines lines;
  for (const saved_outlier* each : findings) lines.push_back(each->text);
  return truncated(std::move(lines), max_listed);
}

std::string pair_text(const saved_fabric& fabric, rank_number from, rank_number to) {
  return fmt::format("{} {} {}", rank_text(fabric, from), fabric.symmetric ? "<->" : "->",
                     rank_text(fabric, to));
}

/// The missing pairs whose two ranks are both still present.
text_lines missing_pairs(const saved_fabric& older, const fabric_match& matched) {
  text_lines lines;
  std::size_t count = 0;
  for (const saved_pair* pair : matched.only_older) {
    if (!matched.still_present[pair->from] || !matched.still_present[pair->to]) continue;
    if (++count <= max_listed) lines.push_back(pair_text(older, pair->from, pair->to));
  }
  if (count > lines.size()) lines.push_back("and " + counted(count - lines.size(), "other"));
  return lines;
}

std::string worst_pairs(const saved_fabric& newer, std::span<const changed_pair> pairs) {
  if (pairs.empty()) return {};
  const auto line = [](const auto&... cells) {
    return fmt::format("{:>9}  {:>9}  {:>8}  {}", cells...);
  };
  text_lines lines{line("Old", "New", "Change", "Pair")};
  for (const changed_pair& pair : pairs.first(std::min(pairs.size(), max_listed))) {
    lines.push_back(line(figure_text(pair.older), pair.newer ? figure_text(*pair.newer) : "FAILS",
                         pair.newer ? percent_text(*pair.newer / pair.older) : "-",
                         pair_text(newer, pair.now->from, pair.now->to)));
  }
  return section(pairs.size() > max_listed
                     ? fmt::format("Regressed, the worst {} of {} pairs", max_listed, pairs.size())
                     : "Regressed, worst first",
                 lines);
}

/// Names the host that is in the most regressed pairs, removes its pairs, and repeats. So the peers
/// of a bad host are not blamed.
text_lines common_hosts(const saved_fabric& newer, std::span<const changed_pair> pairs) {
  using two_hosts = std::array<std::string_view, 2>;
  std::vector<two_hosts> left;
  for (const changed_pair& pair : pairs)
    left.push_back({newer.ranks[pair.now->from].host(), newer.ranks[pair.now->to].host()});
  text_lines lines;
  while (!left.empty() && lines.size() < max_hosts_named) {
    std::map<std::string_view, std::size_t> pairs_of;
    for (const auto& [from, to] : left) {
      ++pairs_of[from];
      if (to != from) ++pairs_of[to];
    }
    const auto most =
        std::ranges::max_element(pairs_of, {}, [](const auto& each) { return each.second; });
    // One bad link, in both directions, does not show which of its hosts is at fault.
    if (most->second <= (newer.symmetric ? 1U : 2U)) break;
    lines.push_back(fmt::format("{}: in {} of the {} {}pairs", most->first, most->second,
                                left.size(), lines.empty() ? "" : "other "));
    std::erase_if(left,
                  [&](const two_hosts& ends) { return std::ranges::count(ends, most->first) > 0; });
  }
  return lines;
}

}  // namespace

std::string fabric_conclusion(const saved_fabric& newer, const fabric_comparison& compared,
                              bool is_short) {
  const auto& [matched, found] = compared;
  std::string text = "No regression.";
  if (is_short && !found.unclear.empty()) text = "Unclear: no regression is shown.";
  if (newer.status == run_status::unfinished) text = "No verdict: NEW is unfinished.";
  if (found.regressed()) text = "Regressed.";
  if (!matched.only_older.empty()) {
    text += fmt::format(" {} missing{}.", counted(matched.only_older.size(), "pair"),
                        found.pairs_missing ? ", which --allow-missing would allow" : "");
  }
  if (found.newly_fails) text += " The run fails now.";
  if (!found.lost_ranks.empty())
    text += fmt::format(" {} lost.", counted(found.lost_ranks.size(), "rank"));
  if (found.new_faults != 0)
    text += fmt::format(" {} of ports or paths.", counted(found.new_faults, "new fault"));
  if (found.median_ratio) {
    text += fmt::format(" The whole: {}{}.", percent_text(*found.median_ratio),
                        found.whole_regressed ? ", REGRESSED" : "");
  }
  const auto failing = static_cast<std::size_t>(
      std::ranges::count_if(found.pairs, [](const changed_pair& pair) { return !pair.newer; }));
  return text + fmt::format(" Of {} in both: {} newly failing, {} worse than the rest, {} unclear.",
                            counted(matched.pairs.size(), "pair"), failing,
                            found.pairs.size() - failing, found.unclear.size());
}

std::string fabric_summary(const saved_result& older, const saved_result& newer,
                           const fabric_comparison& compared, bool is_short) {
  const auto& [matched, found] = compared;
  const saved_fabric& before = *older.fabric;
  const saved_fabric& now = *newer.fabric;
  std::string text = file_heading("OLD", older) + file_heading("NEW", newer);
  text += environment_section(host_lines(changed_hosts(before, now, matched)));
  text += section("The options differ", lines_about(changed_options(before, now)));
  text += unmatched_ranks(before, now, matched);
  if (!is_short) text += distribution_table(before, now) + section("Judged", fabric_method(found));
  text += section("Outcomes", failures_of(older, newer));
  text += section("Found only in NEW", texts_of(found.new_findings));
  text += section("Found only in OLD", texts_of(found.gone_findings));
  text += section("Ranks that no longer take part", lost_ranks(now, found));
  text += section("Pairs that NEW lacks", missing_pairs(before, matched));
  text += worst_pairs(now, found.pairs);
  text += section("Hosts that they have in common", common_hosts(now, found.pairs));
  return fmt::format("{}\n{}\n", text, fabric_conclusion(now, compared, is_short));
}

}  // namespace verbench::tools::results
