// The command line of the OSU tests.

#include <algorithm>
#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "mpi/benchmarks/flags.hpp"

namespace verbench::tools::mpi::benchmarks {
namespace {

bool is_timed(const test_info& each) { return each.pattern != pattern::start_up; }
bool is_one_sided(const test_info& each) { return each.pattern == pattern::one_sided; }
bool is_message_rate(const test_info& each) { return each.layout == layout::message_rate; }

[[noreturn]] void reject_accelerator(std::string_view asked_with) {
  throw_unsupported(
      fmt::format("{} asks for an accelerator's memory, which verbench lacks", asked_with),
      "leave it out to use host memory; MPI itself chooses the NIC");
}

[[noreturn]] void reject_syntax(const flag_value& given, std::string_view forms) {
  throw_usage(fmt::format("{} '{}' is not understood", given.flag, given.value),
              fmt::format("use {}", forms));
}

void read_size_range(const flag_value& given, arguments& args) {
  const std::vector<flag_value> ends = given.split(':');
  if (ends.size() > 2 || given.value.empty() || given.value == ":")
    reject_syntax(given, "MAX, MIN:MAX or MIN:");
  if (ends.size() == 2 && !ends.front().value.empty()) args.min_bytes = message_size(ends.front());
  if (!ends.back().value.empty()) args.max_bytes = message_size(ends.back());
  if (ends.size() == 2 && !ends.front().value.empty() && !ends.back().value.empty() &&
      args.min_bytes > args.max_bytes)
    throw_usage(fmt::format("-m {} has its MIN above its MAX", given.value), "swap them");
  if (args.min_bytes == 0) {
    args.zero_size = true;
    args.min_bytes = 1;
  }
}

void read_percentiles(const flag_value& given, arguments& args) {
  args.per_mille.clear();
  for (const flag_value& each : given.split(',')) {
    const double tenths = each.real() * 10;
    if (tenths < 1 || tenths > 1000 || std::abs(tenths - std::round(tenths)) > 1e-6)
      reject_syntax(given, "percentiles from 0.1 to 100 in steps of 0.1, as in -z50,99.9");
    args.per_mille.push_back(static_cast<unsigned>(std::lround(tenths)));
  }
}

void read_types(const flag_value& given, arguments& args) {
  args.types = {element::character, element::integer, element::real};
  const std::size_t choice = given.one_of({"mpi_char", "mpi_int", "mpi_float", "all"});
  if (choice < args.types.size()) args.types = {args.types[choice]};
}

void read_root(const flag_value& given, arguments& args) {
  const std::vector<flag_value> parts = given.split(':');
  args.rotate_root = parts.front().one_of({"fixed", "rotate"}) == 1;
  if (parts.size() != (args.rotate_root ? 1U : 2U)) reject_syntax(given, "fixed:RANK or rotate");
  args.root = args.rotate_root ? 0 : number_between(parts.back(), 0);
}

std::pair<int, int> edge_in(std::string line, const std::string& flag) {
  std::ranges::replace(line, ',', ' ');
  std::istringstream words(line);
  std::pair<int, int> edge;
  if (!(words >> edge.first >> edge.second) || !words.eof() || edge.first < 0 || edge.second < 0)
    reject_syntax({flag, line}, "a source rank and a destination rank on each line of the file");
  return edge;
}

void read_neighbourhood(const flag_value& given, arguments& args) {
  const std::vector<flag_value> parts = given.split(':');
  const bool is_graph = parts.front().one_of({"cart", "graph"}) == 1;
  if (is_graph ? parts.size() < 2 : parts.size() != 3)
    reject_syntax(given, "cart:DIMENSIONS:RADIUS or graph:FILE");
  if (!is_graph) {
    args.neighbourhood = {number_between(parts[1], 1, 32), number_between(parts[2], 1)};
    return;
  }
  args.neighbourhood = {};
  const flag_value file{given.flag, given.value.substr(given.value.find(':') + 1)};
  for (const std::string& line : lines_of_file(file))
    args.neighbourhood.edges.push_back(edge_in(line, given.flag));
}

bool any_forks(const arguments& args) {
  return std::ranges::any_of(args.tests, [](const test_info* each) { return each->traits.forks; });
}

/// OSU gives -t one meaning for non-blocking collectives and another for osu_latency_mp.
void read_calls_or_children(const flag_value& given, arguments& args) {
  const std::vector<flag_value> parts = given.split(':');
  const bool forks = any_forks(args);
  if (parts.size() > (forks ? 2U : 1U)) reject_syntax(given, forks ? "N or N:N" : "a number");
  args.test_calls = number_between(parts.front(), 0);
  if (forks)
    args.children = {number_between(parts.front(), 0, 128), number_between(parts.back(), 0, 128)};
}

std::vector<test_flag> osu_flags(bool forks) {
  using test = const test_info&;
  using value = const flag_value&;
  return {
      {&test_info::has_sizes, 'm', "message-size", "[MIN:]MAX",
       "Run message sizes from MIN to MAX bytes, doubling each time, as in -m 8:64K",
       read_size_range},
      {is_timed, 'i', "iterations", "N", "Number of timed iterations per message size",
       set_number(&arguments::iterations, 1)},
      {is_timed, 'x', "warmup", "N", "Number of untimed warm-up iterations per message size",
       set_number(&arguments::warmup, 0)},
      {is_timed, 'z', "tail-lat", "[=LIST]",
       "Add columns of percentiles, as in -z50,99.9 (-z alone means 50,90,99)", read_percentiles},
      {&test_info::moves_data, 'T', "type", "TYPE",
       "Datatype of messages: mpi_char (default), mpi_int, mpi_float or all", read_types},
      {&test_info::moves_data, 'd', "accelerator", "TYPE",
       "GPU memory is not supported; this flag exits with code 77",
       [](value given, arguments&) { reject_accelerator(fmt::format("-d {}", given.value)); }},
      {&test_info::has_window, 'W', "window-size", "N",
       "Number of messages in flight per iteration (default 64)",
       set_number(&arguments::window, 1, 65536)},
      {[](test each) { return each.pattern == pattern::stream; }, 'b', "buffer-num",
       "single|multiple",
       "Use one buffer for all messages (single, the default), or one per message",
       [](value given, arguments& args) {
         args.buffer_per_message = given.one_of({"single", "multiple"}) == 1;
       }},
      {is_message_rate, 'p', "num-pairs", "N",
       "Number of sender-receiver pairs (default: half the ranks)",
       set_number(&arguments::pairs, 1)},
      {is_message_rate, 'V', "vary-window", "",
       "Print a table for each window size 1, 2, 4, ... 128", set_true(&arguments::sweep_window)},
      {is_message_rate, 'R', "print-rate", "0|1",
       "Show the column of messages per second (default 1)",
       [](value given, arguments& args) { args.show_rate = given.one_of({"0", "1"}) == 1; }},
      {is_one_sided, 'w', "win-options", "KIND",
       "How the MPI window is created: create, allocate or dynamic",
       [](value given, arguments& args) {
         args.window_creation =
             static_cast<window_kind>(given.one_of({"create", "allocate", "dynamic"}));
       }},
      {is_one_sided, 's', "sync-option", "CALL",
       "One-sided synchronization: pscw, fence, lock, lock_all, flush or flush_local",
       [](value given, arguments& args) {
         args.sync = static_cast<sync_call>(
             given.one_of({"pscw", "fence", "lock", "lock_all", "flush", "flush_local"}));
       }},
      {is_collective, 'f', "full", "",
       "Show full statistics, such as the minimum and maximum over the ranks",
       set_true(&arguments::full_statistics)},
      {[](test each) { return is_collective(each) && each.has_sizes(); }, 'M', "mem-limit", "BYTES",
       "Skip message sizes that need a buffer larger than BYTES (default 512M)",
       [](value given, arguments& args) { args.memory_bytes = given.bytes(); }},
      {&test_info::has_root, 'k', "root-rank", "fixed:R|rotate",
       "Use rank R as the root, or a new root each iteration (default fixed:0)", read_root},
      {&test_info::can_be_in_place, 'l', "in-place", "", "Call the collective with MPI_IN_PLACE",
       set_true(&arguments::in_place)},
      {[](test each) { return each.layout == layout::overlap || each.traits.forks; }, 't',
       "num-test-calls", forks ? "N[:M]" : "N",
       forks ? "Fork N idle child processes in the sender and M in the receiver (default 2:2)"
             : "Number of MPI_Test calls during the overlapped computation (default 0)",
       read_calls_or_children},
      {[](test each) { return each.peers == peers::neighbours; }, 'N', "neighborhood", "SHAPE",
       "Neighbor topology: cart:DIMENSIONS:RADIUS or graph:FILE (default cart:1:1)",
       read_neighbourhood},
  };
}

void check_combination(const test_info& each, const arguments& args) {
  if (each.traits.both_ways && is_one_sided(each) && args.sync && args.sync != sync_call::pscw &&
      args.sync != sync_call::fence)
    throw_usage(each.name + " cannot have a passive target", "use -s pscw or -s fence");
  if (each.has_root() && each.traits.form == form::persistent && args.rotate_root)
    throw_usage(
        fmt::format("-k rotate does not apply to {}, whose request has one root", each.name),
        "use -k fixed:RANK");
  if (each.call == call::compare_and_swap && args.types == std::vector{element::real})
    throw_usage("-T mpi_float does not apply to " + each.name, "use mpi_char or mpi_int");
  if (args.sweep_window && args.window) throw_usage("-V and -W conflict", "use one of them");
}

}  // namespace

arguments parse_osu_arguments(std::span<char*> argv) {
  arguments args;
  // The names come first, since -t depends on them.
  while (args.tests.size() < argv.size()) {
    const std::string_view word = argv[args.tests.size()];
    if (!word.starts_with("osu_")) break;
    args.tests.push_back(&test_named(suite::osu, word));
  }
  const flag_table flags(args, osu_flags(any_forks(args)));

  // -z takes an optional value, which `parse` does not support, so fill in the default here.
  std::string default_percentiles = "-z50,90,99";
  std::vector<char*> words;
  for (char* const word : argv.subspan(args.tests.size() - 1)) {
    const std::string_view text = word;
    const bool bare =
        text == "-z" || (text.starts_with("--ta") && text.find('=') == std::string_view::npos);
    words.push_back(bare ? default_percentiles.data() : word);
  }
  for (const std::string& word : parse(words, flags.all())) {
    if (word == "D" || word == "M" || word == "MD" || word == "MH") reject_accelerator(word);
    if (word != "H")
      throw_usage(fmt::format("unexpected '{}'", word), "name the tests before the flags");
  }

  if (flags.was_given("help")) {
    args.help = fmt::format(
        "Usage: mpirun -np N verbench-mpi {} [osu_...] [FLAGS]\n\n"
        "Runs the OSU {} test, then any other named tests.\n\nFlags:\n{}",
        args.tests.front()->name, args.tests.front()->title, describe(flags.flags_for(args.tests)));
    return args;
  }
  flags.check_against(args.tests);
  for (const test_info* each : args.tests) check_combination(*each, args);
  return args;
}

}  // namespace verbench::tools::mpi::benchmarks
