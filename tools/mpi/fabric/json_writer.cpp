// A survey as JSON. docs/results.md describes every key; add keys, and never change one.

#include <array>
#include <iterator>
#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <verbench/version.hpp>

#include "bench/json_file.hpp"
#include "mpi/fabric/output.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

using document = nlohmann::ordered_json;

std::string dumped(const document& value) {
  return value.dump(-1, ' ', true, document::error_handler_t::replace);
}

document ranks_of(std::span<const member> members) {
  document ranks = document::array();
  for (const member& each : members) {
    document one{{"rank", ranks.size()},
                 {"problem", each.problem.empty() ? document() : document(each.problem)},
                 {"host", each.identity.name}};
    if (!each.identity.device.empty()) one.update(host_as_json(each.identity));
    ranks.push_back(std::move(one));
  }
  return ranks;
}

document outliers_of(const scan_output& scan) {
  constexpr std::array kinds{"host", "link", "direction"};
  arguments in_gigabits = scan.args;  // As the figures beside the sentences are.
  in_gigabits.benchmark.output.look.unit = report::bandwidth_unit::gigabits;
  const scan_output output{in_gigabits, scan.members, scan.found, {}, {}};
  document outliers = document::array();
  for (const outlier& one : scan.found.outliers) {
    outliers.push_back({{"kind", kinds.at(static_cast<std::size_t>(one.type))},
                        {"ranks", one.ranks},
                        {"failed", scan.found.fails(one)},
                        {"text", output.outlier_text(one)}});
  }
  return outliers;
}

/// A million of these would take far longer, and more memory, as a tree.
void append_row(std::string& text, const flow_record& one) {
  const auto end = std::back_inserter(text);
  fmt::format_to(end, R"({{"from":{},"to":{},"values":[{:.6g}])", one.pair.from, one.pair.to,
                 fmt::join(one.first.values, ","));
  if (!one.first.problem.empty()) fmt::format_to(end, R"(,"error":{})", dumped(one.first.problem));
  if (!one.first.server_problem.empty())
    fmt::format_to(end, R"(,"server_error":{})", dumped(one.first.server_problem));
  if (one.again) fmt::format_to(end, R"(,"again":{:.6g})", *one.again);
  text += one.is_probe ? R"(,"probe":true})" : "}";
}

}  // namespace

std::string scan_output::json() const {
  const std::optional<error> problem = verdict();
  const error* const ending = problem ? &*problem : nullptr;
  return json(status_after(ending), ending);
}

std::string scan_output::json(std::string_view status, const std::exception* problem) const {
  const std::optional<std::size_t> good =
      found.reference[0] ? found.reference[0] : found.reference[1];
  const document head{
      {"schema", 1},
      {"kind", "fabric"},
      {"verbench", version},
      {"started", start_of_process()},
      {"status", status},
      {"error", error_as_json(problem)},
      {"test", args.test},
      {"pattern", name(args.schedule.pattern)},
      {"rounds", args.schedule.rounds()},
      {"size_bytes", runs.size_bytes != 0 ? document(runs.size_bytes) : document()},
      {"figure", args.metric.is_latency ? "median_us" : "gbps"},
      {"symmetric", args.metric.symmetric},
      {"reference",
       good ? document(figure_of(found.records[*good].first).value_or(0)) : document()},
      {"tolerance_percent", args.metric.tolerance * 100},
      {"options", runs.options_json.empty() ? document() : document::parse(runs.options_json)},
      {"mpi", mpi_version},
      {"ranks", ranks_of(members)},
      {"outliers", outliers_of(*this)}};
  std::string text = "{\n";
  for (const auto& [key, value] : head.items())
    text += fmt::format("  \"{}\": {},\n", key, dumped(value));
  text += "  \"rows\": [";
  // Pairs whose devices lack the test did not fail it.
  if (status == "unsupported") return text + "]\n}\n";
  for (const flow_record& one : found.records) {
    text += &one == found.records.data() ? "\n" : ",\n";
    append_row(text, one);
  }
  return text + "]\n}\n";
}

}  // namespace verbench::tools::mpi::fabric
