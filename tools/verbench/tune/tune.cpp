// verbench tune: searches for the best setting, and tests it against the defaults.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/result_saver.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"
#include "remote/gpus.hpp"
#include "remote/multiplexed_connection.hpp"
#include "subcommands.hpp"
#include "tune/ab_test.hpp"
#include "tune/arguments.hpp"
#include "tune/findings.hpp"
#include "tune/measurer.hpp"
#include "tune/report.hpp"
#include "tune/search.hpp"

namespace verbench::tools::tune {
namespace {

/// A budget of this many runs is enough for the search of a latency test and for 20 rounds.
constexpr double runs_in_ample_budget = 150;

error budget_too_short(const arguments& args, const findings& so_far) {
  const std::string cause = fmt::format(
      "--budget {:g} is too short to compare settings of this test", args.budget.count());
  if (args.goal != goal_kind::p99 || !so_far.first_run)
    return {failure::run_failed, cause, "raise it, or lower -s"};
  const std::uint64_t samples = traits_of_goal(goal_kind::p99).least_samples;
  const double run_s =
      static_cast<double>(samples) / so_far.first_run->rows.at(0).latency.value().round_trips_per_s;
  const double ample_s = std::ceil(std::max(runs_in_ample_budget * run_s, 2 * args.budget.count()));
  return {failure::run_failed,
          fmt::format("{} by p99: each run needs {} round trips, which take about {:.0f} ms", cause,
                      samples, std::ceil(1000 * run_s)),
          ample_s <= most_budget_s
              ? fmt::format("try --budget {:g}, a lower -s, or --goal latency", ample_s)
              : "lower -s, or use --goal latency"};
}

class tuning_client {
 public:
  /// Overwrites the file of --json at once, so that an earlier result never passes for this one.
  explicit tuning_client(const arguments& args) : args_(args), saver_(args.json_path) {
    if (args.json_path) check_writable("--json", *args.json_path);
    saver_.save_progress(json_so_far());
  }

  void run() {
    try {
      run_with_server();
    } catch (const std::exception& problem) {
      save_failure(problem);
      throw;
    }
    saver_.finish(json_so_far(), nullptr);
  }

 private:
  void run_with_server() {
    std::optional<multiplexed_connection> server;
    if (args_.benchmark.host) {
      server.emplace(open_series(args_.benchmark, args_.variants), role::client,
                     args_.benchmark.opts);
    }
    try {
      search_and_test(server ? &*server : nullptr);
    } catch (const error& problem) {
      if (server) server->close(&problem);
      throw;
    } catch (const out_of_time&) {
      const error problem = budget_too_short(args_, found_);
      if (server) server->close(&problem);
      throw error(problem);
    }
    if (server) server->close(nullptr);
  }

  void search_and_test(multiplexed_connection* server) {
    measurer runs(args_, server);
    const result& first = found_.first_run.emplace(runs.first_run());
    if (first.local.software) {
      say(program_name,
          first.local.device + " is a software device: these settings suit this CPU, not a NIC");
    }
    for (const std::string& notice : runs.memory_notices()) say(program_name, notice);
    const report text(args_, first);
    print(text.heading());

    const setting& defaults = runs.candidates().defaults();
    const std::optional<setting> best = search_and_print(runs, text);
    const setting winner = best.value_or(defaults);
    std::optional<comparison> tested;
    if (winner != defaults) {
      tested = ab_test(defaults, winner, [&](const setting& each, double until) {
        return runs.measure(each, until).score;
      });
      found_.confirmed = {winner, *tested};
    }
    const setting& chosen = tested && tested->shows_gain() ? winner : defaults;
    const advice& answer = found_.answer.emplace(text.advice_for(chosen, runs.options_of(chosen)));
    print((best ? text.conclusion(tested, runs.options_of(winner)) : report::nothing_compared()) +
          report::usage(answer));
  }

  /// Searches, and prints each candidate's first score. Empty if only the defaults could run.
  std::optional<setting> search_and_print(measurer& runs, const report& text) {
    std::set<setting> shown;
    std::optional<error> last_failure;
    const auto record = [&](trial done) {
      print(text.line(found_.tried.emplace_back(std::move(done))));
      saver_.save_progress(json_so_far());
    };
    const search_result searched =
        search(runs.candidates(), [&](const setting& candidate, double until) {
          try {
            const reading measured = runs.measure(candidate, until);
            if (shown.insert(candidate).second) record({candidate, measured});
            return measured.score;
          } catch (const unusable& problem) {
            if (candidate != runs.candidates().defaults())
              record({candidate, std::nullopt, problem.cause()});
            if (problem.kind() == failure::run_failed) last_failure = problem;
            throw;
          }
        });
    found_.tried_every_knob = searched.tried_every_knob;
    if (!searched.tried_every_knob) {
      // With knobs left untried, we cannot say that nothing beats the defaults.
      if (searched.winner == runs.candidates().defaults()) throw out_of_time();
      say(program_name,
          "the search ran out of time before it had tried every knob; raise --budget");
    }
    if (shown.size() > 1) return searched.winner;
    if (last_failure) {
      throw_failure("only the defaults ran, so nothing was compared: " + last_failure->cause(),
                    last_failure->remedy());
    }
    return std::nullopt;
  }

  /// A file that cannot be written must not hide why tune failed.
  void save_failure(const std::exception& problem) try {
    saver_.finish(json_so_far(), &problem,
                  args_.benchmark.opts.stop.stop_requested() ? "interrupted" : "");
  } catch (const error& unwritten) {
    say(program_name, unwritten.what());
  }

  [[nodiscard]] result_saver::formatter json_so_far() const {
    return [this](const verbench::report::outcome& end) { return json_text(args_, found_, end); };
  }

  const arguments& args_;
  findings found_;
  result_saver saver_;
};

/// Waits for one client of verbench tune, and serves its runs until the client is done.
void run_server(arguments args) {
  options& wanted = args.benchmark.opts;
  wanted.on_notice = [](std::string_view text) { say(program_name, text); };
  wanted.on_listening = [](std::uint16_t port) {
    print(fmt::format("Waiting for verbench tune HOST --goal GOAL on port {}\n", port));
  };
  multiplexed_connection runs(open_series(args.benchmark, args.variants), role::server, wanted);
  wanted.on_notice = {};  // They would come again with every run.
  held_gpus gpus;
  wanted.on_connected = [&](const result& run) { gpus.keep(role::server, run.local.memory); };
  print("Serving the client's runs\n");
  const std::size_t served = runs.serve(
      [&](std::unique_ptr<detail::channel> link) {
        result run;
        serve_run(detail::read_request(std::move(link), wanted), wanted, args.variants, run);
      },
      [] {});
  print(fmt::format("The client is done after {} runs, and has the result\n", served));
}

}  // namespace
}  // namespace verbench::tools::tune

int verbench::tools::run_tune(std::span<char*> words) {
  tune::arguments args = tune::parse_arguments(words);
  if (args.benchmark.help_or_version) {
    print(*args.benchmark.help_or_version);
    return 0;
  }
  // A subcommand's arguments start at its name, which follows the program's.
  restart_if_embedded(args.benchmark.opts.device, words.data() - 1);
  for (const std::string& notice : args.benchmark.notices) say(tune::program_name, notice);
  args.benchmark.opts.stop = stop_on_signals();
  args.goal ? tune::tuning_client(args).run() : tune::run_server(args);
  return 0;
}
