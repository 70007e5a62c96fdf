// The CSV form of a report on benchmarks and suites.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/formats.hpp"
#include "report/mix/sections.hpp"
#include "report/sections.hpp"
#include "report/trend/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::string_view test_keys =
    "file,finished,host,device,peer_host,peer_device,software,"
    "test,result,status,reason,known_issue,line_rate_gbps";
constexpr std::string_view round_keys = "size_bytes,round,iterations";
constexpr std::string_view mix_keys =
    "part,requests,weight,offered_per_s,share_of_highest,unsent,overloaded,refines_slo,slo_us,"
    "meets_slo,slo_load_per_s";

std::string number_field(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "";
}

std::string test_fields(const file_test& one) {
  const results::saved_result& saved = *one.file->saved;
  const results::saved_test& test = *one.test;
  const auto fact = [](const results::facts& end, std::string_view key) {
    return csv_field(results::value_of(end, key));
  };
  // In a saved log, each test has its own host and device.
  const bool is_text = saved.kind == results::origin::log;
  const results::facts& local = is_text ? test.local : saved.local;
  const bool software = is_text ? is_software(local) : one.file->software;
  return fmt::format(
      "{},{},{},{},{},{},{},{},{},{},{},{},{}", csv_field(saved.source), saved.finished,
      fact(local, "host"), fact(local, "device"), fact(saved.peer, "host"),
      fact(saved.peer, "device"), software ? "true" : fact(local, "software"), csv_field(test.name),
      name_of(test.outcome), test.status, csv_field(test.reason), csv_field(test.known_issue),
      test.line_rate_gbps > 0 ? number_field(test.line_rate_gbps) : "");
}

/// A figure that only a mix has is among `mix_keys`, which only a report with a mix has.
bool has_own_column(const results::figure_info& each) {
  return each.tests != results::figure_scope::mix;
}

/// `row` is null for a test with no measurements.
std::string figure_fields(const results::measurement* row) {
  const auto iterations = row != nullptr ? iterations_of(*row) : std::nullopt;
  std::string text = iterations ? fmt::to_string(*iterations) : "";
  for (const results::figure_info& each : results::all_figures) {
    if (has_own_column(each))
      text.append(1, ',').append(row != nullptr ? number_field((*row)[each.which]) : "");
  }
  return text;
}

std::string mix_fields(const mix_row& row) {
  std::string of_load = ",,,,,,";
  if (const auto& load = row.load) {
    of_load =
        fmt::format("{},{},{},{},{},{},{}", number_field(load->per_s), number_field(load->share),
                    load->unsent, load->overloaded, load->refines_slo, number_field(load->slo_us),
                    load->meets_slo ? fmt::to_string(*load->meets_slo) : "");
  }
  return fmt::format(",{},{},{},{},{}", csv_field(row.part), csv_field(row.requests),
                     number_field(row.weight), of_load, number_field(row[figure::slo_load_per_s]));
}

struct csv_layout {
  std::string no_mix;  ///< The fields of `mix_keys` for a test that is no mix.
  std::vector<csv_columns> further{};
};

std::string lines_of(const file_test& one, const csv_layout& layout) {
  const std::string start = test_fields(one);
  const results::test_memory& memory = one.test->memory;
  const auto end_of_line = [&](const size_rounds* size, std::string_view of_mix) {
    std::string end = fmt::format(",{},{}{}", csv_field(memory.source.kind),
                                  csv_field(memory.target.kind), of_mix);
    for (const csv_columns& each : layout.further)
      end.append(1, ',').append(each.fields(one, size));
    return end + '\n';
  };
  if (one.sizes.empty())
    return fmt::format("{},,,{}{}", start, figure_fields(nullptr),
                       end_of_line(nullptr, layout.no_mix));
  std::string text;
  const auto add = [&](const results::measurement& row, std::size_t round, std::string_view end) {
    text += fmt::format("{},{},{},{}{}", start, row.size_bytes, round, figure_fields(&row), end);
  };
  if (one.test->mix) {
    for (const mix_row& row : one.test->mix->rows) {
      const size_rounds part{row.size_bytes, {&row}, row.part};
      add(row, row.round, end_of_line(&part, mix_fields(row)));
    }
    return text;
  }
  for (const size_rounds& size : one.sizes) {
    const std::string end = end_of_line(&size, layout.no_mix);
    std::size_t number = 0;
    for (const results::measurement* each : size.rounds) add(*each, ++number, end);
  }
  return text;
}

bool has_mix(const input_file& file) {
  return std::ranges::any_of(file.saved->tests,
                             [](const results::saved_test& test) { return test.mix != nullptr; });
}

}  // namespace

/// A line for each round of each size, with nothing rounded or aggregated.
std::string csv_report(const grouped_results& all, const judgements& judged) {
  const bool shows_mix = std::ranges::any_of(all.files, has_mix);
  csv_layout layout{shows_mix ? mix_fields({}) : ""};
  if (judged.baseline) layout.further.push_back(judged.baseline->columns());
  if (!judged.trends.series.empty()) layout.further.push_back(columns_of(judged.trends));
  std::string text = fmt::format("{},{}", test_keys, round_keys);
  for (const results::figure_info& each : results::all_figures) {
    if (has_own_column(each)) text.append(1, ',').append(each.key);
  }
  text += ",source_memory,target_memory";
  if (shows_mix) text.append(1, ',').append(mix_keys);
  for (const csv_columns& each : layout.further) text.append(1, ',').append(each.keys);
  text += '\n';
  for (const test_group& test : all.groups) {
    for (const file_test& one : test.entries) text += lines_of(one, layout);
  }
  return text;
}

}  // namespace verbench::tools::report
