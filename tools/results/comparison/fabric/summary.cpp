#include "results/comparison/fabric/summary.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/comparison/differences.hpp"
#include "results/comparison/format.hpp"
#include "results/comparison/summary.hpp"

namespace verbench::tools::comparing {
namespace {

using results::pair_spread;
using results::rank_number;
using results::saved_fabric;
using results::saved_rank;

constexpr std::size_t most_listed = 20;
constexpr std::size_t most_hosts_named = 5;

remarks first_of(remarks all, std::size_t most) {
  if (all.size() <= most) return all;
  const std::size_t others = all.size() - most;
  all.resize(most);
  all.push_back("and " + counted(others, "other"));
  return all;
}

std::string rank_text(const saved_fabric& fabric, rank_number rank) {
  return fmt::format("{} (rank {})", fabric.ranks[rank].place(), rank);
}

/// A difference that several hosts share is given once.
remarks changed_hosts(const saved_fabric& older, const saved_fabric& newer,
                      const fabric_match& matched) {
  std::map<std::string, std::set<std::string_view>> hosts_by_difference;
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank) {
    if (!matched.older_rank[rank]) continue;
    const saved_rank& before = older.ranks[*matched.older_rank[rank]];
    const saved_rank& now = newer.ranks[rank];
    if (!before.problem.empty() || !now.problem.empty()) continue;
    for (const std::string& line : fact_differences(before.about, now.about))
      hosts_by_difference[line].insert(now.host());
  }
  remarks said;
  if (older.mpi != newer.mpi) said.push_back(fmt::format("mpi: {} -> {}", older.mpi, newer.mpi));
  for (const auto& [difference, hosts] : hosts_by_difference) {
    said.push_back(
        fmt::format("{}  [ {} ]", difference,
                    fmt::join(first_of({hosts.begin(), hosts.end()}, most_hosts_named), ", ")));
  }
  return first_of(std::move(said), most_listed);
}

remarks changed_options(const saved_fabric& older, const saved_fabric& newer) {
  remarks said;
  if (!older.options.empty() && !newer.options.empty())
    said = fact_differences(older.options, newer.options);
  if (older.pattern != newer.pattern)
    said.push_back(fmt::format("pattern: {} -> {}", older.pattern, newer.pattern));
  return said;
}

/// Whether the newer result has each of the older one's ranks.
std::vector<bool> continued_ranks(const saved_fabric& older, const fabric_match& matched) {
  std::vector<bool> continued(older.ranks.size());
  for (const std::optional<rank_number>& before : matched.older_rank) {
    if (before) continued[*before] = true;
  }
  return continued;
}

std::string unmatched_ranks(const saved_fabric& older, const saved_fabric& newer,
                            const fabric_match& matched) {
  const std::vector<bool> continued = continued_ranks(older, matched);
  remarks only_newer;
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank) {
    if (!matched.older_rank[rank]) only_newer.push_back(rank_text(newer, rank));
  }
  remarks only_older;
  for (rank_number rank = 0; rank < older.ranks.size(); ++rank) {
    if (!continued[rank]) only_older.push_back(rank_text(older, rank));
  }
  return section("Only in OLD", first_of(std::move(only_older), most_listed)) +
         section("Only in NEW", first_of(std::move(only_newer), most_listed));
}

std::string spread_line(std::string_view side, const saved_fabric& fabric) {
  const pair_spread spread(fabric);
  std::string line = fmt::format("{:<9}  {:>7}  {:>7}", side, spread.pairs(), spread.failed());
  for (const pair_spread::landmark& each : pair_spread::landmarks) {
    const std::optional<double> value = spread.at(each.share);
    line += fmt::format("  {:>9}", value ? figure_text(*value) : "-");
  }
  return line + '\n';
}

std::string spreads(const saved_fabric& older, const saved_fabric& newer) {
  std::string header =
      fmt::format("\n{:<9}  {:>7}  {:>7}", results::entry_of(newer.which).key, "Pairs", "Failed");
  for (const pair_spread::landmark& each : pair_spread::landmarks)
    header += fmt::format("  {:>9}", each.name);
  return header + '\n' + spread_line("OLD", older) + spread_line("NEW", newer);
}

remarks fabric_method(const fabric_verdict& found) {
  const fabric_tolerances& least = found.tolerances;
  remarks said{
      fmt::format(
          "the whole by its median change, which must stand out from the noise, and pass {:g}%",
          least.whole),
      fmt::format(
          "a rank or a pair must stand out from the changes of all the others, and pass {:g}%",
          least.part)};
  if (least.lone_value > least.part)
    said.push_back(fmt::format(
        "a pair that was measured only once must pass the noise by {:g}%; use --repeat 3",
        least.lone_value));
  return said;
}

remarks failures_of(const results::saved_result& older, const results::saved_result& newer) {
  remarks said;
  if (!older.problem.empty()) said.push_back("OLD: " + older.problem);
  if (!newer.problem.empty()) said.push_back("NEW: " + newer.problem);
  return said;
}

remarks lost_ranks(const saved_fabric& newer, const fabric_verdict& found) {
  remarks said;
  for (const rank_number rank : found.lost_ranks)
    said.push_back(fmt::format("{}: {}", rank_text(newer, rank), newer.ranks[rank].problem));
  return first_of(std::move(said), most_listed);
}

std::string pair_text(const saved_fabric& fabric, rank_number from, rank_number to) {
  return fmt::format("{} {} {}", rank_text(fabric, from), fabric.symmetric ? "<->" : "->",
                     rank_text(fabric, to));
}

/// Those that a rank which is only in OLD does not explain.
remarks missing_pairs(const saved_fabric& older, const fabric_match& matched) {
  const std::vector<bool> continued = continued_ranks(older, matched);
  remarks said;
  std::size_t count = 0;
  for (const results::saved_pair* pair : matched.only_older) {
    if (!continued[pair->from] || !continued[pair->to]) continue;
    if (++count <= most_listed) said.push_back(pair_text(older, pair->from, pair->to));
  }
  if (count > said.size()) said.push_back("and " + counted(count - said.size(), "other"));
  return said;
}

std::string worst_pairs(const saved_fabric& newer, std::span<const regressed_pair> pairs) {
  if (pairs.empty()) return {};
  const auto line = [](const auto&... cells) {
    return fmt::format("{:>9}  {:>9}  {:>8}  {}", cells...);
  };
  remarks said{line("Old", "New", "Change", "Pair")};
  for (const regressed_pair& pair : pairs.first(std::min(pairs.size(), most_listed))) {
    said.push_back(line(figure_text(pair.older), pair.newer ? figure_text(*pair.newer) : "FAILS",
                        pair.newer ? percent_text(*pair.newer / pair.older) : "-",
                        pair_text(newer, pair.from, pair.to)));
  }
  return section(pairs.size() > most_listed
                     ? fmt::format("Regressed, the worst {} of {} pairs", most_listed, pairs.size())
                     : "Regressed, worst first",
                 said);
}

/// The host that is in most pairs, then the one in most of the rest, so that a bad host's partners
/// are not blamed with it.
remarks common_hosts(const saved_fabric& newer, std::span<const regressed_pair> pairs) {
  using two_hosts = std::array<std::string_view, 2>;
  std::vector<two_hosts> left;
  for (const regressed_pair& pair : pairs)
    left.push_back({newer.ranks[pair.from].host(), newer.ranks[pair.to].host()});
  remarks said;
  while (!left.empty() && said.size() < most_hosts_named) {
    std::map<std::string_view, std::size_t> pairs_of;
    for (const auto& [from, to] : left) {
      ++pairs_of[from];
      if (to != from) ++pairs_of[to];
    }
    const auto most =
        std::ranges::max_element(pairs_of, {}, [](const auto& each) { return each.second; });
    // The two directions of one link say nothing against either host.
    if (most->second <= (newer.symmetric ? 1U : 2U)) break;
    said.push_back(fmt::format("{}: in {} of the {} {}pairs", most->first, most->second,
                               left.size(), said.empty() ? "" : "other "));
    std::erase_if(left,
                  [&](const two_hosts& ends) { return std::ranges::count(ends, most->first) > 0; });
  }
  return said;
}

std::string fabric_conclusion(const saved_fabric& newer, const fabric_match& matched,
                              const fabric_verdict& found) {
  std::string text = found.regressed() ? "\nRegressed." : "\nNo regression.";
  if (newer.status == results::ending::unfinished && !found.regressed())
    text = "\nNo verdict: NEW is unfinished.";
  if (!matched.only_older.empty()) {
    text += fmt::format(" {} missing{}.", counted(matched.only_older.size(), "pair"),
                        found.pairs_vanished ? ", which --allow-missing would allow" : "");
  }
  if (found.newly_fails) text += " The run fails now.";
  if (!found.lost_ranks.empty())
    text += fmt::format(" {} lost.", counted(found.lost_ranks.size(), "rank"));
  if (found.median_ratio) {
    text += fmt::format(" The whole: {}{}.", percent_text(*found.median_ratio),
                        found.whole_regressed ? ", REGRESSED" : "");
  }
  const auto failing = static_cast<std::size_t>(
      std::ranges::count_if(found.pairs, [](const regressed_pair& pair) { return !pair.newer; }));
  return text +
         fmt::format(" Of {} in both: {} newly failing, {} worse than the rest, {} unclear.\n",
                     counted(matched.pairs.size(), "pair"), failing, found.pairs.size() - failing,
                     found.unclear);
}

}  // namespace

std::string account_of(const results::saved_result& older, const results::saved_result& newer,
                       const fabric_match& matched, const fabric_verdict& found) {
  const saved_fabric& before = *older.fabric;
  const saved_fabric& now = *newer.fabric;
  std::string text = introduce("OLD", older) + introduce("NEW", newer);
  text += environment_section(changed_hosts(before, now, matched));
  text += section("The options differ", changed_options(before, now));
  text += unmatched_ranks(before, now, matched);
  text += spreads(before, now);
  text += section("Judged", fabric_method(found));
  text += section("Outcomes", failures_of(older, newer));
  text += section("Ranks that no longer take part", lost_ranks(now, found));
  text += section("Pairs that NEW lacks", missing_pairs(before, matched));
  text += worst_pairs(now, found.pairs);
  text += section("Hosts that they have in common", common_hosts(now, found.pairs));
  return text + fabric_conclusion(now, matched, found);
}

}  // namespace verbench::tools::comparing
