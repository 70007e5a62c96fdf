#include "suite/process.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fmt/format.h>

#include "common/command_line.hpp"
#include "common/launcher.hpp"
#include "results/json/suite.hpp"

namespace verbench::tools::suite {
namespace {

constexpr std::size_t kept_output_bytes = std::size_t{4} << 20;  ///< For `has_printed`.
constexpr std::size_t reported_output_bytes = 8192;
constexpr std::size_t max_reason_length = 800;

/// Leaves out the middle of a long line, between words, because a message ends with its remedy.
std::string shortened(std::string_view line) {
  if (line.size() <= max_reason_length) return std::string(line);
  const std::string_view start = line.substr(0, max_reason_length / 2);
  const std::string_view end = line.substr(line.size() - start.size());
  return fmt::format("{} ... {}", start.substr(0, start.rfind(' ')), end.substr(end.find(' ') + 1));
}

child::arguments child_for(const invocation& what) {
  child::arguments made{
      .command = what.words, .input = what.input, .kept_bytes = kept_output_bytes};
  if (what.is_own_program) made.executable = "/proc/self/exe";
  if (what.has_json_path) made.side_file_mark = json_placeholder;
  if (!what.script.empty()) made.command.insert(made.command.begin(), {"bash", "-c", what.script});
  return made;
}

std::string tail(const std::string& text) {
  return text.substr(text.size() - std::min(text.size(), reported_output_bytes));
}

}  // namespace

std::string reason_in(std::string_view output, std::span<const std::string> command) {
  std::string_view last;
  std::string_view last_prefixed;
  for (const flag_value& part : flag_value{"", output}.split('\n')) {
    const std::string_view line = part.value.substr(0, part.value.find_last_not_of(" \t\r") + 1);
    const auto is_prefixed_by = [&](const std::filesystem::path& word) {
      return line.starts_with(word.filename().string() + ": ");
    };
    if (!line.empty()) last = line;
    // A launcher prints its own lines after its program's error.
    if (std::ranges::any_of(command, is_prefixed_by) &&
        line.find(ended_by_launcher) == std::string_view::npos)
      last_prefixed = line;
  }
  if (last.empty()) return "it printed nothing";
  return to_printable(shortened(last_prefixed.empty() ? last : last_prefixed));
}

running_process::running_process(invocation what)
    : what_(std::move(what)), timeout_at_(detail::after(what_.timeout)) {
  try {
    child_.emplace(child_for(what_));
  } catch (const error& problem) {
    start_failure_ = to_printable(problem.what());
  }
}

std::optional<process_result> running_process::wait(deadline until, const std::stop_token& stop) {
  if (!child_) return process_result{results::exit_not_found, start_failure_};
  const std::optional<int> status = child_->wait(std::min(until, timeout_at_), stop);
  if (!status && !detail::expired(timeout_at_)) return std::nullopt;
  if (!status) end();

  process_result found{.output = output()};
  if (what_.is_own_program || what_.has_json_path) found.json = child_->side_output();
  if (!status) {
    found.status = results::exit_timed_out;
    found.reason = fmt::format("it did not end in {} s", what_.timeout.count());
  } else if (WIFSIGNALED(*status)) {
    found.status = 128 + WTERMSIG(*status);
    found.reason = fmt::format("it died of signal {}", WTERMSIG(*status));
  } else if (*status != 0) {
    const std::string err = tail(child_->err());
    found.status = WEXITSTATUS(*status);
    found.reason = reason_in(err.empty() ? found.output : err, what_.words);
  }
  // The row's name already says which script or benchmark this is.
  const std::string prefix = prefix_of_messages(what_.words);
  if ((what_.is_own_program || !what_.script.empty()) && found.reason.starts_with(prefix))
    found.reason.erase(0, prefix.size());
  return found;
}

std::string running_process::output() const {
  return child_ ? tail(child_->out()) + tail(child_->err()) : "";
}

bool running_process::has_printed(std::string_view text) const {
  return child_ && (child_->out().find(text) != std::string::npos ||
                    child_->err().find(text) != std::string::npos);
}

void running_process::trim_output() const {
  if (child_) child_->trim_output();
}

void running_process::end() {
  if (child_) child_->end();
}

process_result run_process(invocation what, const std::stop_token& stop) {
  running_process running(std::move(what));
  std::optional<process_result> found = running.wait(deadline::max(), stop);
  if (!found) running.end();
  detail::throw_if_stopped(stop);
  return std::move(found).value();
}

void extend_path() {
  const char* const path = std::getenv("PATH");
  const std::string own = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string longer =
      fmt::format("{}:{}:/usr/sbin:/sbin", path != nullptr ? path : "/bin:/usr/bin", own);
  ::setenv("PATH", longer.c_str(), 1);
}

}  // namespace verbench::tools::suite
