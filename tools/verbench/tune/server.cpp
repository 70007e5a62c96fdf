#include "tune/server.hpp"

#include <cstddef>
#include <cstdint>

#include <fmt/format.h>

#include "bench/run_benchmark.hpp"
#include "common/output.hpp"
#include "remote/multiplexed_connection.hpp"

namespace verbench::tools::tuning {

std::size_t serve_series(series& runs, const run_server& serve_run,
                         const std::function<void()>& may_go_on) {
  std::size_t served = 0;
  try {
    for (; runs.await_run(); ++served) {
      may_go_on();
      std::optional<error> problem;
      try {
        serve_run(runs.begin_run());
      } catch (const error& of_the_run) {
        problem = of_the_run;
      }
      runs.end_run(problem ? &*problem : nullptr);
    }
  } catch (const error& problem) {
    runs.close(&problem);
    throw;
  }
  return served;
}

void be_far_side(order given) {
  options& wanted = given.asked.opts;
  wanted.on_notice = [](std::string_view text) { say(program_name, text); };
  wanted.on_listening = [](std::uint16_t port) {
    print(fmt::format("Waiting for verbench tune HOST --goal GOAL on port {}\n", port));
  };
  series runs(meet_peer(given.asked, given.variants), role::server, wanted);
  wanted.on_notice = {};  // They would come again with every run.
  print("Serving the client's runs\n");
  const std::size_t served = serve_series(
      runs,
      [&](std::unique_ptr<detail::channel> link) {
        result run;
        play_role_over(std::move(link), given.asked, given.variants, run);
      },
      [] {});
  print(fmt::format("The client is done after {} runs, and has the result\n", served));
}

}  // namespace verbench::tools::tuning
