#include "mpi/benchmarks/plan.hpp"

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::mpi::benchmarks {
namespace {

int min_ranks_for(const test_info& test) {
  const bool needs_peer = test.pattern != pattern::start_up && test.suite != suite::imb_io &&
                          (test.is_osu() || test.pattern != pattern::collective);
  return needs_peer ? 2 : 1;
}

void check_ranks(const test_info& test, const arguments& args, int ranks) {
  const auto need = [&](bool met, std::string_view who, const std::string& number) {
    if (met) return;
    throw_usage(fmt::format("{} needs {} ranks, and has {}", who, number, ranks),
                "change mpirun's -np");
  };
  const auto need_at_least = [&](std::string_view who, std::int64_t number) {
    need(ranks >= number, who, fmt::format("at least {}", number));
  };
  if (test.is_osu() && test.peers == peers::two) need(ranks == 2, test.name, "exactly 2");
  if (test.pattern == pattern::ping_pong && test.peers == peers::pairs)
    need(ranks % 2 == 0, test.name, "an even number of");
  need_at_least(test.full_name(), min_ranks_for(test));
  if (args.pairs) need_at_least(fmt::format("-p {}", *args.pairs), 2LL * *args.pairs);
  if (args.min_ranks) need_at_least(fmt::format("-npmin {}", *args.min_ranks), *args.min_ranks);
  need_at_least(fmt::format("-k fixed:{}", args.root), args.root + 1LL);
  for (const auto& [source, destination] : args.neighbourhood.edges)
    need_at_least("the graph of -N", std::max(source, destination) + 1LL);
  if (args.map) {
    const std::int64_t cells = std::int64_t{args.map->first} * args.map->second;
    need(ranks == cells, fmt::format("-map {}x{}", args.map->first, args.map->second),
         fmt::format("exactly {}", cells));
  }
}

std::vector<int> group_sizes(const test_info& test, const arguments& args, int ranks) {
  if (test.peers == peers::alone) return {1};
  if (test.peers == peers::two) return {2};
  std::vector<int> sizes;
  const int first = args.min_ranks.value_or(test.suite == suite::imb_io ? 1 : 2);
  for (int size = std::max(first, min_ranks_for(test)); !test.is_osu() && size < ranks; size *= 2)
    sizes.push_back(size);
  sizes.push_back(ranks);
  return sizes;
}

std::vector<element> types_for(const test_info& test, const arguments& args) {
  if (!test.moves_data() || test.pattern == pattern::file_setup) return {element::byte};
  if (test.is_reduction() && args.reduction_type) return {*args.reduction_type};
  if (test.call != call::compare_and_swap) return args.types;
  if (!test.is_osu()) return {element::integer};
  std::vector<element> comparable = args.types;
  std::erase(comparable, element::real);
  return comparable;
}

std::vector<int> windows_for(const test_info& test, const arguments& args) {
  if (!test.has_window()) return {1};
  if (args.sweep_window && test.layout == layout::message_rate)
    return {1, 2, 4, 8, 16, 32, 64, 128};
  return {args.window.value_or(test.is_osu() ? 64 : 256)};
}

std::vector<bool> modes_for(const test_info& test) {
  if (test.traits.both_modes) return {true, false};
  const bool completes_each = test.layout == layout::passive_target || test.is_osu();
  return {!completes_each &&
          (test.pattern == pattern::one_sided || test.pattern == pattern::file_transfer)};
}

/// Sizes in bytes, rounded down to whole elements.
std::vector<std::uint64_t> sizes_for(const table_plan& table, const arguments& args) {
  const test_info& test = *table.test;
  const std::uint64_t unit = size_of(table.type);
  if (!test.has_sizes()) return {test.moves_one_element() ? unit : 0};

  std::vector<std::uint64_t> wanted = args.listed_sizes;
  if (wanted.empty()) {
    const bool short_range = test.is_osu() && test.pattern == pattern::collective;
    const std::uint64_t largest =
        args.max_bytes.value_or(std::max(args.min_bytes, short_range ? mebibyte : 4 * mebibyte));
    if (args.zero_size) wanted.push_back(0);
    for (std::uint64_t size = args.min_bytes; size <= largest; size *= 2) wanted.push_back(size);
  }
  std::vector<std::uint64_t> sizes;
  for (const std::uint64_t size : wanted) {
    if (size == 0 || size >= unit) sizes.push_back(size - (size % unit));
  }
  return sizes;
}

bool fits(std::uint64_t size, const table_plan& table, const arguments& args) {
  const test_info& test = *table.test;
  const std::uint64_t buffer =
      size * static_cast<std::uint64_t>(test.has_block_per_peer() ? table.ranks : 1);
  if (buffer > max_count) return false;
  if (test.is_osu()) return test.pattern != pattern::collective || buffer <= args.memory_bytes;
  return !test.has_sizes() || 2 * (buffer + (2 * args.cache_bytes)) <= args.memory_bytes;
}

row_plan osu_step(std::uint64_t size, const test_info& test, const arguments& args) {
  const bool large = size > 8192 && test.layout != layout::message_rate;
  row_plan defaults = large ? row_plan{size, 1000, 10} : row_plan{size, 10'000, 100};
  if (test.has_window()) defaults = large ? row_plan{size, 20, 2} : row_plan{size, 100, 10};
  if (test.pattern == pattern::collective) defaults.iterations /= 10;
  if (test.pattern == pattern::start_up) defaults = {size, 1, 0};
  return {size, args.iterations.value_or(defaults.iterations),
          args.warmup.value_or(defaults.warmup)};
}

row_plan imb_step(std::uint64_t size, const table_plan& table, const arguments& args) {
  const repetition_rule& rule = args.repetitions;
  std::uint64_t count =
      table.test->traits.both_modes && !table.aggregate ? rule.max_non_aggregate : rule.max;
  if (!rule.fixed && size != 0)
    count = std::clamp<std::uint64_t>(rule.volume_bytes / size, 1, count);
  return {size, count, warmup_for(table, args, count)};
}

table_plan with_steps(table_plan table, const arguments& args) {
  const test_info& test = *table.test;
  for (const std::uint64_t size : sizes_for(table, args)) {
    if (fits(size, table, args)) {
      table.steps.push_back(test.is_osu() ? osu_step(size, test, args)
                                          : imb_step(size, table, args));
    } else if (table.notice.empty()) {
      table.notice = fmt::format(
          "{} leaves out {} bytes and more, which on {} ranks exceed {} or what MPI can count",
          test.full_name(), size, table.ranks, test.is_osu() ? "-M" : "-mem");
    }
  }
  if (!table.steps.empty()) return table;
  if (!table.notice.empty()) throw_usage(table.notice, "no size is left");
  throw_usage(fmt::format("the sizes given to {} include none that holds an {}", test.full_name(),
                          name_of(table.type)),
              "raise the largest");
}

void add_tables(table_plan table, const arguments& args, std::vector<table_plan>& tables) {
  const test_info& test = *table.test;
  for (const element type : types_for(test, args)) {
    for (const int window : windows_for(test, args)) {
      for (const bool aggregate : modes_for(test)) {
        table.type = type;
        table.window = window;
        table.aggregate = aggregate;
        tables.push_back(with_steps(table, args));
      }
    }
  }
}

}  // namespace

std::vector<table_plan> plan(const arguments& args, int world_size) {
  std::vector<table_plan> tables;
  for (const test_info* test : args.tests) {
    check_ranks(*test, args, world_size);
    for (const int ranks : group_sizes(*test, args, world_size)) {
      const int pairs = test->peers == peers::pairs ? ranks / 2 : 1;
      add_tables(
          {.test = test,
           .ranks = ranks,
           .groups = args.groups == groups::one ? 1 : world_size / ranks,
           .pairs = test->layout == layout::message_rate ? args.pairs.value_or(pairs) : pairs,
           .window_creation = args.window_creation.value_or(test->traits.window),
           .sync = args.sync.value_or(test->traits.sync)},
          args, tables);
    }
  }
  return tables;
}

}  // namespace verbench::tools::mpi::benchmarks
