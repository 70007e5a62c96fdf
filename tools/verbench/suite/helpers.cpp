#include "suite/helpers.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace verbench::tools::suite {
namespace {

std::string title_of(const helper& planned) {
  return to_printable(fmt::format("the helper {}", planned.process.words.front()));
}

}  // namespace

running_helpers::~running_helpers() {
  try {
    for (const auto& [planned, id] : running_) hosts_.agent(planned->process.on).end(id);
  } catch (const std::exception&) {
    return;  // An agent that is lost ends its own processes.
  }
}

bool running_helpers::is_ready(const helper& planned, int id, deadline until,
                               process_result& last_probe) {
  if (!hosts_.agent(planned.process.on).has_printed(id, planned.ready_text)) return false;
  if (!planned.ready_command) return true;
  step probe = *planned.ready_command;
  probe.timeout = std::max(std::chrono::ceil<std::chrono::seconds>(until - detail::steady_now()),
                           std::chrono::seconds(1));
  last_probe = hosts_.run(probe);
  return last_probe.status == 0;
}

void running_helpers::start(const helper& planned, process_result& row) {
  agent_connection& host = hosts_.agent(planned.process.on);
  invocation what = invocation_of(planned.process);
  what.timeout = background_timeout;  // Its own timeout is for getting ready, and the row ends it.
  const int id = host.start(what);
  running_.emplace_back(&planned, id);

  process_result probe;
  for (const deadline until = detail::after(planned.process.timeout);;) {
    detail::throw_if_stopped(stop_);
    const bool ready = is_ready(planned, id, until, probe);
    // Even if it seems ready: the probe may have found another process, whose port this one wanted.
    if (auto ended = host.wait(id, std::chrono::milliseconds(ready ? 0 : 100))) {
      running_.pop_back();
      if (ended->status == 0)
        *ended = {static_cast<int>(failure::run_failed), "it ended before the test", ended->output};
      return add_step_result(std::move(*ended), title_of(planned), row);
    }
    if (ready) return;
    if (probe.status == results::exit_not_found)
      return add_step_result(probe, "the ready_command", row);
    if (detail::expired(until)) break;
  }
  const std::string why = fmt::format("it was not ready in {} s", planned.process.timeout.count());
  add_step_result({results::exit_timed_out, why, probe.output}, title_of(planned), row);
}

void running_helpers::end(process_result& row) {
  while (!running_.empty()) {
    const auto [planned, id] = running_.back();
    agent_connection& host = hosts_.agent(planned->process.on);
    // After a failed test, a helper may wait for ever for a client that is gone.
    const bool must_end = planned->ends && row.status == 0;
    std::optional<process_result> found = host.wait(id, {});
    for (const deadline until = detail::after(planned->process.timeout);
         must_end && !found && !detail::expired(until);) {
      detail::throw_if_stopped(stop_);
      found = host.wait(id, std::chrono::milliseconds(300));
    }
    running_.pop_back();
    if (!found) {
      found = {must_end ? results::exit_timed_out : 0, "it did not end after the test",
               host.output(id)};
      host.end(id);
    }
    // It is too late to skip the test.
    if (found->status == results::exit_skipped)
      found->status = static_cast<int>(failure::run_failed);
    add_step_result(std::move(*found), title_of(*planned), row);
  }
}

}  // namespace verbench::tools::suite
