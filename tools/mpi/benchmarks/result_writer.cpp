// docs/results.md describes every key; add keys, and never change one.

#include "mpi/benchmarks/result_writer.hpp"

#include <sys/utsname.h>

#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <verbench/version.hpp>

#include "bench/json_file.hpp"
#include "common/output.hpp"
#include "common/whole_file.hpp"
#include "mpi/benchmarks/text.hpp"
#include "mpi/command.hpp"

namespace verbench::tools::mpi::level {
namespace {

using json = nlohmann::ordered_json;

json only_if(bool applies, json value) { return applies ? std::move(value) : json(nullptr); }

/// What tells a table from the others of its test.
std::string variant_of(const table& planned, const request& asked) {
  const test& what = *planned.what;
  std::vector<std::string> parts;
  if (!what.is_osu() && what.peers != peers::two && what.peers != peers::alone)
    parts.push_back(fmt::format("{} rank{}", planned.ranks, planned.ranks == 1 ? "" : "s"));
  if (what.has.both_modes) parts.emplace_back(planned.aggregate ? "aggregate" : "non-aggregate");
  if (asked.types.size() > 1 && what.moves_data()) parts.emplace_back(name_of(planned.type));
  if (asked.sweep_window && what.layout == layout::message_rate)
    parts.push_back(fmt::format("window {}", planned.window));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string shape_of(const neighbourhood& near) {
  return near.edges.empty() ? fmt::format("cart:{}:{}", near.dimensions, near.radius)
                            : fmt::format("graph of {} edges", near.edges.size());
}

json options_of(const table& planned, const request& asked) {
  const test& what = *planned.what;
  const bool one_sided = what.pattern == pattern::one_sided;
  return {
      {"ranks", planned.ranks},
      {"groups", planned.groups},
      {"pairs", only_if(what.peers == peers::pairs, planned.pairs)},
      {"map", asked.map ? json(fmt::format("{}x{}", asked.map->first, asked.map->second)) : json()},
      {"datatype", only_if(what.moves_data(), name_of(planned.type))},
      {"window", only_if(what.has_window(), planned.window)},
      {"aggregate",
       only_if(one_sided || what.pattern == pattern::file_transfer, planned.aggregate)},
      {"window_creation", only_if(one_sided, name_of(planned.window_creation))},
      {"synchronization", only_if(one_sided, name_of(planned.sync))},
      {"root", only_if(what.has_root(), asked.rotate_root ? "rotate" : fmt::to_string(asked.root))},
      {"in_place", only_if(what.can_be_in_place(), asked.in_place)},
      {"barrier_between", only_if(what.pattern == pattern::collective, asked.barrier_between)},
      {"test_calls", only_if(what.layout == layout::overlap, asked.test_calls)},
      {"neighborhood", only_if(what.peers == peers::neighbours, shape_of(asked.neighbourhood))},
      {"buffer_per_message", only_if(what.pattern == pattern::stream, asked.buffer_per_message)},
      {"cache_bytes", only_if(asked.cache_bytes != 0, asked.cache_bytes)},
      {"data_validation", asked.validate && what.moves_data()}};
}

json latency_of(const row& done) {
  const latency_figures& time = done.samples;
  json found{{"samples", time.samples}, {"mean_us", done.us.mean}};
  if (time.samples == 0) return found;
  json buckets = json::array();
  for (const histogram_bucket& bucket : time.histogram)
    buckets.push_back({{"us", bucket.us}, {"count", bucket.count}});
  found.update({{"min_us", time.min_us},
                {"max_us", time.max_us},
                {"median_us", time.median_us},
                {"stdev_us", time.stdev_us},
                {"p99_us", time.p99_us},
                {"p99_9_us", time.p99_9_us},
                {"histogram", buckets}});
  return found;
}

json row_as_json(const row& done, const test& what) {
  // A time that stands for a window of messages is no latency.
  return {{"size_bytes", done.bytes},
          {"iterations", done.iterations},
          {"group", done.group ? json(*done.group) : json()},
          {"over_ranks",
           {{"min_us", done.us.least}, {"mean_us", done.us.mean}, {"max_us", done.us.most}}},
          {"latency", only_if(!what.has_window(), latency_of(done))},
          {"bandwidth", only_if(what.shows_bandwidth(),
                                {{"bytes_per_s", only_if(done.bytes != 0, done.bytes_per_s)},
                                 {"messages_per_s", done.messages_per_s}})},
          {"overlap",
           only_if(what.layout == layout::overlap || what.layout == layout::passive_target,
                   {{"overall_us", done.times.us},
                    {"pure_us", done.times.pure_us},
                    {"compute_us", only_if(what.layout == layout::overlap, done.times.compute_us)},
                    {"percent", only_if(what.layout == layout::overlap, done.overlap_percent)}})},
          {"intact", done.intact ? json(*done.intact) : json()}};
}

json table_as_json(const measured_table& measured, const request& asked, std::string_view status) {
  const test& what = *measured.planned.what;
  json rows = json::array();
  for (const row& done : measured.rows) {
    if (what.layout != layout::greeting) rows.push_back(row_as_json(done, what));
  }
  const std::string variant = variant_of(measured.planned, asked);
  return {{"test", what.full_name()},
          {"variant", only_if(!variant.empty(), variant)},
          {"status", status},
          {"options", options_of(measured.planned, asked)},
          {"rows", rows}};
}

}  // namespace

record::record(const request& asked, int world_size, std::string mpi_library,
               std::string thread_level)
    : asked_(asked),
      world_size_(world_size),
      mpi_library_(std::move(mpi_library)),
      thread_level_(std::move(thread_level)) {
  if (asked.json.empty()) return;
  check_writable("--json", asked.json);
  checkpoint();
}

void record::checkpoint() {
  if (closed_ || asked_.json.empty() || is_stream(asked_.json)) return;
  checkpoints_.save_if_affordable([&] { write_whole_file(asked_.json, as_json(nullptr)); });
}

void record::begin(const table& planned) {
  if (tables_.empty()) print(opening_text(asked_, mpi_library_));
  if (!planned.notice.empty()) say(program_name, planned.notice);
  print(heading_text(planned, asked_, world_size_));
  const std::scoped_lock lock(mutex_);
  tables_.push_back({planned});
  checkpoint();
}

void record::add(row done) {
  print(row_text(done, tables_.back().planned, asked_));
  const std::scoped_lock lock(mutex_);
  if (!asked_.json.empty()) tables_.back().rows.push_back(std::move(done));
  checkpoint();
}

void record::close(const std::exception* problem) {
  if (problem == nullptr) print(closing_text(asked_));
  const std::scoped_lock lock(mutex_);
  if (std::exchange(closed_, true) || asked_.json.empty()) return;
  write_whole_file(asked_.json, as_json(problem));
}

std::string record::as_json(const std::exception* problem) const {
  const std::string_view ending = problem == nullptr ? "ok" : "failed";
  const std::string_view of_last_table = closed_ ? ending : "running";
  json tables = json::array();
  for (const measured_table& each : tables_)
    tables.push_back(table_as_json(each, asked_, &each == &tables_.back() ? of_last_table : "ok"));
  json names = json::array();
  for (const test* each : asked_.tests) names.push_back(each->full_name());
  utsname system{};
  ::uname(&system);
  const json document{{"schema", 1},
                      {"kind", "mpi"},
                      {"verbench", version},
                      {"started", start_of_process()},
                      {"status", closed_ ? status_after(problem) : "running"},
                      {"error", error_as_json(problem)},
                      {"ranks", world_size_},
                      {"tests", names},
                      {"local",
                       {{"host", system.nodename},
                        {"kernel", system.release},
                        {"verbench", version},
                        {"mpi", mpi_library_},
                        {"mpi_thread_level", only_if(!thread_level_.empty(), thread_level_)}}},
                      {"tables", tables}};
  return document.dump(2, ' ', true, json::error_handler_t::replace) + '\n';
}

}  // namespace verbench::tools::mpi::level
