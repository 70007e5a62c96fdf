#include "mpi/benchmarks/plan.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::mpi::level {
namespace {

int fewest_ranks_for(const test& what) {
  const bool needs_peer = what.pattern != pattern::start_up && what.suite != suite::imb_io &&
                          (what.is_osu() || what.pattern != pattern::collective);
  return needs_peer ? 2 : 1;
}

void check_ranks(const test& what, const request& asked, int ranks) {
  const auto need = [&](bool met, std::string_view who, const std::string& number) {
    if (met) return;
    throw_usage(fmt::format("{} needs {} ranks, and has {}", who, number, ranks),
                "change mpirun's -np");
  };
  const auto need_at_least = [&](std::string_view who, std::int64_t number) {
    need(ranks >= number, who, fmt::format("at least {}", number));
  };
  if (what.is_osu() && what.peers == peers::two) need(ranks == 2, what.name, "exactly 2");
  if (what.pattern == pattern::ping_pong && what.peers == peers::pairs)
    need(ranks % 2 == 0, what.name, "an even number of");
  need_at_least(what.full_name(), fewest_ranks_for(what));
  if (asked.pairs) need_at_least(fmt::format("-p {}", *asked.pairs), 2LL * *asked.pairs);
  if (asked.fewest_ranks)
    need_at_least(fmt::format("-npmin {}", *asked.fewest_ranks), *asked.fewest_ranks);
  need_at_least(fmt::format("-k fixed:{}", asked.root), asked.root + 1LL);
  for (const auto& [source, destination] : asked.neighbourhood.edges)
    need_at_least("the graph of -N", std::max(source, destination) + 1LL);
  if (asked.map) {
    const std::int64_t cells = std::int64_t{asked.map->first} * asked.map->second;
    need(ranks == cells, fmt::format("-map {}x{}", asked.map->first, asked.map->second),
         fmt::format("exactly {}", cells));
  }
}

std::vector<int> group_sizes(const test& what, const request& asked, int ranks) {
  if (what.peers == peers::alone) return {1};
  if (what.peers == peers::two) return {2};
  std::vector<int> sizes;
  const int first = asked.fewest_ranks.value_or(what.suite == suite::imb_io ? 1 : 2);
  for (int size = std::max(first, fewest_ranks_for(what)); !what.is_osu() && size < ranks;
       size *= 2)
    sizes.push_back(size);
  sizes.push_back(ranks);
  return sizes;
}

std::vector<element> types_for(const test& what, const request& asked) {
  if (!what.moves_data() || what.pattern == pattern::file_setup) return {element::byte};
  if (what.adds() && asked.type_of_sums) return {*asked.type_of_sums};
  if (what.call != call::compare_and_swap) return asked.types;
  if (!what.is_osu()) return {element::integer};
  std::vector<element> comparable = asked.types;
  std::erase(comparable, element::real);
  return comparable;
}

std::vector<int> windows_for(const test& what, const request& asked) {
  if (!what.has_window()) return {1};
  if (asked.sweep_window && what.layout == layout::message_rate)
    return {1, 2, 4, 8, 16, 32, 64, 128};
  return {asked.window.value_or(what.is_osu() ? 64 : 256)};
}

std::vector<bool> modes_for(const test& what) {
  if (what.has.both_modes) return {true, false};
  const bool completes_each = what.layout == layout::passive_target || what.is_osu();
  return {!completes_each &&
          (what.pattern == pattern::one_sided || what.pattern == pattern::file_transfer)};
}

/// In whole elements.
std::vector<std::uint64_t> sizes_for(const table& planned, const request& asked) {
  const test& what = *planned.what;
  const std::uint64_t unit = size_of(planned.type);
  if (!what.has_sizes()) return {what.moves_one_element() ? unit : 0};

  std::vector<std::uint64_t> wanted = asked.listed_sizes;
  if (wanted.empty()) {
    const bool short_range = what.is_osu() && what.pattern == pattern::collective;
    const std::uint64_t largest = asked.largest_bytes.value_or(
        std::max(asked.smallest_bytes, short_range ? mebibyte : 4 * mebibyte));
    if (asked.zero_size) wanted.push_back(0);
    for (std::uint64_t size = asked.smallest_bytes; size <= largest; size *= 2)
      wanted.push_back(size);
  }
  std::vector<std::uint64_t> sizes;
  for (const std::uint64_t size : wanted) {
    if (size == 0 || size >= unit) sizes.push_back(size - (size % unit));
  }
  return sizes;
}

bool fits(std::uint64_t size, const table& planned, const request& asked) {
  const test& what = *planned.what;
  const std::uint64_t buffer =
      size * static_cast<std::uint64_t>(what.has_block_per_peer() ? planned.ranks : 1);
  if (buffer > largest_count) return false;
  if (what.is_osu()) return what.pattern != pattern::collective || buffer <= asked.memory_bytes;
  return !what.has_sizes() || 2 * (buffer + (2 * asked.cache_bytes)) <= asked.memory_bytes;
}

step osu_step(std::uint64_t size, const test& what, const request& asked) {
  const bool large = size > 8192 && what.layout != layout::message_rate;
  step usual = large ? step{size, 1000, 10} : step{size, 10'000, 100};
  if (what.has_window()) usual = large ? step{size, 20, 2} : step{size, 100, 10};
  if (what.pattern == pattern::collective) usual.iterations /= 10;
  if (what.pattern == pattern::start_up) usual = {size, 1, 0};
  return {size, asked.iterations.value_or(usual.iterations), asked.warmup.value_or(usual.warmup)};
}

step imb_step(std::uint64_t size, const table& planned, const request& asked) {
  const repetition_rule& rule = asked.repetitions;
  std::uint64_t count =
      planned.what->has.both_modes && !planned.aggregate ? rule.most_if_not_aggregate : rule.most;
  if (!rule.fixed && size != 0)
    count = std::clamp<std::uint64_t>(rule.volume_bytes / size, 1, count);
  return {size, count, warmup_for(planned, asked, count)};
}

table with_steps(table planned, const request& asked) {
  const test& what = *planned.what;
  for (const std::uint64_t size : sizes_for(planned, asked)) {
    if (fits(size, planned, asked)) {
      planned.steps.push_back(what.is_osu() ? osu_step(size, what, asked)
                                            : imb_step(size, planned, asked));
    } else if (planned.notice.empty()) {
      planned.notice = fmt::format(
          "{} leaves out {} bytes and more, which on {} ranks exceed {} or what MPI can count",
          what.full_name(), size, planned.ranks, what.is_osu() ? "-M" : "-mem");
    }
  }
  if (!planned.steps.empty()) return planned;
  if (!planned.notice.empty()) throw_usage(planned.notice, "no size is left");
  throw_usage(fmt::format("the sizes given to {} include none that holds an {}", what.full_name(),
                          name_of(planned.type)),
              "raise the largest");
}

void add_tables(table planned, const request& asked, std::vector<table>& tables) {
  const test& what = *planned.what;
  for (const element type : types_for(what, asked)) {
    for (const int window : windows_for(what, asked)) {
      for (const bool aggregate : modes_for(what)) {
        planned.type = type;
        planned.window = window;
        planned.aggregate = aggregate;
        tables.push_back(with_steps(planned, asked));
      }
    }
  }
}

}  // namespace

std::vector<table> plan(const request& asked, int world_size) {
  std::vector<table> tables;
  for (const test* what : asked.tests) {
    check_ranks(*what, asked, world_size);
    for (const int ranks : group_sizes(*what, asked, world_size)) {
      const int pairs = what->peers == peers::pairs ? ranks / 2 : 1;
      add_tables(
          {.what = what,
           .ranks = ranks,
           .groups = asked.groups == groups::one ? 1 : world_size / ranks,
           .pairs = what->layout == layout::message_rate ? asked.pairs.value_or(pairs) : pairs,
           .window_creation = asked.window_creation.value_or(what->has.window),
           .sync = asked.sync.value_or(what->has.sync)},
          asked, tables);
    }
  }
  return tables;
}

std::uint64_t warmup_for(const table& planned, const request& asked, std::uint64_t repetitions) {
  if (!asked.warm_up || planned.what->suite == suite::imb_io) return 0;
  return std::max(repetitions / 10, std::min<std::uint64_t>(10, repetitions));
}

int place_of(int world_rank, const request& asked) {
  if (!asked.map) return world_rank;
  const auto [rows, columns] = *asked.map;
  return (world_rank % rows * columns) + (world_rank / rows);
}

}  // namespace verbench::tools::mpi::level
