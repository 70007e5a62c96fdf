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
  if (rank["rank"].whole_number() != place)
    rank["rank"].refuse_as_not(fmt::format("{}, its place in the list", place));
  // A rank that never answered has no name.
  if (rank["host"].text().empty() && !rank["problem"]) rank["host"].refuse_as_not("a name");
  saved_rank found{rank.members_as_text(), rank["problem"].text_if_any()};
  std::erase_if(found.about,
                [](const auto& fact) { return fact.first == "rank" || fact.first == "problem"; });
  return found;
}

rank_number rank_in(const json_node& number, const saved_fabric& fabric) {
  if (number.whole_number() >= fabric.ranks.size())
    number.refuse_as_not(fmt::format("one of its {} ranks", fabric.ranks.size()));
  return static_cast<rank_number>(number.whole_number());
}

saved_outlier read_outlier(const json_node& outlier, const saved_fabric& fabric) {
  saved_outlier found;
  found.kind = meaning_of<culprit>(
      outlier["kind"],
      {{"host", culprit::host}, {"link", culprit::link}, {"direction", culprit::direction}});
  outlier["ranks"].each(
      [&](const json_node& rank) { found.ranks.push_back(rank_in(rank, fabric)); });
  if (found.kind != culprit::host && (found.ranks.size() != 2 || found.ranks[0] == found.ranks[1]))
    outlier["ranks"].refuse_as_not("two ranks");
  if (found.ranks.empty()) outlier["ranks"].refuse_as_not("one rank or more");
  found.failed = outlier["failed"].truth();
  found.text = outlier["text"].text();
  return found;
}

saved_pair read_pair(const json_node& row, const saved_fabric& fabric) {
  saved_pair found{rank_in(row["from"], fabric), rank_in(row["to"], fabric)};
  if (found.from == found.to) row["to"].refuse_as_not("another rank than `from`");
  row["values"].each([&](const json_node& value) { found.values.push_back(value.number()); });
  found.again = row["again"].number_if_any();
  found.error = row["error"].text_if_any();
  if (const json_node reason = row["server_error"]) found.error += ". The server: " + reason.text();
  if (const json_node probe = row["probe"]) found.probe = probe.truth();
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
  into.status = meaning_of<ending>(document["status"], {{"ok", ending::ok},
                                                        {"failed", ending::failed},
                                                        {"missed_limit", ending::missed_limit},
                                                        {"unsupported", ending::unsupported},
                                                        {"running", ending::unfinished},
                                                        {"interrupted", ending::unfinished}});
  into.test = document["test"].text();
  into.pattern = document["pattern"].text();
  into.mpi = document["mpi"].text_if_any();
  if (const json_node size = document["size_bytes"]) into.size_bytes = size.whole_number();
  into.which = meaning_of<figure>(document["figure"],
                                  {{"gbps", figure::gbps}, {"median_us", figure::median_us}});
  into.symmetric = document["symmetric"].truth();
  into.reference = document["reference"].number_if_any();
  into.tolerance_percent = document["tolerance_percent"].number();
  into.options = document["options"].members_as_text();
}

}  // namespace

void read_fabric(const json_node& document, saved_result& into) {
  check_count(document["ranks"], most_ranks, "ranks");
  check_count(document["rows"], most_pairs, "rows");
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
  into.finished = fabric.status != ending::unfinished;
  into.fabric = std::make_shared<const saved_fabric>(std::move(fabric));
}

}  // namespace verbench::tools::results
