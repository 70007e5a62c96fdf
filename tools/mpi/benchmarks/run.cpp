// Takes every rank through the tables of a request, size by size.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "common/output.hpp"
#include "mpi/benchmarks/fixtures.hpp"
#include "mpi/benchmarks/result_writer.hpp"
#include "mpi/benchmarks/size_context.hpp"
#include "mpi/command.hpp"

namespace verbench::tools::mpi::level {
namespace {

/// Every rank's items at rank 0, in the order of the ranks. Elsewhere it is empty.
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

outcome run_pattern(const trial& given, const world& ranks) {
  switch (given.what().pattern) {
    case pattern::ping_pong: return run_ping_pong(given);
    case pattern::stream: return run_stream(given);
    case pattern::exchange: return run_exchange(given);
    case pattern::collective: return run_collective(given);
    case pattern::one_sided: return run_one_sided(given);
    case pattern::window_setup: return run_window_setup(given);
    case pattern::file_transfer: return run_file_transfer(given);
    case pattern::file_setup: return run_file_setup(given);
    case pattern::start_up: break;
  }
  timing start;
  start.means.us = std::chrono::duration<double, std::micro>(ranks.time_to_start()).count();
  return start;
}

/// What a rank tells rank 0 of one size, besides its histogram.
struct statement {
  int group = 0;
  std::optional<reading> times;
  std::optional<mismatch> damage;
};

error explain(const mismatch& found, int rank, const trial& given) {
  const bool is_remote = found.sender && given.what().suite != suite::imb_io;
  return {
      failure::run_failed,
      fmt::format("{}: rank {} found wrong data at size {}, offset {}, in iteration {}{}: {:#04x} "
                  "in place of {:#04x}",
                  given.what().full_name(), rank, given.run.bytes, found.offset,
                  found.iteration + 1, is_remote ? fmt::format(" from rank {}", *found.sender) : "",
                  std::to_integer<int>(found.found), std::to_integer<int>(found.expected))};
}

class conductor {
 public:
  /// Only rank 0 has `results`.
  conductor(world& ranks, const request& asked, record* results, std::filesystem::path folder)
      : ranks_(ranks),
        asked_(asked),
        results_(results),
        folder_(std::move(folder)),
        pulse_(ranks) {}

  /// False on every rank if data was damaged. Rank 0 then has the `problem`.
  bool run(const table& planned) {
    watch(planned.what->full_name());
    if (results_ != nullptr) results_->begin(planned);
    const team us(planned, asked_, ranks_.rank());
    const auto [of_sender, of_receiver] = asked_.children;
    const int children = us.rank == 0 ? of_sender : of_receiver;
    const sleeping_children forked(planned.what->has.forks ? children : 0);
    return std::ranges::all_of(planned.steps, [&](const step& next) {
      return run({asked_, planned, us, pulse_, clock_, folder_, next});
    });
  }

  [[nodiscard]] const std::optional<error>& problem() const { return problem_; }

 private:
  void watch(std::string activity) {
    // Rank 0 has the results to save, so it gives up first.
    const bool later = ranks_.rank() != 0 && asked_.timeout.count() != 0;
    ranks_.watch(std::move(activity), asked_.timeout + std::chrono::seconds(later ? 1 : 0));
  }

  /// A rank that has finished does not rush ahead of those that have not.
  outcome attempt(const trial& given) {
    outcome timed = run_pattern(given, ranks_);
    pulse_.rest(given.us.all_groups.get());
    return timed;
  }

  /// Intel's trial run. It goes on for a tenth of the time before it cuts the count, so that one
  /// hiccup does not.
  std::uint64_t repetitions_that_fit(trial probe) {
    const std::uint64_t wanted = probe.run.iterations;
    const double budget_us = asked_.repetitions.seconds_per_size * 1e6;
    const int legs = probe.what().pattern == pattern::ping_pong ? 2 : 1;
    probe.run.warmup = 0;
    for (std::uint64_t count = 1;; count = std::min(count * 4, wanted)) {
      probe.run.iterations = count;
      const outcome timed = attempt(probe);
      double each_us = timed ? (timed->means.us + timed->means.pure_us) * legs : 0;
      MPI_Allreduce(MPI_IN_PLACE, &each_us, 1, MPI_DOUBLE, MPI_MAX, probe.us.all_groups.get());
      if (each_us * static_cast<double>(wanted) <= budget_us) return wanted;
      if (each_us * static_cast<double>(count) >= budget_us / 10)
        return std::max<std::uint64_t>(static_cast<std::uint64_t>(budget_us / each_us), 1);
    }
  }

  statement work_on(trial& given, std::vector<histogram_bucket>& histogram) {
    if (!given.what().is_osu() && !asked_.repetitions.fixed && given.run.iterations > 1) {
      given.run.iterations = repetitions_that_fit(given);
      given.run.warmup = warmup_for(given.planned, asked_, given.run.iterations);
    }
    statement mine{given.us.group, {}, {}};
    if (const outcome timed = attempt(given)) {
      mine.times = timed->means;
      timed->samples.for_each_bucket([&](double ticks, std::uint64_t count) {
        histogram.push_back({ticks * timed->us_per_sample_tick, count});
      });
    }
    if (validates(given)) {
      ledger checks(given.planned.type, given.ranks());
      trial again = given;
      again.checks = &checks;
      attempt(again);
      mine.damage = checks.first_mismatch();
    }
    return mine;
  }

  [[nodiscard]] bool validates(const trial& given) const {
    return asked_.validate && given.what().moves_data();
  }

  bool run(trial given) {
    watch(fmt::format("{} at {} bytes", given.what().full_name(), given.run.bytes));
    std::vector<histogram_bucket> histogram;
    const statement mine = given.us.works() ? work_on(given, histogram) : statement{};
    pulse_.rest(MPI_COMM_WORLD);
    const auto statements = gathered(std::span(&mine, 1), ranks_);
    auto histograms = gathered<histogram_bucket>(histogram, ranks_);

    std::vector<testimony> witnesses;
    for (std::size_t rank = 0; rank < statements.size(); ++rank) {
      const auto& [group, times, damage] = statements[rank].front();
      if (times) witnesses.push_back({group, *times, std::move(histograms[rank])});
      if (damage && !problem_) problem_ = explain(*damage, static_cast<int>(rank), given);
    }
    if (results_ != nullptr) {
      for (row& done : rows_from(witnesses, given.planned, given.run, asked_)) {
        if (validates(given)) done.intact = !problem_;
        results_->add(std::move(done));
      }
    }
    int intact = problem_ ? 0 : 1;
    MPI_Bcast(&intact, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return intact != 0;
  }

  world& ranks_;
  const request& asked_;
  record* results_;
  std::filesystem::path folder_;
  pulse pulse_;
  detail::timebase clock_ = detail::timebase::calibrate();
  std::optional<error> problem_;
};

/// Saves the results and removes the files of a run that is cut short.
void wind_up(const std::exception& problem, const scratch_space& files, record* results) noexcept {
  exit_code_of(program_name, [&] {
    if (results != nullptr) results->close(&problem);
    return 0;
  });
  files.remove();
}

int run_request(world& ranks, const request& asked) {
  std::unique_ptr<record> results;
  std::vector<table> tables;
  std::optional<error> problem;
  try {
    if (ranks.rank() == 0)
      results = std::make_unique<record>(asked, ranks.size(), library_version(), thread_level());
    tables = plan(asked, ranks.size());
    for (const test* each : asked.tests) check_mpi_offers(*each);
  } catch (const error& refusal) {
    problem = refusal;
    if (results) results->close(&refusal);
  }
  ranks.agree(problem);

  const scratch_space files(ranks, asked);
  const will ending(ranks, [&](const error& cause) { wind_up(cause, files, results.get()); });
  try {
    conductor all(ranks, asked, results.get(), files.path());
    for (const table& planned : tables) {
      if (!all.run(planned)) break;
    }
    problem = all.problem();
    if (results) results->close(problem ? &*problem : nullptr);
  } catch (const std::exception& own) {
    wind_up(own, files, results.get());
    throw;
  }
  ranks.agree(problem);
  return 0;
}

}  // namespace
}  // namespace verbench::tools::mpi::level

namespace verbench::tools::mpi {

command read_mpi_test(std::span<char*> arguments) {
  const level::request asked = level::read_request(arguments);
  if (!asked.help.empty()) return {asked.help};
  return {
      .work = [asked](world& ranks) { return level::run_request(ranks, asked); },
      .mark_running =
          [asked](int ranks) { const level::record empty(asked, ranks, library_version(), {}); }};
}

}  // namespace verbench::tools::mpi
