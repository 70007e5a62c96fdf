#include "mpi/benchmarks/result_writer.hpp"

#include <type_traits>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/output.hpp"
#include "mpi/benchmarks/text.hpp"
#include "mpi/command.hpp"

namespace verbench::tools::mpi::benchmarks {
namespace {

template <class T>
results::mpi_option only_if(bool applies, const T& value) {
  if (!applies) return nullptr;
  if constexpr (std::is_same_v<T, bool>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<std::int64_t>(value);
  } else {
    return std::string(value);
  }
}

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

results::mpi_options options_of(const table_plan& table, const arguments& args) {
  const test_info& test = *table.test;
  const bool one_sided = test.pattern == pattern::one_sided;
  const std::string map = args.map ? fmt::format("{}x{}", args.map->first, args.map->second) : "";
  return {
      {"ranks", std::int64_t{table.ranks}},
      {"groups", std::int64_t{table.groups}},
      {"pairs", only_if(test.peers == peers::pairs, table.pairs)},
      {"map", only_if(!map.empty(), map)},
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

/// Keeps only the figures that apply to the test.
results::mpi_row saved_row(const row& done, const test_info& test) {
  results::mpi_row saved{done.bytes,   done.iterations, done.group, done.us.min,
                         done.us.mean, done.us.max,     done.intact};
  // The time for a whole window of messages is not a latency.
  if (!test.has_window()) saved.latency = done.samples;
  if (test.shows_bandwidth()) saved.messages_per_s = done.messages_per_s;
  if (test.shows_bandwidth() && done.bytes != 0) saved.bytes_per_s = done.bytes_per_s;
  if (test.layout == layout::overlap || test.layout == layout::passive_target) {
    saved.overall_us = done.times.us;
    saved.pure_us = done.times.pure_us;
  }
  if (test.layout == layout::overlap) {
    saved.compute_us = done.times.compute_us;
    saved.overlap_percent = done.overlap_percent;
  }
  return saved;
}

}  // namespace

result_writer::result_writer(const arguments& args, int world_size, std::string mpi_library,
                             std::string thread_level)
    : args_(args),
      result_{world_size, std::move(mpi_library), std::move(thread_level)},
      saver_(args.json.empty() ? std::nullopt : std::optional(args.json)) {
  for (const test_info* test : args.tests) result_.tests.push_back(test->full_name());
  if (saver_.is_open()) check_writable("--json", args.json);
  saver_.save_progress(json());
}

void result_writer::begin(const table_plan& table) {
  if (!table_) print(opening_text(args_, result_.mpi_library));
  if (!table.notice.empty()) say(program_name, table.notice);
  print(heading_text(table, args_, result_.ranks));
  table_ = table;
  const std::scoped_lock lock(mutex_);
  result_.tables.push_back(
      {table.test->full_name(), variant_of(table, args_), options_of(table, args_)});
  saver_.save_progress(json());
}

void result_writer::add(const row& done) {
  print(row_text(done, *table_, args_));
  const std::scoped_lock lock(mutex_);
  if (!saver_.is_open() || table_->test->layout == layout::hello) return;
  result_.tables.back().rows.push_back(saved_row(done, *table_->test));
  saver_.save_progress(json());
}

void result_writer::close(const std::exception* problem) {
  if (problem == nullptr) print(closing_text(args_));
  const std::scoped_lock lock(mutex_);
  saver_.finish(json(), problem);
}

result_saver::formatter result_writer::json() const {
  return [this](const report::outcome& end) { return results::as_json(result_, end); };
}

}  // namespace verbench::tools::mpi::benchmarks
