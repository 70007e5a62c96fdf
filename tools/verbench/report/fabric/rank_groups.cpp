#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_groups = 50;
constexpr std::size_t max_facts = 50;

/// Ranks with the same configuration still differ in these keys.
constexpr auto placement_keys = std::to_array<std::string_view>(
    {"host", "device", "port", "numa_node", "lid", "gid", "gid_index"});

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
