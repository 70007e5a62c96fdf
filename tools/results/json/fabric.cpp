#include "results/json/fabric.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/model/fabric.hpp"

namespace verbench::tools::results {
namespace {

void check_count(const json_node& list, std::size_t most, std::string_view what) {
  if (list.size() > most)
    throw_usage(fmt::format("it has {} {}, and the limit is {}", list.size(), what, most));
}

saved_rank read_rank(const json_node& rank, std::size_t place) {
  if (rank["rank"].integer() != place)
    rank["rank"].throw_expected(fmt::format("{}, its place in the list", place));
  // A rank that never answered has no name.
  if (rank["host"].text().empty() && !rank["problem"]) rank["host"].throw_expected("a name");
  saved_rank found{rank.members_as_text(), rank["problem"].text_or_empty()};
  std::erase_if(found.about,
                [](const auto& fact) { return fact.first == "rank" || fact.first == "problem"; });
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
  outlier["ranks"].each(
      [&](const json_node& rank) { found.ranks.push_back(rank_in(rank, fabric)); });
  if (found.kind != outlier_kind::host &&
      (found.ranks.size() != 2 || found.ranks[0] == found.ranks[1]))
    outlier["ranks"].throw_expected("two ranks");
  if (found.ranks.empty()) outlier["ranks"].throw_expected("one rank or more");
  found.failed = outlier["failed"].boolean();
  found.text = outlier["text"].text();
  return found;
}

saved_pair read_pair(const json_node& row, const saved_fabric& fabric) {
  saved_pair found{rank_in(row["from"], fabric), rank_in(row["to"], fabric)};
  if (found.from == found.to) row["to"].throw_expected("another rank than `from`");
  row["values"].each([&](const json_node& value) { found.values.push_back(value.number()); });
  found.again = row["again"].optional_number();
  found.error = row["error"].text_or_empty();
  if (const json_node reason = row["server_error"]) found.error += ". The server: " + reason.text();
  if (const json_node probe = row["probe"]) found.probe = probe.boolean();
  return found;
}

void check_each_pair_occurs_once(const saved_fabric& fabric) {
  using keyed_row = std::pair<std::uint64_t, std::size_t>;
  std::vector<keyed_row> rows;
  rows.reserve(fabric.pairs.size());
  for (const saved_pair& pair : fabric.pairs)
    rows.emplace_back(fabric.key_of(pair.from, pair.to), rows.size());
  std::ranges::sort(rows);
  const auto twin = std::ranges::adjacent_find(rows, {}, &keyed_row::first);
  if (twin == rows.end()) return;
  const saved_pair& pair = fabric.pairs[twin->second];
  throw_usage(fmt::format("rows[{}] and rows[{}] are both of ranks {} and {}", twin->second,
                          std::next(twin)->second, pair.from, pair.to));
}

void read_what_was_run(const json_node& document, saved_fabric& into) {
  into.status =
      parse_choice<run_status>(document["status"], {{"ok", run_status::ok},
                                                    {"failed", run_status::failed},
                                                    {"missed_limit", run_status::missed_limit},
                                                    {"unsupported", run_status::unsupported},
                                                    {"running", run_status::unfinished},
                                                    {"interrupted", run_status::unfinished}});
  into.test = document["test"].text();
  into.pattern = document["pattern"].text();
  into.mpi = document["mpi"].text_or_empty();
  if (const json_node size = document["size_bytes"]) into.size_bytes = size.integer();
  into.which = parse_choice<figure>(document["figure"],
                                    {{"gbps", figure::gbps}, {"median_us", figure::median_us}});
  into.symmetric = document["symmetric"].boolean();
  into.reference = document["reference"].optional_number();
  into.tolerance_percent = document["tolerance_percent"].number();
  into.options = document["options"].members_as_text();
}

}  // namespace

void read_fabric(const json_node& document, saved_result& into) {
  check_count(document["ranks"], max_ranks, "ranks");
  check_count(document["rows"], max_pairs, "rows");
  saved_fabric fabric;
  read_what_was_run(document, fabric);
  document["ranks"].each(
      [&](const json_node& rank) { fabric.ranks.push_back(read_rank(rank, fabric.ranks.size())); });
  document["outliers"].each(
      [&](const json_node& outlier) { fabric.outliers.push_back(read_outlier(outlier, fabric)); });
  fabric.pairs.reserve(document["rows"].size());
  document["rows"].each(
      [&](const json_node& row) { fabric.pairs.push_back(read_pair(row, fabric)); });
  check_each_pair_occurs_once(fabric);
  if (document["error"]) into.problem = document["error"]["cause"].text();
  into.finished = fabric.status != run_status::unfinished;
  into.fabric = std::make_shared<const saved_fabric>(std::move(fabric));
}

}  // namespace verbench::tools::results
