// verbench check: is this host fit for a job?

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "check/arguments.hpp"
#include "check/expectations_file.hpp"
#include "check/observe.hpp"
#include "check/output.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"
#include "subcommands.hpp"

namespace verbench::tools::check {
namespace {

int exit_code_for(verdict given) {
  if (given == verdict::ok) return 0;
  return static_cast<int>(given == verdict::bad ? failure::missed_limit : failure::run_failed);
}

/// Whatever is neither good nor bad is unknown to a monitor, bad usage included.
int exit_code_in(exit_style style, int own_code) {
  if (style == exit_style::verbench || own_code == 0) return own_code;
  const bool is_bad = own_code == exit_code_for(verdict::bad);
  if (style == exit_style::nagios) return is_bad ? 2 : 3;
  return is_bad ? 1 : 2;
}

class check_command {
 public:
  check_command(std::span<char*> argv, exit_style style) : argv_(argv), style_(style) {}

  int run(prometheus_file& metrics) {
    args_ = read_arguments(argv_);
    if (!args_.help.empty()) {
      print(args_.help);
      return 0;
    }
    // The program's own name stands just before the subcommand's.
    if (!args_.only.empty()) restart_if_embedded(args_.only.front().device, argv_.data() - 1);
    if (args_.json) check_writable("--json", *args_.json);
    if (args_.save) check_writable("--save", *args_.save);
    metrics = prometheus_file(args_.prometheus, "check");

    check_result result{observe(args_, began_, stop_on_signals()), {}, args_.wanted.loopback};
    result.findings = judge(result.seen, args_);
    add_samples(result, metrics);
    const int code = exit_code_for(verdict_of(result.findings));
    // The files come first, because the first line must not say OK if one cannot be written.
    const bool saved = write_files(result, metrics, code);
    show(result);
    if (args_.save && !saved) {
      say("verbench", fmt::format("'{}' was not written, because this host did not pass; list "
                                  "ports that are down or differ on purpose in --unused or --mixed",
                                  *args_.save));
    }
    return code;
  }

  /// Gives a check that could not run its first line, and replaces an earlier check's JSON.
  void report_failure(const std::exception& problem) const {
    replace_json(problem);
    if (!has_headline_) print(headline(verdict::unknown, detail::as_error(problem).cause()) + '\n');
  }

 private:
  void replace_json(const std::exception& problem) const try {
    const std::optional<std::string> path = json_path_in(argv_);
    if (!path) return;
    check_writable("--json", *path);
    write_whole_file(*path, json_text({}, &problem));
  } catch (const error&) {
    return;  // The first problem is the one to report, and may be this very file.
  }

  /// Returns whether it saved expectations. A file that cannot be written hides no fault.
  bool write_files(const check_result& result, prometheus_file& metrics, int code) {
    const bool saves = args_.save && code == 0;
    const auto attempt = [&](const std::function<void()>& write) {
      try {
        write();
      } catch (const error& problem) {
        if (code == 0) throw;
        say("verbench", problem.what());
      }
    };
    if (saves) write_whole_file(*args_.save, expectations_from(result.seen, args_.wanted));
    attempt([&] { std::exchange(metrics, {std::nullopt, "check"}).write(code); });
    if (args_.json) attempt([&] { write_whole_file(*args_.json, json_text(result, nullptr)); });
    return saves;
  }

  void show(const check_result& result) {
    has_headline_ = true;
    print(headline(result) + '\n');
    // node-problem-detector makes all of stdout the node's message.
    if (style_ == exit_style::node_problem_detector) reserve_stdout();
    print_if_read(details(result));
  }

  std::span<char*> argv_;
  exit_style style_;
  deadline began_ = detail::steady_now();
  arguments args_;
  bool has_headline_ = false;
};

}  // namespace
}  // namespace verbench::tools::check

int verbench::tools::run_check(std::span<char*> argv) {
  const check::exit_style style = check::exit_style_in(argv);
  check::check_command command(argv, style);
  const int own_code = exit_code_of("verbench", [&] {
    try {
      return run_with_prometheus("check", argv,
                                 [&](prometheus_file& metrics) { return command.run(metrics); });
    } catch (const std::exception& problem) {
      command.report_failure(problem);
      throw;
    }
  });
  return check::exit_code_in(style, own_code);
}
