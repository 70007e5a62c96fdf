#include "results/comparison/trend/series.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string_view>

#include "results/comparison/trend/sort_stably.hpp"

namespace verbench::tools::results {
namespace {

bool facts_agree(const facts& one, const facts& other) {
  return std::ranges::all_of(one, [&](const auto& fact) {
    const std::string_view value = value_of(other, fact.first);
    return value.empty() || value == fact.second;
  });
}

void update_facts(facts& known, const facts& newer) {
  for (const auto& fact : newer) {
    const auto same = std::ranges::find(known, fact.first, &facts::value_type::first);
    (same == known.end() ? known.emplace_back() : *same) = fact;
  }
}

facts link_facts(const saved_result& result, bool ignore_hosts) {
  facts link{{"dated", is_dated(result) ? "yes" : "no"}};
  if (ignore_hosts) return link;
  for (const std::string key : {"host", "device", "port"}) {
    link.emplace_back("local " + key, value_of(result.local, key));
    link.emplace_back("peer " + key, value_of(result.peer, key));
  }
  std::erase_if(link, [](const auto& fact) { return fact.second.empty(); });
  return link;
}

}  // namespace

result_list list_of(std::span<const saved_result> results) {
  result_list all;
  for (const saved_result& each : results) all.push_back(&each);
  return all;
}

bool is_dated(const saved_result& result) {
  const auto fits = [](char found, char wanted) {
    return wanted == '0' ? found >= '0' && found <= '9' : found == wanted;
  };
  return std::ranges::equal(result.started, std::string_view("0000-00-00T00:00:00Z"), fits);
}

bool is_same_run(const saved_result& one, const saved_result& other) {
  if (one.source == other.source) return true;
  const auto is_same_test = [](const saved_test& a, const saved_test& b) {
    return a.name == b.name && a.outcome == b.outcome &&
           std::ranges::equal(a.measurements, b.measurements, {}, &measurement::figures,
                              &measurement::figures);
  };
  return is_dated(one) && one.started == other.started && !one.fabric && !other.fabric &&
         one.local == other.local && one.peer == other.peer &&
         std::ranges::equal(one.tests, other.tests, is_same_test);
}

result_list by_date(result_list results) {
  sort_stably(results, std::less{}, [](const saved_result* each) {
    return is_dated(*each) ? std::string_view(each->started) : std::string_view();
  });
  return results;
}

std::vector<std::vector<std::size_t>> group_agreeing(std::span<const facts> all) {
  // The best known go first, so that one with few facts cannot join two groups into one.
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  sort_stably(order, std::greater{}, [&](std::size_t i) { return all[i].size(); });
  std::vector<facts> shared;
  std::vector<std::vector<std::size_t>> groups;
  for (const std::size_t index : order) {
    std::size_t group = 0;
    while (group < groups.size() && !facts_agree(all[index], shared[group])) ++group;
    if (group == groups.size()) {
      groups.emplace_back();
      shared.emplace_back();
    }
    groups[group].push_back(index);
    update_facts(shared[group], all[index]);
  }
  for (std::vector<std::size_t>& group : groups) std::ranges::sort(group);
  std::ranges::sort(groups);
  return groups;
}

std::vector<result_list> split_into_series(const result_list& results, bool ignore_hosts) {
  const result_list ordered = by_date(results);
  std::vector<facts> links;
  for (const saved_result* each : ordered) links.push_back(link_facts(*each, ignore_hosts));
  std::vector<result_list> all;
  for (const std::vector<std::size_t>& group : group_agreeing(links)) {
    result_list& runs = all.emplace_back();
    for (const std::size_t index : group) runs.push_back(ordered[index]);
  }
  return all;
}

host_history::host_history(const result_list& runs) {
  saved_result so_far;
  for (const saved_result* run : runs) {
    update_facts(so_far.local, run->local);
    update_facts(so_far.peer, run->peer);
    known_.push_back(so_far);
  }
}

differences host_history::between(std::size_t earlier, std::size_t later) const {
  return host_differences(known_[earlier], known_[later], false);
}

}  // namespace verbench::tools::results
