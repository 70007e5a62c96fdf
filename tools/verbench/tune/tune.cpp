// verbench tune: search, confirm, and say what came of it.

#include <optional>
#include <set>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "remote/multiplexed_connection.hpp"
#include "subcommands.hpp"
#include "tune/ab_test.hpp"
#include "tune/arguments.hpp"
#include "tune/measurer.hpp"
#include "tune/report.hpp"
#include "tune/search.hpp"
#include "tune/server.hpp"

namespace verbench::tools {
namespace tuning {
namespace {

/// Searches, and shows each candidate as it is first tried. Empty if there was no other setting to
/// compare the defaults with.
std::optional<setting> search_aloud(trials& runs, const report& text) {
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
  if (!found.turned_every_knob) {
    // To say that nothing beats the defaults would claim too much.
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

void tune_against(const order& given, multiplexed_connection* far_side) {
  trials runs(given, far_side);
  const result& first = runs.first_run();
  if (first.local.software) {
    say(program_name,
        first.local.device + " is a software device: these settings suit this CPU, not a NIC");
  }
  const report text(given, first);
  print(text.heading());

  const setting& defaults = runs.candidates().defaults();
  const std::optional<setting> best = search_aloud(runs, text);
  const setting winner = best.value_or(defaults);
  std::optional<comparison> found;
  if (winner != defaults) {
    found = confirm(defaults, winner,
                    [&](const setting& each, double until) { return runs.measure(each, until); });
  }
  const setting& chosen = found && found->shows_gain() ? winner : defaults;
  print((best ? text.verdict(found, runs.options_of(winner)) : report::nothing_compared()) +
        text.recipe(chosen, runs.options_of(chosen)));
}

void be_client(const order& given) {
  std::optional<multiplexed_connection> far_side;
  if (given.asked.host)
    far_side.emplace(open_series(given.asked, given.variants), role::client, given.asked.opts);
  const auto part = [&](const error* problem) {
    if (far_side) far_side->close(problem);
  };
  try {
    tune_against(given, far_side ? &*far_side : nullptr);
  } catch (const error& problem) {
    part(&problem);
    throw;
  } catch (const out_of_time&) {
    const error problem(failure::run_failed,
                        fmt::format("--budget {:g} is too short to compare settings of this test",
                                    given.budget.count()),
                        "raise it, or lower -s");
    part(&problem);
    throw error(problem);
  }
  part(nullptr);
}

}  // namespace
}  // namespace tuning

int tune(std::span<char*> arguments) {
  tuning::order given = tuning::read_order(arguments);
  if (given.asked.help_or_version) {
    print(*given.asked.help_or_version);
    return 0;
  }
  // A subcommand's arguments start at its name, which follows the program's.
  restart_if_embedded(given.asked.opts.device, arguments.data() - 1);
  for (const std::string& notice : given.asked.notices) say(tuning::program_name, notice);
  given.asked.opts.stop = stop_on_signals();
  given.aim ? tuning::be_client(given) : tuning::run_server(given);
  return 0;
}

}  // namespace verbench::tools
