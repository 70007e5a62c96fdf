#include <algorithm>
#include <array>
#include <cstddef>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

/// Any other key is shown as it is.
constexpr auto fact_titles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"host", "Host"},
    {"kernel", "Kernel"},
    {"rdma_core", "rdma-core"},
    {"driver", "Driver"},
    {"device", "Device"},
    {"port", "Port"},
    {"firmware", "Firmware"},
    {"vendor_id", "Vendor ID"},
    {"part_id", "Part ID"},
    {"network", "Network"},
    {"software", "Software device"},
    {"line_rate_gbps", "Line rate, Gb/s"},
    {"pcie_gbps", "PCIe, Gb/s"},
    {"numa_node", "NUMA node"},
    {"far_from_device", "Far from the device"},
    {"cpu_governor", "CPU governor"},
    {"lid", "LID"},
    {"gid_index", "GID index"},
    {"gid", "GID"},
});

constexpr auto main_settings = std::to_array<std::string_view>(
    {"queue_pairs", "threads", "tx_depth", "post_list", "inline_bytes", "mtu_bytes", "posting"});

/// The two ends of a link always differ in these keys.
bool is_address(std::string_view key) { return key == "host" || key == "lid" || key == "gid"; }

/// One key's value in each of several lists of facts. Empty where it is unknown.
struct fact_row {
  std::string_view key;
  std::vector<std::string_view> values;
};

std::vector<fact_row> side_by_side(const std::vector<const results::facts*>& lists) {
  std::vector<fact_row> rows;
  std::unordered_map<std::string_view, std::size_t> row_of;
  for (std::size_t at = 0; at < lists.size(); ++at) {
    for (const auto& [key, value] : *lists[at]) {
      const auto [place, is_new] = row_of.try_emplace(key, rows.size());
      if (is_new) rows.push_back({key, std::vector<std::string_view>(lists.size())});
      rows[place->second].values[at] = value;
    }
  }
  return rows;
}

/// Whether the value at `at` is known and differs from the first known value. Only the columns a
/// multiple of `stride` away are compared.
bool differs_from_first(const fact_row& fact, std::size_t at, std::size_t stride) {
  if (fact.values[at].empty()) return false;
  std::size_t first = at % stride;
  while (fact.values[first].empty()) first += stride;
  return fact.values[first] != fact.values[at];
}

bool varies(const fact_row& fact) {
  for (std::size_t at = 0; at < fact.values.size(); ++at) {
    if (differs_from_first(fact, at, 1)) return true;
  }
  return false;
}

std::string value_by_file(const fact_row& fact, const test_group& test) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < fact.values.size(); ++at) {
    if (!fact.values[at].empty())
      parts.push_back(fmt::format("{} in {}", fact.values[at], test.entries[at].file->letter));
  }
  return fmt::format("{} is {}", fact.key, fmt::join(parts, ", "));
}

}  // namespace

std::string title_of(std::string_view key) {
  return std::string(results::lookup(fact_titles, key).value_or(key));
}

std::string yes_or_no(std::string_view value) {
  if (value == "true") return "yes";
  return value == "false" ? "no" : std::string(value);
}

table environment_table(const grouped_results& all) {
  table made{{{""}}};
  std::vector<const results::facts*> ends;
  for (const input_file& file : all.files()) {
    const std::string prefix = all.has_several_files() ? file.letter + ": " : "";
    made.columns.push_back({prefix + "Local", content::prose});
    made.columns.push_back({prefix + "Peer", content::prose});
    ends.push_back(&file.saved->local);
    ends.push_back(&file.saved->peer);
  }
  for (const fact_row& fact : side_by_side(ends)) {
    std::vector<cell>& cells = made.rows.emplace_back(1, cell{title_of(fact.key)});
    for (std::size_t at = 0; at < ends.size(); ++at) {
      const bool differs = all.has_several_files()
                               ? differs_from_first(fact, at, 2)
                               : differs_from_first(fact, at, 1) && !is_address(fact.key);
      cells.push_back(
          {yes_or_no(fact.values[at]), differs ? cell_style::differs : cell_style::plain});
    }
  }
  made.drop_empty_columns();
  return made;
}

std::string settings_of(const results::facts& options) {
  std::vector<std::string> shown;
  for (const auto& [key, value] : options) {
    if (std::ranges::count(main_settings, key) > 0)
      shown.push_back(fmt::format("{} {}", key, value));
  }
  return shown.empty() ? "" : fmt::format("Settings: {}.", fmt::join(shown, ", "));
}

std::vector<std::string> settings_of(const test_group& test) {
  std::vector<const results::facts*> options;
  options.reserve(test.entries.size());
  for (const file_test& each : test.entries) options.push_back(&each.test->options);

  results::facts shared;
  std::vector<std::string> differing;
  for (const fact_row& fact : side_by_side(options)) {
    // The tables and charts show the sizes better than a list does.
    if (fact.key == "sizes_bytes") continue;
    if (varies(fact)) {
      differing.push_back(value_by_file(fact, test));
    } else if (!fact.values.front().empty()) {
      shared.emplace_back(fact.key, fact.values.front());
    }
  }
  std::vector<std::string> sentences;
  if (std::string main = settings_of(shared); !main.empty()) sentences.push_back(std::move(main));
  if (!differing.empty())
    sentences.push_back(fmt::format("The files differ: {}.", fmt::join(differing, "; ")));
  return sentences;
}

}  // namespace verbench::tools::report
