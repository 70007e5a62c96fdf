#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "report/mix/sections.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::report {
namespace {

constexpr auto mix_percentiles =
    std::to_array<std::pair<std::string_view, figure>>({{"Median, µs", figure::median_us},
                                                        {"99%, µs", figure::p99_us},
                                                        {"99.9%, µs", figure::p99_9_us}});

cell middle_cell(const std::optional<value_range>& value) {
  return {value ? rounded(value->middle) : ""};
}

std::string load_name(const mix_row& row) {
  if (!row.load) return "closed loop";
  if (!row.share()) return "open loop";
  return results::share_text(*row.share()) + (row.refines_slo() ? ", refining" : "");
}

/// Such as "overloaded", or "overloaded in 1 of 3 rounds".
std::string in_rounds(std::string_view what, std::size_t count, const mix_part& part) {
  if (count == part.rounds.size()) return std::string(what);
  return fmt::format("{} in {} of {}", what, count, count_of(part.rounds.size(), "round"));
}

cell overload_cell(const mix_part& part) {
  const std::size_t overloaded = part.rounds.size() - part.carried().size();
  if (overloaded == 0) return {};
  return {in_rounds("overloaded", overloaded, part), cell_style::doubtful};
}

void add_figure_columns(table& made) {
  made.columns.push_back({"Requests/s", content::number});
  made.columns.push_back({"Gb/s", content::number});
  for (const auto& [title, which] : mix_percentiles)
    made.columns.push_back({std::string(title), content::number});
  made.columns.push_back({"Max, µs", content::number});
}

void add_figure_cells(std::vector<cell>& cells, const mix_part& part) {
  const size_rounds rates = all_rounds(part);
  cells.push_back(middle_cell(rates[figure::messages_per_s]));
  cells.push_back(middle_cell(rates[figure::gbps]));
  const size_rounds carried = carried_rounds(part);
  for (const auto& [title, which] : mix_percentiles) cells.push_back(middle_cell(carried[which]));
  const auto slowest = carried[figure::max_us];
  cells.push_back({slowest ? rounded(slowest->high) : ""});
}

/// The latency at the SLO's percentile, whether it met the SLO, and the unsent requests.
void add_load_cells(std::vector<cell>& cells, const mix_part& part) {
  std::vector<double> slo_us;
  std::size_t met = 0;
  std::size_t missed = 0;
  double unsent = 0;
  for (const mix_row* row : part.rounds) {
    if (!row->load) continue;
    if (row->load->slo_us && !row->is_overloaded()) slo_us.push_back(*row->load->slo_us);
    if (row->load->meets_slo) ++(*row->load->meets_slo ? met : missed);
    unsent += static_cast<double>(row->load->unsent);
  }
  const std::optional<double> middle = results::median_of(std::move(slo_us));
  cells.push_back({middle ? rounded(*middle) : ""});
  if (missed != 0) {
    cells.push_back({in_rounds("missed", missed, part), cell_style::doubtful});
  } else {
    cells.push_back(met != 0 ? cell{"met", cell_style::good} : cell{});
  }
  cells.push_back({unsent > 0 ? compact_number(unsent) : ""});
}

/// Sorts by load and then by requests, so that the files' rows for one part are adjacent.
class rows_by_load {
 public:
  std::vector<cell>& add(const mix_row& row) {
    const std::size_t place = places_.try_emplace(row.requests, places_.size()).first->second;
    return rows_.emplace(std::pair(row.share().value_or(-1), place), std::vector<cell>{})->second;
  }

  table fill(table made) && {
    for (auto& [key, cells] : rows_) made.rows.push_back(std::move(cells));
    made.drop_empty_columns();
    return made;
  }

 private:
  std::map<std::string, std::size_t> places_;
  std::multimap<std::pair<double, std::size_t>, std::vector<cell>> rows_;
};

size_rounds idle_probe_in(const std::vector<mix_part>& parts) {
  for (const mix_part& part : parts) {
    if (part.first().subject == mix_subject::idle_probe) return all_rounds(part);
  }
  return {};
}

std::string slo_outcome(const results::saved_mix& mix) {
  const std::optional<double> load = results::slo_load_of(mix);
  if (!mix.slo || !load) return {};
  if (*load == 0) return mix.slo->name() + " met at no load";
  return fmt::format("{} met up to {} requests/s", mix.slo->name(), rounded(*load));
}

}  // namespace

std::string mix_headline(const file_test& one) {
  const results::saved_mix& mix = *one.test->mix;
  const std::vector<mix_part> parts = parts_of(mix);
  if (parts.empty()) return {};
  const mix_part& main = parts.front();
  if (main.first().load) {
    const std::string load = rounded(main.offered_per_s());
    if (const cell overload = overload_cell(main); !overload.text.empty())
      return fmt::format("{} at {} requests/s", overload.text, load);
    if (const auto us = carried_rounds(main)[figure::p99_us])
      return fmt::format("{} µs p99 at {} requests/s", rounded(us->middle), load);
  }
  const auto rate = all_rounds(main)[figure::messages_per_s];
  if (!rate) return {};
  const std::string slo = slo_outcome(mix);
  return fmt::format("{} requests/s{}{}", rounded(rate->middle), slo.empty() ? "" : "; ", slo);
}

std::vector<std::string> mix_notes(const grouped_results& all, const test_group& test) {
  std::vector<std::string> sentences;
  bool has_overload = false;
  for (const file_test& one : test.entries) {
    if (!one.test->mix) continue;
    const results::saved_mix& mix = *one.test->mix;
    has_overload = has_overload || std::ranges::any_of(mix.rows, &mix_row::is_overloaded);
    if (const std::string slo = slo_outcome(mix); !slo.empty()) {
      sentences.push_back(fmt::format("{}{}{}.",
                                      all.has_several_files() ? one.file->letter + ": " : "", slo,
                                      one.is_repeated() ? " in the worst round" : ""));
    }
  }
  if (has_overload) {
    sentences.emplace_back(
        "Latencies leave out overloaded rounds, since there they only show how long the round "
        "ran.");
  }
  return sentences;
}

table loads_table(const grouped_results& all, const test_group& test) {
  table made{{{"Load"}, {"File"}, {"Offered, requests/s", content::number}}};
  add_figure_columns(made);
  made.columns.insert(made.columns.end(), {{"At the SLO's percentile, µs", content::number},
                                           {"SLO"},
                                           {"Unsent", content::number},
                                           {"Notes"}});
  rows_by_load rows;
  for (const file_test& one : test.entries) {
    if (!one.test->mix) continue;
    for (const mix_part& part : parts_of(*one.test->mix)) {
      const mix_row& first = part.first();
      if (first.subject != mix_subject::whole) continue;
      std::vector<cell>& cells = rows.add(first);
      cells = {{load_name(first)},
               {all.has_several_files() ? one.file->letter : ""},
               {first.load ? rounded(part.offered_per_s()) : ""}};
      add_figure_cells(cells, part);
      add_load_cells(cells, part);
      cells.push_back(overload_cell(part));
    }
  }
  return std::move(rows).fill(std::move(made));
}

table classes_table(const grouped_results& all, const test_group& test) {
  table made{{{"Load"}, {"Requests"}, {"File"}, {"Weight", content::number}}};
  add_figure_columns(made);
  made.columns.insert(made.columns.end(), {{"Idle median, µs", content::number},
                                           {"Idle 99%, µs", content::number},
                                           {"Idle 99.9%, µs", content::number},
                                           {"Notes"}});
  rows_by_load rows;
  for (const file_test& one : test.entries) {
    if (!one.test->mix) continue;
    const std::vector<mix_part> parts = parts_of(*one.test->mix);
    const size_rounds idle = idle_probe_in(parts);
    for (const mix_part& part : parts) {
      const mix_row& first = part.first();
      const bool is_probe = first.subject == mix_subject::probe;
      if ((!is_probe && first.subject != mix_subject::one_class) || first.refines_slo()) continue;
      std::vector<cell>& cells = rows.add(first);
      cells = {{one.test->mix->is_sweep ? load_name(first) : ""},
               {first.requests},
               {all.has_several_files() ? one.file->letter : ""},
               {first.weight ? compact_number(*first.weight) : ""}};
      add_figure_cells(cells, part);
      const size_rounds alone = is_probe ? idle : size_rounds{};
      for (const auto& [title, which] : mix_percentiles) cells.push_back(middle_cell(alone[which]));
      cells.push_back(overload_cell(part));
    }
  }
  return std::move(rows).fill(std::move(made));
}

}  // namespace verbench::tools::report
