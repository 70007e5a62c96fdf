#include "results/json/fabric.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>

#include <fmt/format.h>

#include <verbench/report/json.hpp>

namespace verbench::tools::results {
namespace {

double to_six_digits(double value) {
  return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr);
}

json_tree write_rank(std::size_t number, const saved_rank& rank, const host& identity) {
  json_tree out;
  out["rank"] = number;
  out["problem"] = report::null_if_unset(rank.problem);
  out["host"] = identity.name;
  out["rail"] = report::or_null(rank.rail);
  out["leaf"] = report::null_if_unset(rank.leaf);
  if (identity.device.empty()) return out;
  out.update(report::as_json(identity));
  out["memory"] = report::as_json(identity, {})["memory"];
  return out;
}

/// `kind` keeps to the three values that the first release reads. `blames` is more exact.
json_tree write_outlier(const saved_outlier& outlier) {
  const outlier_kind_info& exact = info_of(outlier.kind);
  std::string_view kind = exact.ranks_are_a_pair ? "link" : "host";
  if (outlier.kind == outlier_kind::direction) kind = exact.key;
  json_tree out{{"kind", kind},
                {"blames", exact.key},
                {"subject", report::null_if_unset(outlier.subject)},
                {"ranks", outlier.ranks},
                {"failed", outlier.failed},
                {"text", outlier.text}};
  if (!outlier.path) return out;
  out["flow_label"] = outlier.path->flow_label;
  out["server_command"] = outlier.path->server_command;
  out["client_command"] = outlier.path->client_command;
  return out;
}

json_tree write_sweep(const saved_sweep& sweep) {
  json_tree values = json_tree::array();
  for (const std::optional<double>& value : sweep.values)
    values.push_back(value ? json_tree(to_six_digits(*value)) : json_tree());
  return {{"from", sweep.from}, {"to", sweep.to}, {"values", std::move(values)}};
}

/// A file can have millions of rows, so values are rounded and unset keys are left out.
json_tree write_pair(const saved_pair& pair) {
  json_tree out;
  out["from"] = pair.from;
  out["to"] = pair.to;
  json_tree& values = out["values"] = json_tree::array();
  for (const double value : pair.values) values.push_back(to_six_digits(value));
  if (!pair.error.empty()) out["error"] = pair.error;
  if (!pair.server_error.empty()) out["server_error"] = pair.server_error;
  if (pair.again) out["again"] = to_six_digits(*pair.again);
  if (pair.probe) out["probe"] = true;
  if (pair.distance != 0) out["distance"] = pair.distance;
  return out;
}

void check_count(const json_node& list, std::size_t most, std::string_view what) {
  if (list.size() > most)
    throw_usage(fmt::format("it has {} {}, and the limit is {}", list.size(), what, most));
}

saved_rank read_rank(const json_node& rank, std::size_t place) {
  if (rank["rank"].integer() != place)
    rank["rank"].throw_expected(fmt::format("{}, its place in the list", place));
  // A rank that never answered has no host name.
  if (rank["host"].text().empty() && !rank["problem"]) rank["host"].throw_expected("a name");
  saved_rank found{rank.members_as_text(), rank["problem"].text_or_empty(), read_memory(rank)};
  if (const json_node rail = rank["rail"]) found.rail = rail.integer();
  found.leaf = rank["leaf"].text_or_empty();
  std::erase_if(found.about, [](const auto& fact) {
    constexpr std::array not_facts{"rank", "problem", "rail", "leaf"};
    return std::ranges::find(not_facts, fact.first) != not_facts.end();
  });
  found.about.insert(found.about.end(), found.memory.about.begin(), found.memory.about.end());
  return found;
}

rank_number rank_in(const json_node& number, const saved_fabric& fabric) {
  if (number.integer() >= fabric.ranks.size())
    number.throw_expected(fmt::format("one of its {} ranks", fabric.ranks.size()));
  return static_cast<rank_number>(number.integer());
}

saved_outlier read_outlier(const json_node& outlier, const saved_fabric& fabric) {
  saved_outlier found;
  found.kind =
      parse_choice<outlier_kind>(outlier["kind"], {{"host", outlier_kind::host},
                                                   {"link", outlier_kind::link},
                                                   {"direction", outlier_kind::direction}});
  // A later release may blame something new, which `kind` still describes.
  const auto* const exact =
      std::ranges::find(outlier_kinds, outlier["blames"].text_or_empty(), &outlier_kind_info::key);
  if (exact != outlier_kinds.end()) found.kind = exact->kind;
  outlier["ranks"].each(
      [&](const json_node& rank) { found.ranks.push_back(rank_in(rank, fabric)); });
  if (info_of(found.kind).ranks_are_a_pair &&
      (found.ranks.size() != 2 || found.ranks[0] == found.ranks[1]))
    outlier["ranks"].throw_expected("two ranks");
  if (found.ranks.empty()) outlier["ranks"].throw_expected("one rank or more");
  found.failed = outlier["failed"].boolean();
  found.text = outlier["text"].text();
  found.subject = outlier["subject"].text_or_empty();
  if (const json_node label = outlier["flow_label"]) {
    found.path = {label.integer(), outlier["server_command"].text_or_empty(),
                  outlier["client_command"].text_or_empty()};
  }
  return found;
}

/// The keys that older files lack.
void read_wiring(const json_node& document, saved_fabric& fabric) {
  if (const json_node distances = document["distances"]) {
    check_count(distances, max_distances, "distances");
    distances.each([&](const json_node& each) {
      fabric.distances.push_back({each["name"].text(), each["reference"].optional_number()});
    });
  }
  if (const json_node groups = document["separate_rails"]) {
    groups.each([&](const json_node& group) {
      std::vector<std::uint32_t>& rails = fabric.separate_rails.emplace_back();
      group.each([&](const json_node& rail) {
        rails.push_back(static_cast<std::uint32_t>(rail.integer()));
      });
    });
  }
  if (const json_node paths = document["paths"]) {
    paths.each([&](const json_node& row) {
      saved_sweep sweep{rank_in(row["from"], fabric), rank_in(row["to"], fabric), {}};
      row["values"].each(
          [&](const json_node& value) { sweep.values.push_back(value.optional_number()); });
      fabric.paths.push_back(std::move(sweep));
    });
  }
}

saved_pair read_pair(const json_node& row, const saved_fabric& fabric) {
  saved_pair found{rank_in(row["from"], fabric), rank_in(row["to"], fabric)};
  if (found.from == found.to) row["to"].throw_expected("another rank than `from`");
  row["values"].each([&](const json_node& value) { found.values.push_back(value.number()); });
  found.again = row["again"].optional_number();
  found.error = row["error"].text_or_empty();
  found.server_error = row["server_error"].text_or_empty();
  if (const json_node probe = row["probe"]) found.probe = probe.boolean();
  if (const json_node distance = row["distance"]) {
    if (distance.integer() >= fabric.distances.size())
      distance.throw_expected(fmt::format("one of its {} distances", fabric.distances.size()));
    found.distance = static_cast<std::uint32_t>(distance.integer());
  }
  return found;
}

void check_each_pair_occurs_once(const saved_fabric& fabric) {
  using keyed_row = std::pair<std::uint64_t, std::size_t>;
  std::vector<keyed_row> rows;
  rows.reserve(fabric.pairs.size());
  for (const saved_pair& pair : fabric.pairs)
    rows.emplace_back(fabric.key_of(pair.from, pair.to), rows.size());
  std::ranges::sort(rows);
  const auto duplicate = std::ranges::adjacent_find(rows, {}, &keyed_row::first);
  if (duplicate == rows.end()) return;
  const saved_pair& pair = fabric.pairs[duplicate->second];
  throw_usage(fmt::format("rows[{}] and rows[{}] are both of ranks {} and {}", duplicate->second,
                          std::next(duplicate)->second, pair.from, pair.to));
}

}  // namespace

std::string encode_options(const settings& chosen) { return report::as_json(chosen).dump(); }

std::string as_json(const saved_fabric& fabric, std::span<const host> hosts,
                    std::string_view options, const report::outcome& end) {
  json_tree head = report::envelope("fabric", end);
  head["test"] = fabric.test;
  head["pattern"] = fabric.pattern;
  head["rounds"] = fabric.rounds;
  head["size_bytes"] = report::or_null(fabric.size_bytes);
  head["figure"] = info_of(fabric.which).key;
  head["symmetric"] = fabric.symmetric;
  head["reference"] = report::or_null(fabric.reference);
  head["tolerance_percent"] = fabric.tolerance_percent;
  head["options"] = options.empty() ? json_tree() : *parse_json(options);
  head["source_memory"] = fabric.memory.source.kind;
  head["target_memory"] = fabric.memory.target.kind;
  head["mpi"] = fabric.mpi;
  json_tree& ranks = head["ranks"] = json_tree::array();
  for (std::size_t i = 0; i < fabric.ranks.size(); ++i)
    ranks.push_back(write_rank(i, fabric.ranks[i], hosts[i]));
  json_tree& distances = head["distances"] = json_tree::array();
  for (const saved_distance& each : fabric.distances)
    distances.push_back({{"name", each.name}, {"reference", report::or_null(each.reference)}});
  head["separate_rails"] = fabric.separate_rails;
  json_tree& paths = head["paths"] = json_tree::array();
  for (const saved_sweep& sweep : fabric.paths) paths.push_back(write_sweep(sweep));
  json_tree& outliers = head["outliers"] = json_tree::array();
  for (const saved_outlier& outlier : fabric.outliers) outliers.push_back(write_outlier(outlier));
  return dump_with_rows(head, fabric.pairs.size(),
                        [&](std::size_t i) { return write_pair(fabric.pairs[i]); });
}

void read_fabric(const json_node& document, saved_result& into) {
  check_count(document["ranks"], max_ranks, "ranks");
  check_count(document["rows"], max_pairs, "rows");
  saved_fabric fabric;
  fabric.status = status_in(document);
  fabric.test = document["test"].text();
  fabric.pattern = document["pattern"].text();
  if (const json_node rounds = document["rounds"]) fabric.rounds = rounds.integer();
  if (const json_node size = document["size_bytes"]) fabric.size_bytes = size.integer();
  fabric.which = parse_choice<figure>(document["figure"],
                                      {{"gbps", figure::gbps}, {"median_us", figure::median_us}});
  fabric.symmetric = document["symmetric"].boolean();
  fabric.reference = document["reference"].optional_number();
  fabric.tolerance_percent = document["tolerance_percent"].number();
  fabric.options = document["options"].members_as_text();
  if (const json_node source = document["source_memory"])
    fabric.memory = {{source.text()}, {document["target_memory"].text()}};
  fabric.mpi = document["mpi"].text_or_empty();
  document["ranks"].each(
      [&](const json_node& rank) { fabric.ranks.push_back(read_rank(rank, fabric.ranks.size())); });
  document["outliers"].each(
      [&](const json_node& outlier) { fabric.outliers.push_back(read_outlier(outlier, fabric)); });
  read_wiring(document, fabric);
  fabric.pairs.reserve(document["rows"].size());
  document["rows"].each(
      [&](const json_node& row) { fabric.pairs.push_back(read_pair(row, fabric)); });
  check_each_pair_occurs_once(fabric);
  if (document["error"]) into.problem = document["error"]["cause"].text();
  into.kind = origin::fabric;
  into.fabric = std::make_shared<const saved_fabric>(std::move(fabric));
}

}  // namespace verbench::tools::results
