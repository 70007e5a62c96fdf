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

namespace verbench::tools::mpi::benchmarks {
namespace {

using json = nlohmann::ordered_json;

json only_if(bool applies, json value) { return applies ? std::move(value) : json(nullptr); }

/// What tells a table from the others of its test.
std::string variant_of(const table_plan& table, const arguments& args) {
  const test_info& test = *table.test;
  std::vector<std::string> parts;
  if (!test.is_osu() && test.peers != peers::two && test.peers != peers::alone)
    parts.push_back(fmt::format("{} rank{}", table.ranks, table.ranks == 1 ? "" : "s"));
  if (test.traits.both_modes) parts.emplace_back(table.aggregate ? "aggregate" : "non-aggregate");
  if (args.types.size() > 1 && test.moves_data()) parts.emplace_back(name_of(table.type));
  if (args.sweep_window && test.layout == layout::message_rate)
    parts.push_back(fmt::format("window {}", table.window));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string shape_of(const neighbourhood& adjacent) {
  return adjacent.edges.empty() ? fmt::format("cart:{}:{}", adjacent.dimensions, adjacent.radius)
                                : fmt::format("graph of {} edges", adjacent.edges.size());
}

json options_of(const table_plan& table, const arguments& args) {
  const test_info& test = *table.test;
  const bool one_sided = test.pattern == pattern::one_sided;
  return {
      {"ranks", table.ranks},
      {"groups", table.groups},
      {"pairs", only_if(test.peers == peers::pairs, table.pairs)},
      {"map", args.map ? json(fmt::format("{}x{}", args.map->first, args.map->second)) : json()},
      {"datatype", only_if(test.moves_data(), name_of(table.type))},
      {"window", only_if(test.has_window(), table.window)},
      {"aggregate", only_if(one_sided || test.pattern == pattern::file_transfer, table.aggregate)},
      {"window_creation", only_if(one_sided, name_of(table.window_creation))},
      {"synchronization", only_if(one_sided, name_of(table.sync))},
      {"root", only_if(test.has_root(), args.rotate_root ? "rotate" : fmt::to_string(args.root))},
      {"in_place", only_if(test.can_be_in_place(), args.in_place)},
      {"barrier_between", only_if(test.pattern == pattern::collective, args.barrier_between)},
      {"test_calls", only_if(test.layout == layout::overlap, args.test_calls)},
      {"neighborhood", only_if(test.peers == peers::neighbours, shape_of(args.neighbourhood))},
      {"buffer_per_message", only_if(test.pattern == pattern::stream, args.buffer_per_message)},
      {"cache_bytes", only_if(args.cache_bytes != 0, args.cache_bytes)},
      {"data_validation", args.validate && test.moves_data()}};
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

json row_as_json(const row& done, const test_info& test) {
  // A time that stands for a window of messages is no latency.
  return {
      {"size_bytes", done.bytes},
      {"iterations", done.iterations},
      {"group", done.group ? json(*done.group) : json()},
      {"over_ranks", {{"min_us", done.us.min}, {"mean_us", done.us.mean}, {"max_us", done.us.max}}},
      {"latency", only_if(!test.has_window(), latency_of(done))},
      {"bandwidth",
       only_if(test.shows_bandwidth(), {{"bytes_per_s", only_if(done.bytes != 0, done.bytes_per_s)},
                                        {"messages_per_s", done.messages_per_s}})},
      {"overlap",
       only_if(test.layout == layout::overlap || test.layout == layout::passive_target,
               {{"overall_us", done.times.us},
                {"pure_us", done.times.pure_us},
                {"compute_us", only_if(test.layout == layout::overlap, done.times.compute_us)},
                {"percent", only_if(test.layout == layout::overlap, done.overlap_percent)}})},
      {"intact", done.intact ? json(*done.intact) : json()}};
}

json table_as_json(const measured_table& measured, const arguments& args, std::string_view status) {
  const test_info& test = *measured.table.test;
  json rows = json::array();
  for (const row& done : measured.rows) {
    if (test.layout != layout::hello) rows.push_back(row_as_json(done, test));
  }
  const std::string variant = variant_of(measured.table, args);
  return {{"test", test.full_name()},
          {"variant", only_if(!variant.empty(), variant)},
          {"status", status},
          {"options", options_of(measured.table, args)},
          {"rows", rows}};
}

}  // namespace

result_writer::result_writer(const arguments& args, int world_size, std::string mpi_library,
                             std::string thread_level)
    : args_(args),
      world_size_(world_size),
      mpi_library_(std::move(mpi_library)),
      thread_level_(std::move(thread_level)) {
  if (args.json.empty()) return;
  check_writable("--json", args.json);
  checkpoint();
}

void result_writer::checkpoint() {
  if (closed_ || args_.json.empty() || is_stream(args_.json)) return;
  checkpoints_.save_if_affordable([&] { write_whole_file(args_.json, as_json(nullptr)); });
}

void result_writer::begin(const table_plan& table) {
  if (tables_.empty()) print(opening_text(args_, mpi_library_));
  if (!table.notice.empty()) say(program_name, table.notice);
  print(heading_text(table, args_, world_size_));
  const std::scoped_lock lock(mutex_);
  tables_.push_back({table});
  checkpoint();
}

void result_writer::add(row done) {
  print(row_text(done, tables_.back().table, args_));
  const std::scoped_lock lock(mutex_);
  if (!args_.json.empty()) tables_.back().rows.push_back(std::move(done));
  checkpoint();
}

void result_writer::close(const std::exception* problem) {
  if (problem == nullptr) print(closing_text(args_));
  const std::scoped_lock lock(mutex_);
  if (std::exchange(closed_, true) || args_.json.empty()) return;
  write_whole_file(args_.json, as_json(problem));
}

std::string result_writer::as_json(const std::exception* problem) const {
  const std::string_view ending = problem == nullptr ? "ok" : "failed";
  const std::string_view of_last_table = closed_ ? ending : "running";
  json tables = json::array();
  for (const measured_table& each : tables_)
    tables.push_back(table_as_json(each, args_, &each == &tables_.back() ? of_last_table : "ok"));
  json names = json::array();
  for (const test_info* each : args_.tests) names.push_back(each->full_name());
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

}  // namespace verbench::tools::mpi::benchmarks
