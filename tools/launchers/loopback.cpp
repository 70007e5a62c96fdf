// run_perftest_loopback: a benchmark's server and client on this host, each on its own cores.

#include <unistd.h>

#include <chrono>
#include <iterator>
#include <list>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/signals.hpp"
#include "launchers/launched.hpp"
#include "launchers/launchers.hpp"

namespace verbench::tools {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view loopback_usage =
    R"(Usage: {0} [FLAGS] SERVER_CORES CLIENT_CORES COMMAND...

Runs COMMAND as a server. Once that listens, runs COMMAND localhost as its client.
Each is pinned to a core, or to a list such as 0-3,8.

Example: {0} 0 1 ib_write_bw -s 10
)";

/// perftest's launcher splits every word at spaces, so scripts may quote the whole command.
std::vector<std::string> command_from(std::span<const std::string> words) {
  if (words.size() != 1 || ::access(words.front().c_str(), X_OK) == 0)
    return {words.begin(), words.end()};
  std::istringstream text(words.front());
  return {std::istream_iterator<std::string>(text), {}};
}

/// perftest's client does not retry, and its server takes any connection for the client's. A
/// listener of rdma_cm does not show in /proc, so a server that has slept for 1 s is ready too.
void await_listener(launched& server, std::chrono::seconds timeout, const std::stop_token& stop) {
  const deadline latest = detail::after(timeout);
  deadline idle_long_enough = detail::after(1s);
  std::uint64_t cpu_ticks = 0;
  while (!server.await(10ms, stop) && !stop.stop_requested() && !detail::expired(latest)) {
    const group_activity seen = server.activity();
    if (std::exchange(cpu_ticks, seen.cpu_ticks) != seen.cpu_ticks || !seen.is_asleep)
      idle_long_enough = detail::after(1s);
    if (seen.listens || detail::expired(idle_long_enough)) return;
  }
}

/// Waits for the run, which may take any time. Then neither side may outlive the other for long.
void await_both(launched& server, launched& client, std::chrono::seconds timeout,
                const std::stop_token& stop) {
  while (!client.await(50ms, stop) && !(server.await() && server.exit_code() != 0)) {
    if (stop.stop_requested()) return;
  }
  // After a failure, the other side gets a moment to say why, and to save its result.
  const bool failed = client.exit_code() != 0 || server.exit_code() != 0;
  server.await(failed ? 2s : timeout, stop);
  client.await(2s, stop);
  if (stop.stop_requested()) return;
  client.abandon("its server failed");
  server.abandon(failed ? "its client failed"
                        : fmt::format("it outlived its client by {} s", timeout.count()));
}

}  // namespace

int run_perftest_loopback(std::string_view name, std::span<char*> argv) {
  launcher_options opts{.timeout = 30s};
  const std::vector<flag> table = launcher_flags(
      opts, "How long to wait for the server to listen, and for it to end after its client");
  const std::vector<std::string> words = parse(argv, table, operands::end_the_flags);
  if (print_help_or_version(opts, fmt::format(loopback_usage, name), table)) return 0;
  std::vector<std::string> command;
  if (words.size() > 2) command = command_from(std::span(words).subspan(2));
  if (command.empty()) {
    throw_usage("give the server's core, the client's core and a command",
                fmt::format("for example, {} 0 1 ib_write_bw -s 10", name));
  }
  check_cores(words[0]);
  check_cores(words[1]);

  const std::stop_token stop = stop_on_signals();
  std::list<launched> processes;
  launched& server = processes.emplace_back("the server", words[0], command);
  await_listener(server, opts.timeout, stop);
  if (stop.stop_requested()) server.abandon("the launcher was interrupted");
  if (!stop.stop_requested() && server.exit_code() == 0) {
    command.emplace_back("localhost");
    // The client goes first, so that its exit code wins.
    await_both(server, processes.emplace_front("the client", words[1], command), opts.timeout,
               stop);
  }
  return conclude_launch(name, processes);
}

}  // namespace verbench::tools
