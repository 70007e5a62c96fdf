// The CSV report: a line for each round of each size, with nothing rounded or aggregated.

#include <cmath>
#include <optional>
#include <string_view>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/formats.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::string_view test_keys =
    "file,finished,host,device,peer_host,peer_device,software,"
    "test,result,status,reason,known_issue,line_rate_gbps";
constexpr std::string_view round_keys = "size_bytes,round,iterations";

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

std::string lines_of(const file_test& one) {
  const std::string start = test_fields(one);
  if (one.sizes.empty())
    return fmt::format("{},,,{}\n", start, std::string(results::figure_count, ','));
  std::string text;
  for (const size_rounds& size : one.sizes) {
    std::size_t number = 0;
    for (const results::measurement* each : size.rounds) {
      text += fmt::format("{},{},{},", start, size.size_bytes, ++number);
      if (const auto iterations = iterations_of(*each)) text += fmt::to_string(*iterations);
      for (const std::optional<double>& value : each->figures)
        text.append(1, ',').append(number_field(value));
      text += '\n';
    }
  }
  return text;
}

}  // namespace

std::string csv_report(const grouped_results& all) {
  std::string text = fmt::format("{},{}", test_keys, round_keys);
  for (const results::figure_info& each : results::all_figures)
    text.append(1, ',').append(each.key);
  text += '\n';
  for (const test_group& test : all.groups()) {
    for (const file_test& one : test.entries) text += lines_of(one);
  }
  return text;
}

}  // namespace verbench::tools::report
