#include <algorithm>
#include <map>
#include <set>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"
#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"
#include "results/stats/median.hpp"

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

std::string state_of(const saved_outlier& working) {
  const bool is_slow =
      results::info_of(working.kind).shows_in_pairs || working.kind == outlier_kind::path;
  return is_slow ? "Slow" : "Faulty";
}

std::string separate_rails_of(const saved_fabric& fabric) {
  std::vector<std::string> groups;
  groups.reserve(fabric.separate_rails.size());
  for (const auto& rails : fabric.separate_rails)
    groups.push_back(fmt::format("{}", fmt::join(rails, "+")));
  return fmt::format("{}", fmt::join(groups, ", "));
}

constexpr std::size_t max_groups = 50;
constexpr std::size_t max_facts = 50;

/// Ranks with the same configuration still differ in these keys.
constexpr auto placement_keys = std::to_array<std::string_view>(
    {"host", "device", "port", "numa_node", "lid", "gid", "gid_index", "gpu", "gpu_pci_address"});

struct rank_group {
  results::facts environment;
  std::vector<rank_number> ranks;
};

std::vector<rank_group> groups_in(const saved_fabric& fabric) {
  std::vector<rank_group> groups;
  std::map<results::facts, std::size_t> group_of;
  for (rank_number rank = 0; rank < fabric.ranks.size(); ++rank) {
    if (!fabric.ranks[rank].problem.empty()) continue;
    results::facts environment = fabric.ranks[rank].about;
    std::erase_if(environment, [](const auto& fact) {
      return std::ranges::count(placement_keys, fact.first) > 0;
    });
    const auto [place, is_new] = group_of.try_emplace(environment, groups.size());
    if (is_new) groups.push_back({std::move(environment), {}});
    groups[place->second].ranks.push_back(rank);
  }
  std::ranges::sort(groups, {}, [](const rank_group& group) {
    return std::pair(-std::ssize(group.ranks), group.ranks.front());
  });
  return groups;
}

/// In the order in which they first occur.
std::vector<std::string_view> keys_in(std::span<const rank_group> groups) {
  std::vector<std::string_view> keys;
  for (const rank_group& group : groups) {
    for (const auto& [key, value] : group.environment) {
      if (keys.size() < max_facts && std::ranges::count(keys, key) == 0) keys.emplace_back(key);
    }
  }
  return keys;
}

/// The first few of the values that a group's ranks have.
std::string values_among(const rank_group& group, const saved_fabric& fabric,
                         std::string_view key) {
  constexpr std::size_t max_named = 8;
  std::set<std::string_view> seen;
  std::vector<std::string_view> named;
  for (const rank_number rank : group.ranks) {
    const std::string_view value = results::value_of(fabric.ranks[rank].about, key);
    if (seen.insert(value).second && named.size() < max_named) named.push_back(value);
  }
  const std::size_t others = seen.size() - named.size();
  return fmt::format("{}{}", fmt::join(named, ", "),
                     others == 0 ? "" : " and " + count_of(others, "other"));
}

void add_fact_column(table& into, std::span<const rank_group> groups, std::string_view key) {
  into.columns.push_back({title_of(key)});
  const std::string_view usual = results::value_of(groups.front().environment, key);
  for (std::size_t at = 0; at < groups.size(); ++at) {
    const std::string_view value = results::value_of(groups[at].environment, key);
    into.rows[at].push_back({value.empty() ? "unknown" : yes_or_no(value),
                             value == usual ? cell_style::plain : cell_style::differs});
  }
}

}  // namespace

std::string_view unit_of(const saved_fabric& fabric) {
  return fabric.which == results::figure::gbps ? "Gb/s" : "µs";
}

std::string with_unit(double value, const saved_fabric& fabric) {
  return fmt::format("{} {}", rounded(value), unit_of(fabric));
}

std::string rank_name(const saved_fabric& fabric, rank_number rank) {
  return fmt::format("{} (rank {})", legible(fabric.ranks[rank].place(), 100), rank);
}

std::string notes_on(const saved_pair& pair, const saved_fabric& fabric) {
  std::vector<std::string> notes;
  if (pair.probe) notes.emplace_back("A probe");
  if (pair.values.size() > 1) {
    const auto [low, high] = std::ranges::minmax(pair.values);
    notes.push_back(fmt::format("{} to {} in {} repeats", rounded(low), with_unit(high, fabric),
                                pair.values.size()));
  }
  if (pair.again) {
    const std::optional<double> first = results::median_of(pair.values);
    notes.push_back(fmt::format("{} at first, and {} when run again",
                                first ? rounded(*first) : "Failed", rounded(*pair.again)));
  }
  if (!pair.errors().empty()) notes.push_back(pair.errors());
  return fmt::format("{}", fmt::join(notes, ". "));
}

page_header header_of(const results::saved_result& saved, const pair_distribution& figures) {
  const saved_fabric& fabric = *saved.fabric;
  page_header found{"RDMA fabric report", verdict_word(fabric, figures),
                    counts_text_of(fabric, figures)};
  for (std::size_t at = 0; at < std::min(fabric.outliers.size(), max_in_verdict); ++at)
    found.reasons.push_back(fabric.outliers[at].text);
  const bool only_counts_outliers =
      fabric.status == results::run_status::missed_limit && !fabric.outliers.empty();
  if (!saved.problem.empty() && !only_counts_outliers)
    found.reasons.push_back(fmt::format("The run ended with: {}.", saved.problem));
  if (fabric.status == results::run_status::unfinished)
    found.caveats.emplace_back(
        "Unfinished: only the pairs that had run are here, and no outlier was named.");
  if (fabric.has_software_device())
    found.caveats.emplace_back("Software device: these figures describe a CPU, not a NIC.");
  return found;
}

table run_table(const results::saved_result& saved) {
  const saved_fabric& fabric = *saved.fabric;
  table made{{{"File", content::prose},
              {"Test"},
              {"Size"},
              {"Pattern"},
              {"Separate rails"},
              {"Flow labels"},
              {"Started"},
              {"MPI", content::prose}}};
  made.rows.push_back(
      {{saved.source},
       {fabric.title()},
       {fabric.size_bytes ? size_name(*fabric.size_bytes) : ""},
       {fabric.pattern},
       {separate_rails_of(fabric)},
       {fabric.paths.empty() ? "" : fmt::format("1 to {}", fabric.paths[0].values.size())},
       {readable_time(saved.started)},
       {fabric.mpi}});
  made.drop_empty_columns();
  return made;
}

table outliers_table(const saved_fabric& fabric) {
  table made{{{"Kind"}, {"State"}, {"Finding", content::prose}}};
  if (fabric.outliers.size() <= max_in_verdict) return made;
  for (const saved_outlier& each : fabric.outliers) {
    made.rows.push_back(
        {{std::string(results::info_of(each.kind).title)},
         each.failed ? cell{"Fails", cell_style::bad} : cell{state_of(each), cell_style::doubtful},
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
  table made{{{"Distance"}, {"Unit"}}};
  for (const pair_distribution::quantile& each : pair_distribution::quantiles)
    made.columns.push_back({std::string(each.name), content::number});
  const auto add_row = [&](const std::string& distance, const pair_distribution& values) {
    if (values.failed() == values.pairs()) return;
    made.rows.push_back({{distance}, {std::string(unit_of(fabric))}});
    for (const pair_distribution::quantile& each : pair_distribution::quantiles)
      made.rows.back().push_back({rounded(*values.at(each.share))});
  };
  const bool has_several = fabric.distances.size() > 1;
  add_row(has_several ? "all" : "", figures);
  for (auto at = static_cast<std::uint32_t>(fabric.distances.size()); has_several && at-- > 0;)
    add_row(fabric.distances[at].name, pair_distribution(fabric, at));
  made.drop_empty_columns();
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

rank_environments environments_of(const saved_fabric& fabric) {
  const std::vector<rank_group> groups = groups_in(fabric);
  rank_environments made{
      {{{"Ranks", content::number}, {"Hosts", content::prose}, {"Devices", content::prose}}},
      {{{"Shared by all"}, {"", content::prose}}}};
  for (const rank_group& group : groups) {
    made.groups.rows.push_back({{compact_number(static_cast<double>(group.ranks.size()))},
                                {values_among(group, fabric, "host")},
                                {values_among(group, fabric, "device")}});
  }
  for (const std::string_view key : keys_in(groups)) {
    const std::string_view usual = results::value_of(groups.front().environment, key);
    const auto agrees = [&](const rank_group& group) {
      return results::value_of(group.environment, key) == usual;
    };
    if (std::ranges::all_of(groups, agrees)) {
      made.shared.rows.push_back({{title_of(key)}, {yes_or_no(usual)}});
    } else {
      add_fact_column(made.groups, groups, key);
    }
  }
  made.groups.cut_after(max_groups);
  return made;
}

}  // namespace verbench::tools::report
