// verbench tune: searches for the best setting, and tests it against the defaults.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "remote/gpus.hpp"
#include "remote/multiplexed_connection.hpp"
#include "subcommands.hpp"
#include "tune/ab_test.hpp"
#include "tune/arguments.hpp"
#include "tune/measurer.hpp"
#include "tune/report.hpp"
#include "tune/search.hpp"

namespace verbench::tools::tune {
namespace {

/// Searches, and prints each candidate's first score. Empty if only the defaults could run.
std::optional<setting> search_and_print(measurer& runs, const report& text) {
  std::set<setting> shown;
  std::optional<error> last_failure;
  const search_result found =
      search(runs.candidates(), [&](const setting& candidate, double until) {
        try {
          const double score = runs.measure(candidate, until);
          if (shown.insert(candidate).second) print(text.tried(candidate, score));
          return score;
        } catch (const unusable& problem) {
          if (candidate != runs.candidates().defaults())
            print(report::skipped(candidate, problem.cause()));
          if (problem.kind() == failure::run_failed) last_failure = problem;
          throw;
        }
      });
  if (!found.tried_every_knob) {
    // With knobs left untried, we cannot say that nothing beats the defaults.
    if (found.winner == runs.candidates().defaults()) throw out_of_time();
    say(program_name, "the search ran out of time before it had tried every knob; raise --budget");
  }
  if (shown.size() > 1) return found.winner;
  if (last_failure) {
    throw_failure("only the defaults ran, so nothing was compared: " + last_failure->cause(),
                  last_failure->remedy());
  }
  return std::nullopt;
}

void search_and_test(const arguments& args, multiplexed_connection* server) {
  measurer runs(args, server);
  const result& first = runs.first_run();
  if (first.local.software) {
    say(program_name,
        first.local.device + " is a software device: these settings suit this CPU, not a NIC");
  }
  for (const std::string& notice : runs.memory_notices()) say(program_name, notice);
  const report text(args, first);
  print(text.heading());

  const setting& defaults = runs.candidates().defaults();
  const std::optional<setting> best = search_and_print(runs, text);
  const setting winner = best.value_or(defaults);
  std::optional<comparison> found;
  if (winner != defaults) {
    found = ab_test(defaults, winner,
                    [&](const setting& each, double until) { return runs.measure(each, until); });
  }
  const setting& chosen = found && found->shows_gain() ? winner : defaults;
  print((best ? text.conclusion(found, runs.options_of(winner)) : report::nothing_compared()) +
        text.usage(chosen, runs.options_of(chosen)));
}

void run_client(const arguments& args) {
  std::optional<multiplexed_connection> server;
  if (args.benchmark.host)
    server.emplace(open_series(args.benchmark, args.variants), role::client, args.benchmark.opts);
  try {
    search_and_test(args, server ? &*server : nullptr);
  } catch (const error& problem) {
    if (server) server->close(&problem);
    throw;
  } catch (const out_of_time&) {
    const error problem(failure::run_failed,
                        fmt::format("--budget {:g} is too short to compare settings of this test",
                                    args.budget.count()),
                        "raise it, or lower -s");
    if (server) server->close(&problem);
    throw error(problem);
  }
  if (server) server->close(nullptr);
}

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
  args.goal ? tune::run_client(args) : tune::run_server(args);
  return 0;
}
