#include "tune/far_side.hpp"

#include <cstddef>
#include <cstdint>

#include <fmt/format.h>

#include "bench/roles.hpp"
#include "common/output.hpp"
#include "tune/series.hpp"

namespace verbench::tools::tuning {
namespace {

/// The client hears why a run fails, and decides whether that matters.
void serve_run(series& runs, const order& given) {
  try {
    result run;
    play_role_over(runs.begin_run(), given.asked, given.variants, run);
  } catch (const error& problem) {
    return runs.end_run(&problem);
  }
  runs.end_run(nullptr);
}

}  // namespace

void be_far_side(order given) {
  options& wanted = given.asked.wanted;
  wanted.on_notice = [](std::string_view text) { say(program_name, text); };
  wanted.on_listening = [](std::uint16_t port) {
    print(fmt::format("Waiting for verbench tune HOST --goal GOAL on port {}\n", port));
  };
  series runs(meet_peer(given.asked, given.variants), role::server, wanted);
  wanted.on_notice = {};  // They would come again with every run.
  print("Serving the client's runs\n");
  std::size_t served = 0;
  try {
    for (; runs.await_run(); ++served) serve_run(runs, given);
  } catch (const error& problem) {
    runs.close(&problem);
    throw;
  }
  print(fmt::format("The client is done after {} runs, and has the result\n", served));
}

}  // namespace verbench::tools::tuning
