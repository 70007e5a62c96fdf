// Reads the titles and comments of OSU's and IMB's tables, and names the tests as the JSON does.

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/text/mpi.hpp"

namespace verbench::tools::results {
namespace {

/// Applied in this order to a title in lower case, with "_" between its words.
constexpr auto osu_abbreviations = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"one_sided_", ""},
    {"mpi_", ""},
    {"_personalized_exchange", ""},
    {"all-to-all", "alltoall"},
    {"broadcast", "bcast"},
    {"non-blocking_", "i"},
    {"multiple_bandwidth_/_message_rate", "mbw_mr"},
    {"bi-directional_bandwidth", "bibw"},
    {"bandwidth", "bw"},
    {"multi-process_latency", "latency_mp"},
    {"multi-threaded_latency", "latency_mt"},
    {"multi_latency", "multi_lat"},
    {"accumulate", "acc"},
    {"compare_and_swap", "cas"},
    {"fetch_and_op", "fop"},
    {"hello_world", "hello"},
});

/// OSU's program names keep "_latency" for these calls, and drop it for collectives.
constexpr auto osu_one_sided =
    std::to_array<std::string_view>({"put", "get", "acc", "get_acc", "cas", "fop"});

constexpr auto imb_rma_of_two =
    std::to_array<std::string_view>({"Put_local", "Get_local", "Accumulate", "Get_accumulate",
                                     "Fetch_and_op", "Compare_and_swap", "Truly_passive_put"});

std::string_view imb_suite_of(std::string_view name, bool shows_bandwidth) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (name == "Accumulate") return shows_bandwidth ? "IMB-RMA" : "IMB-EXT";
  if (name == "Window" || has("dir_Put") || has("dir_Get")) return "IMB-EXT";
  if (name == "Open_Close" || name.find('_') == 1) return "IMB-IO";
  if (has_word(imb_rma_of_two, name) || has("_put") || has("_get") || has("_all_local"))
    return "IMB-RMA";
  return name.starts_with('I') ? "IMB-NBC" : "IMB-MPI1";
}

std::string variant_name(const std::string& program, const std::vector<std::string>& parts) {
  return parts.empty() ? program : fmt::format("{} {}", program, fmt::join(parts, ", "));
}

bool has_fixed_ranks(std::string_view suite, std::string_view name) {
  return name.starts_with("Ping") || name.starts_with("Unidir_") || name.starts_with("Bidir_") ||
         name.starts_with("S_") || (suite == "IMB-RMA" && has_word(imb_rma_of_two, name));
}

/// The title names the vendor, and a line below it may say that a side used host memory even so.
void add_osu_memory(saved_test& test) {
  std::string vendor(value_of(test.options, "memory"));
  if (vendor.empty()) return;
  test.name += ' ' + vendor;
  std::ranges::transform(vendor, vendor.begin(), [](unsigned char c) { return std::tolower(c); });
  const std::string_view buffers = value_of(test.options, "buffers");
  test.memory = {{buffers.starts_with("HOST") ? "host" : vendor},
                 {buffers.ends_with("HOST") ? "host" : vendor}};
}

/// Sets `program`, and any option "memory", from the words between "OSU" and "Test".
void read_osu_title(words title, saved_test& test) {
  std::vector<std::string> parts;
  for (const std::string_view word : title) {
    // As in "MPI-CUDA" and "MPI_Put-ROCM".
    const std::size_t dash = word.starts_with("MPI") ? word.find('-') : std::string_view::npos;
    if (dash != std::string_view::npos) set_fact(test.options, "memory", word.substr(dash + 1));
    parts.emplace_back(word.substr(0, dash));
  }
  std::string name = fmt::to_string(fmt::join(parts, "_"));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const auto& [written, brief] : osu_abbreviations) {
    if (const std::size_t at = name.find(written); at != std::string::npos)
      name.replace(at, written.size(), brief);
  }
  constexpr std::string_view latency = "_latency";
  if (name.ends_with(latency)) {
    const std::string call = name.substr(0, name.size() - latency.size());
    if (!has_word(osu_one_sided, call)) name = call;
  }
  test.program = "osu_" + name;
}

/// Sets `program` and `variant`. `options` must be set already. IMB-EXT and IMB-RMA both have an
/// Accumulate test, and only IMB-RMA's shows a bandwidth.
void name_imb_test(std::string_view benchmark, bool shows_bandwidth, saved_test& test) {
  constexpr std::string_view in_groups = "Multi-";
  if (benchmark.starts_with(in_groups)) benchmark.remove_prefix(in_groups.size());
  const std::string_view suite = imb_suite_of(benchmark, shows_bandwidth);
  test.program = fmt::format("{} {}", suite, benchmark);

  std::vector<std::string> parts;
  const std::string_view ranks = value_of(test.options, "ranks");
  if (!ranks.empty() && !has_fixed_ranks(suite, benchmark))
    parts.push_back(fmt::format("{} rank{}", ranks, ranks == "1" ? "" : "s"));
  if (const std::string_view aggregate = value_of(test.options, "aggregate"); !aggregate.empty())
    parts.emplace_back(aggregate == "true" ? "aggregate" : "non-aggregate");
  test.variant = variant_name(test.program, parts);
}

bool is_osu_title(const text_line& line) {
  return line.text.starts_with("# OSU ") && has_word(line.words, "Test");
}

bool is_imb_title(const text_line& line) {
  return line.text.starts_with("# Benchmarking ") && line.words.size() == 3;
}

/// The settings in a comment line, under the keys of the JSON's "options".
facts settings_in(const text_line& line) {
  const words said = line.words;
  const auto begins = [&](std::string_view start, std::size_t fewest_words) {
    return line.text.starts_with(start) && said.size() >= fewest_words;
  };
  const std::string last(said.back());
  if (begins("# Datatype:", 3)) return {{"datatype", last.substr(0, last.find('.'))}};
  if (begins("# Window creation:", 4)) return {{"window_creation", last}};
  if (begins("# Synchronization:", 3)) return {{"synchronization", last}};
  if (begins("# [ pairs:", 9))
    return {{"pairs", std::string(said[3])}, {"window", std::string(said[8])}};
  if (begins("# #processes =", 4)) return {{"ranks", std::string(said[3])}};
  if (begins("# ( ", 6) && said[3] == "groups")
    return {{"groups", std::string(said[2])}, {"ranks", std::string(said[5])}};
  if (begins("# MODE:", 3)) return {{"aggregate", said[2] == "AGGREGATE" ? "true" : "false"}};
  // As in "# Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)".
  if (begins("# Send Buffer on", 12) || begins("# Rank 0 Memory on", 14)) {
    const std::size_t first = said[1] == "Send" ? 4 : 5;
    return {{"buffers", fmt::format("{} to {}", said[first], said[said.size() - 2])}};
  }
  return {};
}

}  // namespace

bool mpi_parser::begins_run(const text_line& line) {
  return is_osu_title(line) || is_imb_title(line) || mpi_table::is_heading(line);
}

void mpi_parser::read(const text_line& line) {
  if (line.text == "# List of Benchmarks to run:") {
    end_run();
    awaits_finalize_ = true;
  } else if (line.text == "# All processes entering MPI_Finalize") {
    awaits_finalize_ = false;
    end_run();
  } else if (is_osu_title(line)) {
    begin_run(line);
    const words title(line.words.begin() + 2, std::ranges::find(line.words, "Test"));
    read_osu_title(title, current_->logged.test);
  } else if (is_imb_title(line)) {
    begin_run(line);
    current_->imb_benchmark = line.words.back();
  } else if (mpi_table::is_heading(line)) {
    read_heading(line);
  } else if (!current_) {
    return;
  } else if (line.words.front().ends_with('$')) {
    end_run();  // The shell's prompt.
  } else if (line.text.starts_with('#')) {
    read_comment(line);
  } else if (current_->table && current_->table->begins_as_row(line.words)) {
    read_row(line);
  } else if (line.text.starts_with("nprocs: ")) {
    read_start_time(line);
  } else if (line.text.starts_with("This is a test with ")) {
    current_->logged.ended = true;
  } else {
    if (line.contains("time-out") || line.contains("out-of-mem"))
      tracker_->skip_row(line.number, "a size that IMB did not measure");
    current_->after_other_text = true;
  }
}

void mpi_parser::begin_run(const text_line& line) {
  const bool awaited_finalize = std::exchange(awaits_finalize_, false);
  end_run();
  // A title shows that the previous table is complete. The last table needs IMB's closing line.
  awaits_finalize_ = awaited_finalize && !is_osu_title(line);
  current_ = current_run();
  current_->logged.line = line.number;
}

void mpi_parser::read_heading(const text_line& line) {
  if (!current_ || !current_->logged.test.measurements.empty()) begin_run(line);
  current_->table.emplace(line);
  current_->after_other_text = false;
}

void mpi_parser::read_comment(const text_line& line) {
  const facts settings = settings_in(line);
  if (settings.empty()) return;
  // A table for another datatype or mode reuses the previous title, and perhaps its heading.
  if (!current_->logged.test.measurements.empty()) {
    current_run further{{}, current_->imb_benchmark, current_->table};
    further.logged.test.program = current_->logged.test.program;
    further.logged.test.options = current_->logged.test.options;
    further.logged.line = line.number;
    begin_run(line);
    current_ = std::move(further);
  }
  for (const auto& [key, value] : settings) set_fact(current_->logged.test.options, key, value);
}

void mpi_parser::read_row(const text_line& line) {
  // These tables have no closing line. After other text, a row counts only if it continues the
  // table.
  if (current_->after_other_text) {
    const std::vector<measurement>& rows = current_->logged.test.measurements;
    const bool continues_table =
        rows.empty() || current_->table->has(mpi_table::column::group) ||
        number_in<std::uint64_t>(line.words.front()) > rows.back().size_bytes;
    if (!continues_table || !current_->table->is_whole_row(line.words)) return;
  }
  current_->logged.note_progress();
  current_->table->read_row(line, current_->logged, *tracker_);
  current_->after_other_text = false;
}

/// As in "nprocs: 2, min: 240 ms, max: 250 ms, avg: 245 ms".
void mpi_parser::read_start_time(const text_line& line) {
  if (line.words.size() != 11 || line.words[8] != "avg:") return;
  measurement& row = current_->logged.test.measurements.emplace_back();
  row.line = line.number;
  row[figure::mean_us] = static_cast<double>(count_in(line.words[9])) * 1000;
}

bool mpi_parser::take_failure(const failure_report& report) {
  // These tables have no closing line, so a possible failure may come from a later program.
  if (!current_ || report.level != failure_level::certain) return false;
  current_->logged.note_failure(report);
  return true;
}

void mpi_parser::end_run() {
  if (!current_) return;
  logged_run& run = current_->logged;
  saved_test& test = run.test;
  const bool has_groups = current_->table && current_->table->has(mpi_table::column::group);
  if (!runs_.empty() && !has_groups && rounds_by_size(test).size() < test.measurements.size())
    throw_interleaved(runs_.back().line, run.line);

  const test_kind kind = current_->table ? current_->table->kind() : test_kind::latency;
  if (!current_->imb_benchmark.empty())
    name_imb_test(current_->imb_benchmark, kind == test_kind::bandwidth, test);
  if (test.program.empty()) test.variant = untitled_name(kind);
  test.name = test.variant;
  if (!test.measurements.empty())
    run.ended = !awaits_finalize_ && run.failure == failure_level::none;
  runs_.push_back(std::move(run));
  current_.reset();
}

void name_osu_tests(std::vector<logged_run>& runs) {
  std::map<std::pair<std::string, std::string_view>, std::set<std::string>> values;
  for (const logged_run& run : runs) {
    for (const std::string_view key : {"datatype", "window"}) {
      if (const std::string_view value = value_of(run.test.options, key); !value.empty())
        values[{run.test.program, key}].emplace(value);
    }
  }
  for (logged_run& run : runs) {
    saved_test& test = run.test;
    if (!test.program.starts_with("osu_")) continue;
    std::vector<std::string> parts;
    const auto add = [&](std::string_view key, std::string_view label) {
      if (const std::string_view value = value_of(test.options, key); !value.empty())
        parts.push_back(fmt::format("{}{}", label, value));
    };
    if (values[{test.program, "datatype"}].size() > 1) add("datatype", "");
    if (values[{test.program, "window"}].size() > 1) add("window", "window ");
    add("buffers", "");
    test.name = test.variant = variant_name(test.program, parts);
    add_osu_memory(test);
  }
}

}  // namespace verbench::tools::results
