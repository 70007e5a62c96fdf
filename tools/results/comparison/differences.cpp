#include "results/comparison/differences.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/format.h>

namespace verbench::tools::results {
namespace {

void append_to(differences& all, differences more) {
  std::ranges::move(more, std::back_inserter(all));
}

}  // namespace

std::string difference::text() const {
  return fmt::format("{}{}{}: {} -> {}", side, side.empty() ? "" : " ", key,
                     older.value_or("(none)"), newer.value_or("(none)"));
}

differences fact_differences(const facts& older, const facts& newer, bool absence_counts,
                             std::string_view side) {
  using value = std::optional<std::string_view>;
  std::map<std::string_view, std::pair<value, value>> by_key;
  for (const auto& [key, before] : older) by_key[key].first = before;
  for (const auto& [key, after] : newer) by_key[key].second = after;
  // The table shows the sizes.
  by_key.erase("sizes_bytes");

  differences found;
  for (const auto& [key, values] : by_key) {
    const auto& [before, after] = values;
    if (before == after || (!absence_counts && !(before && after))) continue;
    found.push_back({std::string(key), std::optional<std::string>(before),
                     std::optional<std::string>(after), std::string(side)});
  }
  return found;
}

differences host_differences(const saved_result& older, const saved_result& newer,
                             bool absence_counts) {
  differences found = fact_differences(older.local, newer.local, absence_counts, "local");
  append_to(found, fact_differences(older.peer, newer.peer, absence_counts, "peer"));
  return found;
}

difference memory_difference(const test_memory& older, const test_memory& newer) {
  // Equal labels can hide that one run is known to have its GPU as source, and the other as target.
  const auto text = [&](const test_memory& memory) {
    if (older.label() != newer.label()) return memory.label();
    return memory.label() + (memory.source.on_gpu() ? " as source" : " as target");
  };
  return {"memory", text(older), text(newer)};
}

differences memory_differences(const saved_test& older, const saved_test& newer) {
  if (older.measurements.empty() || newer.measurements.empty()) return {};
  if (!older.memory.agrees_with(newer.memory))
    return {memory_difference(older.memory, newer.memory)};
  if (!newer.memory.on_gpu()) return {};
  differences found;
  const auto add = [&](const char* side, const saved_memory& before, const saved_memory& now) {
    if (before.kind != now.kind) found.push_back({side, before.description(), now.description()});
    append_to(found, fact_differences(before.about, now.about, false, side));
  };
  add("source", older.memory.source, newer.memory.source);
  add("target", older.memory.target, newer.memory.target);
  return found;
}

void shared_differences::add(const differences& found, std::string_view place) {
  for (const difference& each : found)
    by_text_.try_emplace(each.text(), each).first->second.places.emplace_back(place);
}

void shared_differences::move_to(differences& all) {
  for (auto& [text, each] : by_text_) all.push_back(std::move(each));
  by_text_.clear();
}

}  // namespace verbench::tools::results
