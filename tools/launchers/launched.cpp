#include "launchers/launched.hpp"

#include <sys/wait.h>

#include <csignal>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/version.hpp>

#include "common/output.hpp"

namespace verbench::tools {
namespace {

child::arguments pinned_to(const std::string& cores, std::vector<std::string> command) {
  if (!cores.empty()) command.insert(command.begin(), {"taskset", "-c", cores});
  return {.command = std::move(command), .shares_output = true};
}

}  // namespace

void check_cores(std::string_view cores) {
  if (cores.empty() || cores.starts_with('-') ||
      cores.find_first_not_of("0123456789,-:") != std::string_view::npos)
    throw_usage(fmt::format("'{}' is not a core", cores), "give a number, or a range such as 0-3");
}

launched::launched(std::string label, const std::string& cores, std::vector<std::string> command)
    : label_(std::move(label)), process_(pinned_to(cores, std::move(command))) {}

bool launched::await(std::chrono::milliseconds limit, const std::stop_token& stop) {
  if (!status_) status_ = process_.wait(detail::after(limit), stop);
  return status_.has_value();
}

void launched::abandon(std::string why) {
  if (await()) return;
  abandoned_because_ = std::move(why);
  interrupt();
}

void launched::interrupt() {
  if (await()) return;
  for (const pid_t id : activity().outside_group) ::kill(id, SIGTERM);
  process_.end();
  // A process that is stuck in a driver outlives SIGKILL.
  if (!await(std::chrono::seconds(2))) status_ = SIGKILL;
}

int launched::exit_code() const {
  if (was_abandoned()) return static_cast<int>(failure::run_failed);
  const int status = status_.value_or(0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string launched::failure_text() const {
  if (was_abandoned()) return fmt::format("{} was ended, because {}", label_, abandoned_because_);
  const int status = status_.value_or(0);
  if (WIFSIGNALED(status)) return fmt::format("{} died of signal {}", label_, WTERMSIG(status));
  return fmt::format("{} exited with code {}", label_, exit_code());
}

int conclude_launch(std::string_view program, std::list<launched>& processes) {
  for (launched& each : processes) each.interrupt();
  int code = 0;
  bool any_abandoned = false;
  for (const launched& each : processes) {
    if (each.exit_code() == 0) continue;
    say(program, each.failure_text());
    if (each.was_abandoned()) {
      any_abandoned = true;
    } else if (code == 0 || code == static_cast<int>(failure::unsupported)) {
      code = each.exit_code();
    }
  }
  return code == 0 && any_abandoned ? static_cast<int>(failure::run_failed) : code;
}

std::vector<flag> launcher_flags(launcher_options& into, std::string timeout_help) {
  const auto set_timeout = [&](const flag_value& given) {
    check_range("--timeout", given.number(), 1, 86400);
    into.timeout = std::chrono::seconds(given.number());
  };
  return {
      {0, "timeout", "SECONDS",
       fmt::format("{} (default: {})", std::move(timeout_help), into.timeout.count()), set_timeout},
      {'V', "version", "", "Show the version of verbench and exit",
       [&](const flag_value&) { into.wants_version = true; }},
      {'h', "help", "", "Show this help and exit",
       [&](const flag_value&) { into.wants_help = true; }}};
}

bool print_help_or_version(const launcher_options& asked, std::string_view usage,
                           std::span<const flag> table) {
  if (asked.wants_help) {
    print(fmt::format("{}\nFlags:\n{}\nThe exit code is 0 only if every process exits 0.\n", usage,
                      describe(table)));
  } else if (asked.wants_version) {
    print(fmt::format("verbench {}\n", version));
  }
  return asked.wants_help || asked.wants_version;
}

}  // namespace verbench::tools
