#include "report/grouped_results.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "results/comparison/trend/series.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::report {
namespace {

std::string file_name_of(const results::saved_result* saved) {
  return std::filesystem::path(saved->source).filename();
}

input_file input_at(std::span<const results::saved_result* const> all, std::size_t index) {
  // Only CSV takes more files than there are letters, and it shows none.
  const std::string letter(1, static_cast<char>('A' + (index % 26)));
  const results::saved_result& saved = *all[index];
  const std::string name = file_name_of(&saved);
  const bool ambiguous = std::ranges::count(all, name, file_name_of) > 1;
  return {&saved, index, letter, fmt::format("{}: {}", letter, ambiguous ? saved.source : name),
          uses_software(saved)};
}

/// A suite's rows are named before they run, so their names need not show the memory. A row with
/// its default name gets the name that the benchmark has alone, so that the two share a chart.
std::string name_with_memory(const results::saved_result& saved, const results::saved_test& test) {
  if (saved.kind != results::origin::suite || !test.memory.on_gpu()) return test.name;
  if (test.name == test.variant) return test.memory.labelled(test.name);
  return fmt::format("{}, {}", test.name, test.memory.label());
}

}  // namespace

/// A saved log has no "software" key, but the embedded device can be recognised by its name.
bool is_software(const results::facts& end) {
  const std::string_view lines = results::value_of(end, "software");
  return lines.empty() ? results::value_of(end, "device").starts_with("soft") : lines == "true";
}

bool uses_software(const results::saved_result& saved) {
  const auto ran_on_software = [](const auto& test) { return is_software(test.local); };
  return is_software(saved.local) || is_software(saved.peer) ||
         std::ranges::any_of(saved.tests, ran_on_software);
}

std::optional<std::uint64_t> iterations_of(const results::measurement& row) {
  const bool measured = row[figure::mean_us] > 0.0 || row[figure::gbps] > 0.0;
  if (row.iterations == 0 && measured) return std::nullopt;
  return row.iterations;
}

bool is_new_failure(const results::saved_test& test) {
  return test.outcome == results::verdict::fail && test.known_issue.empty();
}

std::optional<value_range> size_rounds::operator[](figure which) const {
  std::vector<double> values;
  for (const results::measurement* each : rounds) {
    if (const auto& value = (*each)[which]; value && std::isfinite(*value))
      values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(values);
  return value_range{*results::median_of(std::move(values)), low, high};
}

bool file_test::has(figure which) const {
  return std::ranges::any_of(sizes,
                             [&](const size_rounds& each) { return each[which].has_value(); });
}

figure file_test::typical_latency() const {
  return has(figure::median_us) ? figure::median_us : figure::mean_us;
}

bool test_group::has_figures() const {
  return std::ranges::any_of(entries, [](const file_test& each) {
    return each.has(each.typical_latency()) || each.has(figure::gbps);
  });
}

bool test_group::has_new_failure() const {
  return std::ranges::any_of(entries, [](const file_test& each) {
    return !each.file->is_superseded && is_new_failure(*each.test);
  });
}

grouped_results::grouped_results(std::span<const results::saved_result> saved)
    : grouped_results(results::list_of(saved)) {}

grouped_results::grouped_results(std::span<const results::saved_result* const> saved) {
  for (std::size_t index = 0; index < saved.size(); ++index)
    files.push_back(input_at(saved, index));
  std::unordered_map<std::string, std::size_t> index_of;
  for (const input_file& file : files) {
    for (const results::saved_test& test : file.saved->tests) {
      const std::string name = name_with_memory(*file.saved, test);
      const auto [place, is_new] = index_of.try_emplace(name, groups.size());
      if (is_new) groups.push_back({name, groups.size(), {}});
      std::vector<size_rounds> sizes;
      for (auto& [size, rounds] : rounds_by_size(test)) sizes.push_back({size, std::move(rounds)});
      groups[place->second].entries.push_back({&file, &test, std::move(sizes)});
    }
  }
}

}  // namespace verbench::tools::report
