// Runs the planned tables on every rank, size by size.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "mpi/benchmarks/fixtures.hpp"
#include "mpi/benchmarks/result_writer.hpp"
#include "mpi/benchmarks/size_context.hpp"
#include "mpi/command.hpp"

namespace verbench::tools::mpi::benchmarks {
namespace {

/// Gathers every rank's items on rank 0, in rank order. Returns nothing on the other ranks.
template <class Item>
std::vector<std::vector<Item>> gathered(std::span<const Item> mine, const world& ranks) {
  const auto bytes = static_cast<int>(mine.size_bytes());
  std::vector<int> counts(ranks.rank() == 0 ? static_cast<std::size_t>(ranks.size()) : 0);
  MPI_Gather(&bytes, 1, MPI_INT, counts.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
  std::vector<int> starts{0};
  for (const int count : counts) starts.push_back(starts.back() + count);
  std::vector<Item> all(static_cast<std::size_t>(starts.back()) / sizeof(Item));
  MPI_Gatherv(mine.data(), bytes, MPI_BYTE, all.data(), counts.data(), starts.data(), MPI_BYTE, 0,
              MPI_COMM_WORLD);
  std::vector<std::vector<Item>> by_rank;
  auto next = all.begin();
  for (const int count : counts) {
    const auto first = std::exchange(next, next + (count / static_cast<int>(sizeof(Item))));
    by_rank.emplace_back(first, next);
  }
  return by_rank;
}

optional_timing run_pattern(const size_context& ctx, const world& ranks) {
  switch (ctx.test().pattern) {
    case pattern::ping_pong: return run_ping_pong(ctx);
    case pattern::stream: return run_stream(ctx);
    case pattern::exchange: return run_exchange(ctx);
    case pattern::collective: return run_collective(ctx);
    case pattern::one_sided: return run_one_sided(ctx);
    case pattern::window_setup: return run_window_setup(ctx);
    case pattern::file_transfer: return run_file_transfer(ctx);
    case pattern::file_setup: return run_file_setup(ctx);
    case pattern::start_up: break;
  }
  const std::chrono::duration<double, std::micro> start_time = ranks.init_time();
  return timing{{.us = start_time.count()}, {}};
}

/// What each rank sends to rank 0 for one size, besides its histogram.
struct rank_report {
  int group = 0;
  std::optional<mean_times> times;
  std::optional<mismatch> bad_data;
};

error explain(const mismatch& found, int rank, const size_context& ctx) {
  const bool is_remote = found.sender && ctx.test().suite != suite::imb_io;
  return {
      failure::run_failed,
      fmt::format("{}: rank {} found wrong data at size {}, offset {}, in iteration {}{}: {:#04x} "
                  "in place of {:#04x}",
                  ctx.test().full_name(), rank, ctx.run.bytes, found.offset, found.iteration + 1,
                  is_remote ? fmt::format(" from rank {}", *found.sender) : "",
                  std::to_integer<int>(found.found), std::to_integer<int>(found.expected))};
}

class table_runner {
 public:
  /// Only rank 0 has `results`.
  table_runner(world& ranks, const arguments& args, result_writer* results,
               std::filesystem::path folder)
      : ranks_(ranks),
        args_(args),
        results_(results),
        folder_(std::move(folder)),
        keepalive_(ranks) {}

  /// Returns false on every rank if validation failed. Rank 0 then has the `problem`.
  bool run(const table_plan& table) {
    watch(table.test->full_name());
    if (results_ != nullptr) results_->begin(table);
    const rank_group group(table, args_, ranks_.rank());
    const auto [of_sender, of_receiver] = args_.children;
    const int children = group.rank == 0 ? of_sender : of_receiver;
    const sleeping_children forked(table.test->traits.forks ? children : 0);
    return std::ranges::all_of(table.steps, [&](const row_plan& next) {
      return run({args_, table, group, keepalive_, clock_, folder_, next});
    });
  }

  [[nodiscard]] const std::optional<error>& problem() const { return problem_; }

 private:
  void watch(std::string activity) {
    // Rank 0 must save the results, so it times out one second before the others.
    const bool later = ranks_.rank() != 0 && args_.timeout.count() != 0;
    ranks_.watch(std::move(activity), args_.timeout + std::chrono::seconds(later ? 1 : 0));
  }

  /// Runs the pattern, then waits for the other active ranks.
  optional_timing run_once(const size_context& ctx) {
    optional_timing timed = run_pattern(ctx, ranks_);
    keepalive_.sleeping_barrier(ctx.group.all_groups.get());
    return timed;
  }

  /// IMB's trial run, which fits the repetitions into -time. It runs for at least a tenth of that
  /// time before it lowers the count, so that one slow iteration does not decide.
  std::uint64_t repetitions_that_fit(size_context probe) {
    const std::uint64_t wanted = probe.run.iterations;
    const double budget_us = args_.repetitions.seconds_per_size * 1e6;
    const int directions = probe.test().pattern == pattern::ping_pong ? 2 : 1;
    probe.run.warmup = 0;
    for (std::uint64_t count = 1;; count = std::min(count * 4, wanted)) {
      probe.run.iterations = count;
      const optional_timing timed = run_once(probe);
      double each_us = timed ? (timed->means.us + timed->means.pure_us) * directions : 0;
      MPI_Allreduce(MPI_IN_PLACE, &each_us, 1, MPI_DOUBLE, MPI_MAX, probe.group.all_groups.get());
      if (each_us * static_cast<double>(wanted) <= budget_us) return wanted;
      if (each_us * static_cast<double>(count) >= budget_us / 10)
        return std::max<std::uint64_t>(static_cast<std::uint64_t>(budget_us / each_us), 1);
    }
  }

  rank_report measure(size_context& ctx, std::vector<histogram_bucket>& histogram) {
    if (!ctx.test().is_osu() && !args_.repetitions.fixed && ctx.run.iterations > 1) {
      ctx.run.iterations = repetitions_that_fit(ctx);
      ctx.run.warmup = warmup_for(ctx.table, args_, ctx.run.iterations);
    }
    rank_report mine{ctx.group.index, {}, {}};
    if (const optional_timing timed = run_once(ctx)) {
      mine.times = timed->means;
      timed->samples.for_each_bucket([&](double ticks, std::uint64_t count) {
        histogram.push_back({ticks * timed->us_per_sample_tick, count});
      });
    }
    if (validates(ctx)) {
      data_validator validator(ctx.table.type, ctx.ranks());
      size_context again = ctx;
      again.validator = &validator;
      run_once(again);
      mine.bad_data = validator.first_mismatch();
    }
    return mine;
  }

  [[nodiscard]] bool validates(const size_context& ctx) const {
    return args_.validate && ctx.test().moves_data();
  }

  bool run(size_context ctx) {
    watch(fmt::format("{} at {} bytes", ctx.test().full_name(), ctx.run.bytes));
    std::vector<histogram_bucket> histogram;
    const rank_report mine = ctx.group.is_active() ? measure(ctx, histogram) : rank_report{};
    keepalive_.sleeping_barrier(MPI_COMM_WORLD);
    const auto reports = gathered(std::span(&mine, 1), ranks_);
    auto histograms = gathered<histogram_bucket>(histogram, ranks_);

    std::vector<rank_result> results;
    for (std::size_t rank = 0; rank < reports.size(); ++rank) {
      const auto& [group, times, bad_data] = reports[rank].front();
      if (times) results.push_back({group, *times, std::move(histograms[rank])});
      if (bad_data && !problem_) problem_ = explain(*bad_data, static_cast<int>(rank), ctx);
    }
    if (results_ != nullptr) {
      for (row& done : rows_from(results, ctx.table, ctx.run, args_)) {
        if (validates(ctx)) done.intact = !problem_;
        results_->add(done);
      }
    }
    int intact = problem_ ? 0 : 1;
    MPI_Bcast(&intact, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return intact != 0;
  }

  world& ranks_;
  const arguments& args_;
  result_writer* results_;
  std::filesystem::path folder_;
  keepalive keepalive_;
  detail::timebase clock_ = detail::timebase::calibrate();
  std::optional<error> problem_;
};

int run_tests(world& ranks, const arguments& args) {
  std::unique_ptr<result_writer> results;
  std::vector<table_plan> tables;
  std::optional<error> problem = error_from([&] {
    if (ranks.rank() == 0)
      results =
          std::make_unique<result_writer>(args, ranks.size(), library_version(), thread_level());
    tables = plan(args, ranks.size());
    for (const test_info* each : args.tests) check_mpi_supports(*each);
  });
  if (problem && results) results->close(&*problem);
  ranks.throw_if_any_failed(problem);

  const temp_folder files(ranks, args);
  // For a run that is cut short.
  const auto save_and_clean_up = [&](const std::exception& cause) {
    if (results) say_if_fails([&] { results->close(&cause); });
    files.remove();
  };
  const abort_handler on_abort(ranks, save_and_clean_up);
  try {
    table_runner all(ranks, args, results.get(), files.path());
    for (const table_plan& table : tables) {
      if (!all.run(table)) break;
    }
    problem = all.problem();
    if (results) results->close(problem ? &*problem : nullptr);
  } catch (const std::exception& local) {
    save_and_clean_up(local);
    throw;
  }
  ranks.throw_if_any_failed(problem);
  return 0;
}

}  // namespace
}  // namespace verbench::tools::mpi::benchmarks

namespace verbench::tools::mpi {

command parse_mpi_test(std::span<char*> argv) {
  const benchmarks::arguments args = benchmarks::parse_arguments(argv);
  if (!args.help.empty()) return {args.help};
  return {.work = [args](world& ranks) { return benchmarks::run_tests(ranks, args); },
          .mark_running =
              [args](int ranks) {
                const benchmarks::result_writer empty(args, ranks, library_version(), {});
              }};
}

}  // namespace verbench::tools::mpi
