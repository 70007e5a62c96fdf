#pragma once
// The tables, in the layouts that readers of OSU's and Intel's output expect.

#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/version.hpp>

#include "mpi/benchmarks/statistics.hpp"

namespace verbench::tools::mpi::benchmarks {

/// One table cell. The header line is made from the titles of an empty row.
struct cell {
  std::string title;
  std::string value;
  std::size_t width;
};

inline constexpr std::size_t osu_width = 20;
constexpr std::size_t osu_size_width = 10;
constexpr std::size_t imb_width = 13;
constexpr double bytes_per_mb = 1e6;

inline bool has_size_column(const test_info& test) {
  return test.has_sizes() || test.moves_one_element();
}

inline std::string two_decimals(double value) { return fmt::format("{:.2f}", value); }

inline std::vector<cell> osu_figures(const row& done, const test_info& test,
                                     const arguments& args) {
  std::vector<cell> cells;
  const auto add = [&](const char* title, double value) {
    cells.push_back({title, two_decimals(value), osu_width});
  };
  const bool full = args.full_statistics && test.pattern == pattern::collective;
  if (test.layout == layout::bandwidth) {
    add("Bandwidth (MB/s)", done.bytes_per_s / bytes_per_mb);
  } else if (test.layout == layout::message_rate) {
    add("MB/s", done.bytes_per_s / bytes_per_mb);
    if (args.show_rate) add("Messages/s", done.messages_per_s);
  } else if (test.layout == layout::overlap) {
    add("Overall(us)", done.times.us);
    add("Compute(us)", done.times.compute_us);
    if (full) {
      add("Coll. Init(us)", done.times.start_us);
      add("MPI_Test(us)", done.times.test_us);
      add("MPI_Wait(us)", done.times.wait_us);
    }
    add("Pure Comm.(us)", done.times.pure_us);
    if (full) {
      add("Min Comm.(us)", done.pure_us.min);
      add("Max Comm.(us)", done.pure_us.max);
    }
    add("Overlap(%)", done.overlap_percent);
  } else {
    add(test.pattern == pattern::one_sided ? "Latency (us)" : "Avg Latency(us)", done.times.us);
    if (full) {
      add("Min Latency(us)", done.us.min);
      add("Max Latency(us)", done.us.max);
      cells.push_back({"Iterations", fmt::to_string(done.iterations), 12});
    }
  }
  return cells;
}

inline std::vector<cell> osu_cells(const row& done, const test_info& test, const arguments& args) {
  std::vector<cell> cells = osu_figures(done, test, args);
  if (args.validate && test.moves_data())
    cells.push_back({"Validation", done.intact.value_or(true) ? "Pass" : "Fail", osu_width});
  const bool rate = test.shows_bandwidth();
  for (std::size_t i = 0; i < args.per_mille.size(); ++i) {
    const double value = i < done.percentiles.size() ? done.percentiles[i] : 0;
    cells.push_back(
        {fmt::format("P{:g} Tail {}", args.per_mille[i] / 10.0, rate ? "BW(MB/s)" : "Lat(us)"),
         two_decimals(rate ? value / bytes_per_mb : value), osu_width});
  }
  return cells;
}

inline std::vector<cell> imb_cells(const row& done, const test_info& test, const arguments& args) {
  std::vector<cell> cells;
  const auto add_count = [&](const char* title, auto count) {
    cells.push_back({title, fmt::to_string(count), imb_width});
  };
  const auto add = [&](const char* title, double value) { add_count(title, two_decimals(value)); };
  if (args.groups == groups::show_each) add_count("#Group", done.group.value_or(0));
  if (has_size_column(test)) add_count("#bytes", done.bytes);
  add_count("#repetitions", done.iterations);
  if (test.layout == layout::bandwidth) add("t[usec]", done.times.us);
  if (test.layout == layout::spread || test.layout == layout::spread_and_bandwidth) {
    add("t_min[usec]", done.us.min);
    add("t_max[usec]", done.us.max);
    add("t_avg[usec]", done.us.mean);
  }
  if (test.shows_bandwidth()) add("Mbytes/sec", done.bytes_per_s / bytes_per_mb);
  if (test.layout == layout::message_rate)
    add_count("Msg/sec", fmt::format("{:.0f}", done.messages_per_s));
  if (test.layout == layout::overlap) {
    add("t_ovrl[usec]", done.times.us);
    add("t_pure[usec]", done.times.pure_us);
    add("t_CPU[usec]", done.times.compute_us);
    add("overlap[%]", done.overlap_percent);
  }
  if (test.layout == layout::passive_target) {
    add("t_pure[usec]", done.times.pure_us);
    add("t_ovrl[usec]", done.times.us);
  }
  return cells;
}

inline std::string joined(const std::vector<cell>& cells, std::string cell::* part) {
  std::string line;
  // A value too wide for its column still has a space before it.
  for (const cell& each : cells) line += fmt::format(" {:>{}}", each.*part, each.width - 1);
  return line + '\n';
}

inline std::string osu_heading(const table_plan& table, const arguments& args) {
  const test_info& test = *table.test;
  std::string text =
      fmt::format("\n# OSU MPI{}{} Test (verbench {}, not OSU's release)\n",
                  test.pattern == pattern::one_sided ? '_' : ' ', test.title, version);
  if (test.pattern == pattern::start_up) return text;
  if (test.traits.forks) {
    text += fmt::format(
        "# Number of forked processes in sender: {}\n"
        "# Number of forked processes in receiver: {}\n",
        args.children.first, args.children.second);
  }
  if (test.layout == layout::message_rate)
    text += fmt::format("# [ pairs: {} ] [ window size: {} ]\n", table.pairs, table.window);
  if (test.pattern == pattern::one_sided) {
    text += fmt::format("# Window creation: {}\n# Synchronization: {}\n",
                        name_of(table.window_creation), name_of(table.sync));
  }
  if (test.layout == layout::overlap)
    text += "# Overall = Coll. Init + Compute + MPI_Test + MPI_Wait\n";

  const std::string titles = joined(osu_cells({}, test, args), &cell::title);
  if (!test.moves_data()) return text + "# " + titles.substr(titles.find_first_not_of(' '));
  return text + fmt::format("# Datatype: {}.\n{:<{}}{}", name_of(table.type), "# Size",
                            osu_size_width, titles);
}

inline std::string group_lines(const table_plan& table, const arguments& args, int world_size) {
  std::vector<int> by_mapped_rank(static_cast<std::size_t>(world_size));
  for (int rank = 0; rank < world_size; ++rank)
    by_mapped_rank[static_cast<std::size_t>(mapped_rank(rank, args))] = rank;
  std::string text;
  auto first = by_mapped_rank.begin();
  for (int group = 0; group < table.groups; ++group, first += table.ranks)
    text += fmt::format("# Group {}: {}\n", group, fmt::join(first, first + table.ranks, " "));
  return text;
}

inline std::string imb_heading(const table_plan& table, const arguments& args, int world_size) {
  const test_info& test = *table.test;
  const std::string titles = joined(imb_cells({}, test, args), &cell::title);
  const std::string rule = '#' + std::string(titles.size() - 2, '-') + '\n';
  const bool multi = args.groups != groups::one;
  std::string text = fmt::format("\n{}# Benchmarking {}{}\n# #processes = {}\n", rule,
                                 multi ? "Multi-" : "", test.name, table.ranks);
  if (multi) {
    text += fmt::format("# ( {} groups of {} processes each running simultaneous )\n", table.groups,
                        table.ranks);
  }
  if (multi || args.map) text += group_lines(table, args, world_size);
  if (const int idle = world_size - (table.groups * table.ranks); idle > 0) {
    text += fmt::format("# ( {} additional process{} waiting in MPI_Barrier)\n", idle,
                        idle == 1 ? "" : "es");
  }
  text += rule;
  if (test.traits.both_modes)
    text += fmt::format("#\n#    MODE: {}AGGREGATE\n#\n", table.aggregate ? "" : "NON-");
  return text + titles;
}

/// What comes before the first table.
inline std::string opening_text(const arguments& args, std::string_view mpi_library) {
  const test_info& first = *args.tests.front();
  if (first.is_osu()) return {};
  const std::string rule = '#' + std::string(64, '-') + '\n';
  std::string text = fmt::format(
      "{0}#    {1} as verbench {2} runs it, not Intel's release\n{0}# MPI library: {3}\n"
      "# Data validation: {4}\n#\n# List of Benchmarks to run:\n\n",
      rule, name_of(first.suite), version, mpi_library, args.validate ? "on" : "off");
  for (const test_info* each : args.tests) text += fmt::format("# {}\n", each->name);
  return text;
}

/// The lines above a table's rows.
inline std::string heading_text(const table_plan& table, const arguments& args, int world_size) {
  return table.test->is_osu() ? osu_heading(table, args) : imb_heading(table, args, world_size);
}

inline std::string row_text(const row& done, const table_plan& table, const arguments& args) {
  const test_info& test = *table.test;
  if (!test.is_osu()) return joined(imb_cells(done, test, args), &cell::value);
  if (test.layout == layout::hello)
    return fmt::format("This is a test with {} processes\n", table.ranks);
  if (test.layout == layout::start_time) {
    return fmt::format("nprocs: {}, min: {:.0f} ms, max: {:.0f} ms, avg: {:.0f} ms\n", table.ranks,
                       done.us.min / 1000, done.us.max / 1000, done.us.mean / 1000);
  }
  std::vector<cell> cells = osu_cells(done, test, args);
  if (test.traits.forks) cells.front().width = osu_size_width;
  return (has_size_column(test) ? fmt::format("{:<{}}", done.bytes, osu_size_width) : "") +
         joined(cells, &cell::value);
}

/// What follows the last table of a successful run.
inline std::string closing_text(const arguments& args) {
  return args.tests.front()->is_osu() ? "" : "\n\n# All processes entering MPI_Finalize\n\n";
}

}  // namespace verbench::tools::mpi::benchmarks
