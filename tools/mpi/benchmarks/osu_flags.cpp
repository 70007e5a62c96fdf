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
bool is_collective(const test_info& each) { return each.pattern == pattern::collective; }
bool is_one_sided(const test_info& each) { return each.pattern == pattern::one_sided; }
bool is_message_rate(const test_info& each) { return each.layout == layout::message_rate; }

[[noreturn]] void reject_accelerator(std::string_view asked_with) {
  throw_unsupported(
      fmt::format("{} asks for an accelerator's memory, which verbench lacks", asked_with),
      "leave it out to use the host's; MPI itself chooses the NIC");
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

/// OSU gives -t one meaning for non-blocking collectives and another for osu_latency_mp.
void read_calls_or_children(const flag_value& given, arguments& args) {
  const std::vector<flag_value> parts = given.split(':');
  const bool forks =
      std::ranges::any_of(args.tests, [](const test_info* each) { return each->traits.forks; });
  if (parts.size() > (forks ? 2U : 1U)) reject_syntax(given, forks ? "N or N:N" : "a number");
  args.test_calls = number_between(parts.front(), 0);
  if (forks)
    args.children = {number_between(parts.front(), 0, 128), number_between(parts.back(), 0, 128)};
}

void add_general_flags(flag_table& flags, arguments& args) {
  flags.add(&test_info::has_sizes,
            {'m', "message-size", "[MIN:]MAX", "The sizes in bytes, which double",
             [&](const flag_value& given) { read_size_range(given, args); }});
  flags.add(is_timed,
            {'i', "iterations", "N", "Timed iterations of each size",
             [&](const flag_value& given) { args.iterations = number_between(given, 1); }});
  flags.add(is_timed, {'x', "warmup", "N", "Untimed iterations before them",
                       [&](const flag_value& given) { args.warmup = number_between(given, 0); }});
  flags.add(is_timed, {'z', "tail-lat", "[=LIST]", "Add percentiles, as in -z50,99.9 (50,90,99)",
                       [&](const flag_value& given) { read_percentiles(given, args); }});
  flags.add(&test_info::moves_data, {'T', "type", "TYPE", "mpi_char, mpi_int, mpi_float or all",
                                     [&](const flag_value& given) { read_types(given, args); }});
  flags.add(&test_info::moves_data,
            {'d', "accelerator", "TYPE", "Not supported", [](const flag_value& given) {
               reject_accelerator(fmt::format("-d {}", given.value));
             }});
}

void add_transfer_flags(flag_table& flags, arguments& args) {
  flags.add(&test_info::has_window,
            {'W', "window-size", "N", "Messages in flight (64)",
             [&](const flag_value& given) { args.window = number_between(given, 1, 65536); }});
  flags.add([](const test_info& each) { return each.pattern == pattern::stream; },
            {'b', "buffer-num", "single|multiple", "One buffer, or one for each message",
             [&](const flag_value& given) {
               args.buffer_per_message = given.one_of({"single", "multiple"}) == 1;
             }});
  flags.add(is_message_rate,
            {'p', "num-pairs", "N", "Pairs of ranks (half of the ranks)",
             [&](const flag_value& given) { args.pairs = number_between(given, 1); }});
  flags.add(is_message_rate, {'V', "vary-window", "", "A table for each window from 1 to 128",
                              [&](const flag_value&) { args.sweep_window = true; }});
  flags.add(is_message_rate,
            {'R', "print-rate", "0|1", "Show messages a second (1)",
             [&](const flag_value& given) { args.show_rate = given.one_of({"0", "1"}) == 1; }});
  flags.add(
      is_one_sided,
      {'w', "win-options", "KIND", "create, allocate or dynamic", [&](const flag_value& given) {
         args.window_creation =
             static_cast<window_kind>(given.one_of({"create", "allocate", "dynamic"}));
       }});
  flags.add(is_one_sided,
            {'s', "sync-option", "CALL", "pscw, fence, lock, lock_all, flush or flush_local",
             [&](const flag_value& given) {
               args.sync = static_cast<sync_call>(
                   given.one_of({"pscw", "fence", "lock", "lock_all", "flush", "flush_local"}));
             }});
}

void add_collective_flags(flag_table& flags, arguments& args) {
  flags.add(is_collective, {'f', "full", "", "Show all statistics",
                            [&](const flag_value&) { args.full_statistics = true; }});
  flags.add([](const test_info& each) { return is_collective(each) && each.has_sizes(); },
            {'M', "mem-limit", "BYTES", "Leave out sizes that need a larger buffer (512M)",
             [&](const flag_value& given) { args.memory_bytes = given.bytes(); }});
  flags.add(&test_info::has_root, {'k', "root-rank", "fixed:R|rotate", "The root (fixed:0)",
                                   [&](const flag_value& given) { read_root(given, args); }});
  flags.add(&test_info::can_be_in_place, {'l', "in-place", "", "Use MPI_IN_PLACE",
                                          [&](const flag_value&) { args.in_place = true; }});
  flags.add(
      [](const test_info& each) { return each.layout == layout::overlap || each.traits.forks; },
      {'t', "num-test-calls", "N",
       "MPI_Test calls while computing (0); for osu_latency_mp, children as N[:N] (2)",
       [&](const flag_value& given) { read_calls_or_children(given, args); }});
  flags.add([](const test_info& each) { return each.peers == peers::neighbours; },
            {'N', "neighborhood", "SHAPE", "cart:DIMENSIONS:RADIUS or graph:FILE (cart:1:1)",
             [&](const flag_value& given) { read_neighbourhood(given, args); }});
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
  flag_table flags(args);
  add_general_flags(flags, args);
  add_transfer_flags(flags, args);
  add_collective_flags(flags, args);

  // The names come first, since -t depends on them.
  while (args.tests.size() < argv.size()) {
    const std::string_view word = argv[args.tests.size()];
    if (!word.starts_with("osu_")) break;
    args.tests.push_back(&test_named(suite::osu, word));
  }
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
    args.help = fmt::format("Usage: mpirun -np N verbench-mpi {} [osu_...] [FLAGS]\n\n{}",
                            args.tests.front()->name, describe(flags.flags_for(args.tests)));
    return args;
  }
  flags.check_against(args.tests);
  for (const test_info* each : args.tests) check_combination(*each, args);
  return args;
}

}  // namespace verbench::tools::mpi::benchmarks
