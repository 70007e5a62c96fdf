#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/numbers.hpp"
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
    {"bond_member_gbps", "Bond member, Gb/s"},
    {"pcie_gbps", "PCIe, Gb/s"},
    {"pcie_bridge", "PCIe limited at bridge"},
    {"numa_node", "NUMA node"},
    {"far_from_device", "Far from the device"},
    {"cpu_governor", "CPU governor"},
    {"lid", "LID"},
    {"gid_index", "GID index"},
    {"gid", "GID"},
    {"registration", "Registration"},
    {"gpu_name", "GPU"},
    {"gpu_driver", "GPU driver"},
    {"gpu_distance", "GPU to NIC"},
    {"allocation", "Allocation"},
});

constexpr auto main_settings = std::to_array<std::string_view>({"queue_pairs",
                                                                "threads",
                                                                "tx_depth",
                                                                "post_list",
                                                                "inline_bytes",
                                                                "mtu_bytes",
                                                                "posting",
                                                                "sges",
                                                                "working_set_bytes",
                                                                "regions",
                                                                "access",
                                                                "mix",
                                                                "load",
                                                                "arrivals",
                                                                "slo",
                                                                "probe",
                                                                "probe_qp",
                                                                "probe_per_s",
                                                                "probe_service_level",
                                                                "probe_dscp"});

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

/// Such as "tx_depth is 64 in A, 128 in B". Empty if all files that know the value agree.
std::string difference_in(const fact_row& fact, const test_group& test) {
  bool varies = false;
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < fact.values.size(); ++at) {
    varies = varies || differs_from_first(fact, at, 1);
    if (!fact.values[at].empty())
      parts.push_back(fmt::format("{} in {}", fact.values[at], test.entries[at].file->letter));
  }
  return varies ? fmt::format("{} is {}", fact.key, fmt::join(parts, ", ")) : "";
}

struct figure_column {
  std::string_view title;
  figure which;
  double factor = 1;
  double value_range::* shown = &value_range::middle;
};

constexpr auto figure_columns = std::to_array<figure_column>({
    {"Min, µs", figure::min_us, 1, &value_range::low},
    {"Median, µs", figure::median_us},
    {"Mean, µs", figure::mean_us},
    {"99%, µs", figure::p99_us},
    {"99.9%, µs", figure::p99_9_us},
    {"Max, µs", figure::max_us, 1, &value_range::high},
    {"Deviation, µs", figure::stdev_us},
    {"Poll delay, µs", figure::poll_delay_median_us},
    {"Network round trip, µs", figure::network_median_us},
    {"Average, Gb/s", figure::gbps},
    {"Peak, Gb/s", figure::peak_gbps},
    {"Line rate, %", figure::share_of_line_rate, 100},
    {"Message rate, Mpps", figure::messages_per_s, 1e-6},
});

cell figure_cell(const size_rounds& one, const figure_column& wanted) {
  const auto value = one[wanted.which];
  return {value ? rounded((*value).*wanted.shown * wanted.factor) : ""};
}

cell losses_in(const size_rounds& one) {
  double lost = 0;
  for (const results::measurement* each : one.rounds) lost += (*each)[figure::lost].value_or(0);
  return lost > 0 ? cell{compact_number(lost), cell_style::bad} : cell{};
}

std::string range_of(const size_rounds& one, figure typical_latency) {
  const auto us = one[typical_latency];
  const auto value = us ? us : one[figure::gbps];
  if (!value || one.rounds.size() < 2) return {};
  return fmt::format("{} to {} {} in {}", rounded(value->low), rounded(value->high),
                     us ? "µs" : "Gb/s", count_of(one.rounds.size(), "round"));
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
  for (const input_file& file : all.files) {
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
    if (std::string difference = difference_in(fact, test); !difference.empty()) {
      differing.push_back(std::move(difference));
    } else if (!fact.values.front().empty()) {
      shared.emplace_back(fact.key, fact.values.front());
    }
  }
  std::vector<std::string> sentences;
  if (std::string main = settings_of(shared); !main.empty()) sentences.push_back(std::move(main));
  if (!differing.empty())
    sentences.push_back(fmt::format("The files differ: {}.", fmt::join(differing, "; ")));
  for (const file_test& each : test.entries) {
    const results::test_memory& memory = each.test->memory;
    if (!memory.on_gpu()) continue;
    sentences.push_back(fmt::format("Memory{}: from {} to {}.",
                                    test.entries.size() > 1 ? " in " + each.file->letter : "",
                                    memory.source.description(), memory.target.description()));
  }
  return sentences;
}

table figure_table(const grouped_results& all, const test_group& test) {
  table made{{{"Size", content::number}, {"File"}, {"Iterations", content::number}}};
  for (const figure_column& each : figure_columns)
    made.columns.push_back({std::string(each.title), content::number});
  made.columns.push_back({"Lost", content::number});
  made.columns.push_back({"Rounds", content::number});

  // Sort by size, so that the files' rows for one size are adjacent.
  std::multimap<std::uint64_t, std::vector<cell>> by_size;
  for (const file_test& each : test.entries) {
    if (each.test->mix) continue;
    const figure typical = each.typical_latency();
    for (const size_rounds& one : each.sizes) {
      const auto iterations = iterations_of(*one.rounds.front());
      std::vector<cell> cells{{size_name(one.size_bytes)},
                              {all.has_several_files() ? each.file->letter : ""},
                              {iterations ? compact_number(static_cast<double>(*iterations)) : ""}};
      for (const figure_column& wanted : figure_columns) cells.push_back(figure_cell(one, wanted));
      cells.push_back(losses_in(one));
      cells.push_back({range_of(one, typical)});
      by_size.emplace(one.size_bytes, std::move(cells));
    }
  }
  for (auto& [size, cells] : by_size) made.rows.push_back(std::move(cells));
  made.drop_empty_columns();
  return made;
}

std::string_view note_on_rounds(const grouped_results& all) {
  const auto has_rounds = [](const test_group& test) {
    return std::ranges::any_of(test.entries, &file_test::is_repeated);
  };
  if (std::ranges::none_of(all.groups, has_rounds)) return {};
  return "Of several rounds, a figure is the median, except that Min, Max and Lost cover them all.";
}

}  // namespace verbench::tools::report
