#include "suite/hosts.hpp"

#include <unistd.h>

#include <random>
#include <ranges>
#include <thread>

#include <fmt/format.h>

#include "common/output.hpp"

namespace verbench::tools::suite {
namespace {

/// Longer than an agent takes to notice that its suite is gone, and to run a usual teardown.
constexpr std::chrono::seconds lock_timeout{300};
constexpr std::chrono::seconds server_start_timeout{30};

std::string random_token() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

}  // namespace

invocation invocation_of(const step& command) {
  return {.words = command.words,
          .timeout = command.timeout,
          .script = command.script ? *command.script : "",
          .has_json_path = command.has_json_path};
}

void add_step_result(process_result found, std::string_view role_in_row, process_result& row) {
  row.output += found.output;
  const bool has_failed = row.status != 0 && row.status != results::exit_skipped;
  if (has_failed || found.status == 0) return;
  row.status = found.status;
  // A benchmark's statuses 2 and 3 have meanings that another program's do not.
  if (!role_in_row.empty() && (found.status == static_cast<int>(failure::bad_usage) ||
                               found.status == static_cast<int>(failure::missed_limit)))
    row.status = static_cast<int>(failure::run_failed);
  const bool is_plain = role_in_row.empty() || found.status == results::exit_skipped;
  row.reason = is_plain ? found.reason : fmt::format("{}: {}", role_in_row, found.reason);
}

agent_connection& suite_hosts::agent(role end) {
  const std::stop_token& stop = args_.link.opts.stop;
  if (end == role::client || !args_.link.host)
    return client_ ? *client_ : client_.emplace(std::nullopt, stop);
  if (server_) return *server_;
  const remote_shell shell{args_.remote_shell.value_or(std::string(default_remote_shell)),
                           *args_.link.host, args_.peer_port_flags()};
  return server_.emplace(shell, stop);
}

void suite_hosts::throw_if_lost() const {
  if (client_) client_->throw_if_lost();
  if (server_) server_->throw_if_lost();
}

void suite_hosts::check_alive() {
  if (client_) client_->check_alive();
  if (server_) server_->check_alive();
}

void suite_hosts::lock(agent_connection& host) const {
  if (host.try_lock()) return;
  say(program_name, fmt::format("another suite is changing {}; waiting up to {} s for it to end",
                                host.host_name(), lock_timeout.count()));
  for (const deadline until = detail::after(lock_timeout); !host.try_lock();) {
    detail::throw_if_stopped(args_.link.opts.stop);
    if (detail::expired(until)) {
      throw_failure(fmt::format("another suite is still changing {}", host.host_name()),
                    "wait for it, or find it there with: ss -xap | grep verbench-suite-changes");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

void suite_hosts::lock_for_changes(bool server_too) {
  // By scope, so that two suites in opposite directions take the locks in the same order.
  std::map<std::string, agent_connection*> hosts;
  hosts.emplace(agent(role::client).lock_scope(), &agent(role::client));
  if (server_too) hosts.emplace(agent(role::server).lock_scope(), &agent(role::server));
  for (const auto& [scope, host] : hosts) lock(*host);
}

std::string suite_hosts::start_server(bool with_gpu) {
  const options& own = args_.link.opts;
  const std::string token = own.token.empty() ? random_token() : own.token;
  invocation what{.words = {"verbench", "serve", "--token-file=/dev/stdin", "--max-qps=16384",
                            fmt::format("--max-duration={}", max_timeout.count())},
                  .timeout = background_timeout,
                  .is_own_program = true,
                  .input = token};
  for (const std::string& flag : args_.peer_port_flags()) what.words.push_back(flag);
  if (own.control_port) what.words.push_back(fmt::format("--port={}", *own.control_port));
  if (with_gpu) what.words.emplace_back("--allow-gpu");

  agent_connection& server = agent(role::server);
  const int id = server.start(what);
  for (const deadline until = detail::after(server_start_timeout); !detail::expired(until);) {
    detail::throw_if_stopped(own.stop);
    if (const auto ended = server.wait(id, std::chrono::milliseconds(100)))
      throw_failure(ended->reason);
    if (!server.has_printed(id, "listening on port")) continue;
    token_file_ = memory_file(token);
    return fmt::format("/proc/{}/fd/{}", ::getpid(), token_file_.get());
  }
  server.end(id);
  throw_failure(fmt::format("it was not listening after {} s", server_start_timeout.count()));
}

process_result suite_hosts::run(const step& command) {
  agent_connection& host = agent(command.on);
  return host.finish(host.start(invocation_of(command)), args_.link.opts.stop);
}

void suite_hosts::arm_teardown(std::size_t row, const std::vector<step>& steps) {
  if (is_armed(row)) return;
  // An agent runs its deferred steps last first.
  for (const step& each : std::views::reverse(steps)) {
    const int id = agent(each.on).defer(invocation_of(each));
    if (!is_armed(row)) arming_order_.push_back(row);
    armed_[row].emplace_back(each, id);
  }
}

process_result suite_hosts::run_teardown(std::size_t row) {
  const auto steps = armed_.extract(row);
  std::erase(arming_order_, row);
  process_result all;
  for (const auto& [each, id] : std::views::reverse(steps.mapped())) {
    try {
      agent(each.on).start_deferred(id);
      add_step_result(agent(each.on).finish(id, {}), "", all);
    } catch (const error& problem) {
      const std::string reason =
          problem.cause() +
          "; that host runs its teardown by itself, unless it is down or its verbench was killed";
      add_step_result({static_cast<int>(failure::run_failed), reason}, "", all);
    }
  }
  return all;
}

}  // namespace verbench::tools::suite
