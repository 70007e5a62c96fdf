#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_in_verdict = 5;
constexpr std::size_t max_table_rows = 200;

cell verdict_word(const saved_fabric& fabric, const pair_distribution& figures) {
  if (fabric.status == results::run_status::unsupported) return {"SKIP", cell_style::quiet};
  if (fabric.status == results::run_status::unfinished && figures.failed() == 0)
    return {"INCOMPLETE", cell_style::doubtful};
  const bool clean = fabric.status == results::run_status::ok && fabric.outliers.empty();
  return clean ? cell{"PASS", cell_style::good} : cell{"FAIL", cell_style::bad};
}

std::string counts_text_of(const saved_fabric& fabric, const pair_distribution& figures) {
  std::set<std::string_view> hosts;
  for (const results::saved_rank& rank : fabric.ranks) hosts.insert(rank.host());
  std::string counts_text =
      fmt::format("{} on {}: {}", count_of(fabric.ranks.size(), "rank"),
                  count_of(hosts.size(), "host"), count_of(figures.pairs(), "pair"));
  if (figures.failed() > 0)
    counts_text +=
        fmt::format(", {} failed", compact_number(static_cast<double>(figures.failed())));
  if (figures.pairs() == 0 || fabric.status == results::run_status::unfinished) return counts_text;
  return fmt::format(
      "{}, {}", counts_text,
      fabric.outliers.empty() ? "no outlier" : count_of(fabric.outliers.size(), "outlier"));
}

}  // namespace

report_verdict judge(const results::saved_result& saved, const pair_distribution& figures) {
  const saved_fabric& fabric = *saved.fabric;
  report_verdict found{verdict_word(fabric, figures), counts_text_of(fabric, figures)};
  for (std::size_t at = 0; at < std::min(fabric.outliers.size(), max_in_verdict); ++at)
    found.reasons.push_back(fabric.outliers[at].text);
  const bool only_counts_outliers =
      fabric.status == results::run_status::missed_limit && !fabric.outliers.empty();
  if (!saved.problem.empty() && !only_counts_outliers)
    found.reasons.push_back(fmt::format("The run ended with: {}.", saved.problem));
  return found;
}

table run_table(const results::saved_result& saved) {
  const saved_fabric& fabric = *saved.fabric;
  table made{{{"File", content::prose},
              {"Test"},
              {"Size"},
              {"Pattern"},
              {"Started"},
              {"MPI", content::prose}}};
  made.rows.push_back({{saved.source},
                       {fabric.test},
                       {fabric.size_bytes ? size_name(*fabric.size_bytes) : ""},
                       {fabric.pattern},
                       {readable_time(saved.started)},
                       {fabric.mpi}});
  made.drop_empty_columns();
  return made;
}

table outliers_table(const saved_fabric& fabric) {
  constexpr std::array kinds{"Host", "Link", "Direction"};
  table made{{{"Kind"}, {"State"}, {"Finding", content::prose}}};
  if (fabric.outliers.size() <= max_in_verdict) return made;
  for (const saved_outlier& each : fabric.outliers) {
    made.rows.push_back(
        {{kinds.at(static_cast<std::size_t>(each.kind))},
         each.failed ? cell{"Fails", cell_style::bad} : cell{"Slow", cell_style::doubtful},
         {each.text}});
  }
  made.cut_after(max_table_rows);
  return made;
}

table absent_ranks_table(const saved_fabric& fabric) {
  table made{{{"Rank"}, {"Problem", content::prose}}};
  for (rank_number rank = 0; rank < fabric.ranks.size(); ++rank) {
    if (const std::string& problem = fabric.ranks[rank].problem; !problem.empty())
      made.rows.push_back({{rank_name(fabric, rank)}, {problem}});
  }
  made.cut_after(max_table_rows);
  return made;
}

table distribution_table(const saved_fabric& fabric, const pair_distribution& figures) {
  if (figures.failed() == figures.pairs()) return {};
  table made{{{"Unit"}}, {{cell{std::string(unit_of(fabric))}}}};
  for (const pair_distribution::quantile& each : pair_distribution::quantiles) {
    made.columns.push_back({std::string(each.name), content::number});
    made.rows.front().push_back({rounded(*figures.at(each.share))});
  }
  return made;
}

table worst_pairs_table(const saved_fabric& fabric, const heat_scale& rating, std::size_t most) {
  std::vector<rated_pair> pairs;
  for (const saved_pair& pair : fabric.pairs) {
    if (!pair.probe) pairs.push_back(rating.rate(pair));
  }
  std::vector<rated_pair> worst(std::min(most, pairs.size()));
  std::ranges::partial_sort_copy(pairs, worst, [&](const rated_pair& a, const rated_pair& b) {
    return rating.is_worse(a, b) || (!rating.is_worse(b, a) && a.pair < b.pair);
  });

  table made{{{fabric.symmetric ? "Between" : "From"},
              {fabric.symmetric ? "And" : "To"},
              {std::string(unit_of(fabric)), content::number},
              {"Against a good pair", content::number},
              {"Notes", content::prose}}};
  for (const rated_pair& rated : worst) {
    const auto& [pair, value, ratio] = rated;
    made.rows.push_back(
        {{rank_name(fabric, pair->from)},
         {rank_name(fabric, pair->to)},
         {value ? rounded(*value) : "Failed",
          rating.heat_of(rated) >= heat::slow ? cell_style::bad : cell_style::plain},
         {value ? fmt::format("{:+.1f}%", (ratio - 1) * 100) : ""},
         {notes_on(*pair, fabric)}});
  }
  made.drop_empty_columns();
  return made;
}

}  // namespace verbench::tools::report
