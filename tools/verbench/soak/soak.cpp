// verbench soak: a burn-in that records every interval, and goes on after an outage.

#include "results/json/soak.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/prometheus.hpp"
#include "common/signals.hpp"
#include "soak/arguments.hpp"
#include "soak/log_file.hpp"
#include "soak/nic_group.hpp"
#include "soak/output.hpp"
#include "subcommands.hpp"

namespace verbench::tools::soak {
namespace {

/// Takes each record from the NICs to the verdict, the log, the terminal and the metrics.
class recorder {
 public:
  recorder(const arguments& args, nic_group& nics, log_file& log, prometheus_file& metrics)
      : args_(args),
        nics_(nics),
        log_(log),
        metrics_(metrics),
        summary_(nics.start()),
        outages_(nics.start().nics.size()) {}

  /// Throws the verdict unless the soak passes.
  void run() {
    results::soak_end end;
    try {
      log_.append(results::log_line(summary_.start()));
      print(heading(summary_));
      for (bool is_last = false; !is_last;) {
        await_end_of_interval();
        is_last = is_stopped() || is_over(nics_.elapsed_s());
        record(nics_.take_interval(is_last));
      }
    } catch (const std::exception& problem) {
      end.problem = detail::as_error(problem);
    }
    end.interrupted = !end.problem && args_.duration_s && !is_over(summary_.elapsed_s());
    end.time = std::chrono::system_clock::now();
    end.elapsed_s = summary_.elapsed_s();
    const std::optional<error> stuck = nics_.finish();
    record_events();
    if (!end.problem) end.problem = summary_.verdict();
    if (!end.problem) end.problem = stuck;
    if (!end.problem && end.interrupted) {
      end.problem.emplace(failure::run_failed, fmt::format("interrupted after {:.1f} s of {:g}",
                                                           end.elapsed_s, *args_.duration_s));
    }
    add_metrics(metrics_, summary_, nullptr);
    log_.append(results::log_line(end, summary_));
    print(closing_text(end, summary_));
    if (end.problem) throw error(*end.problem);
  }

 private:
  struct outage {
    double began_s = 0;
    double next_reminder_s = 0;  ///< Since it began.
  };

  [[nodiscard]] bool is_stopped() const { return args_.benchmark.opts.stop.stop_requested(); }
  [[nodiscard]] bool is_over(double elapsed_s) const {
    return args_.duration_s && elapsed_s >= *args_.duration_s;
  }

  /// Intervals end at multiples of their length. None is under half of that, because the figure of
  /// a moment would say more about the bursts of completions than about the link.
  [[nodiscard]] double next_end_s() const {
    const double length_s = args_.interval_s;
    const double end_s = (std::round(summary_.elapsed_s() / length_s) + 1) * length_s;
    const bool is_last = args_.duration_s && end_s + (length_s / 2) > *args_.duration_s;
    if (!is_last) return end_s;
    return std::max(*args_.duration_s, summary_.elapsed_s() + (length_s / 2));
  }

  void await_end_of_interval() {
    double end_s = next_end_s();
    for (;;) {
      record_events();
      remind_of_outages();
      if (is_stopped())
        end_s = std::min(end_s, summary_.elapsed_s() + std::min(args_.interval_s / 2, 0.5));
      const std::chrono::duration<double> left(end_s - nics_.elapsed_s());
      if (left.count() <= 0) return;
      std::this_thread::sleep_for(
          std::min<std::chrono::duration<double>>(left, detail::wait_slice));
    }
  }

  void record(const results::soak_interval& interval) {
    summary_.add(interval);
    log_.append(results::log_line(interval));
    print(table_row(interval, summary_));
    if (!metrics_.has_path() || interval.elapsed_s < metrics_due_s_) return;
    metrics_due_s_ = interval.elapsed_s + 0.9;
    add_metrics(metrics_, summary_, &interval);
    const std::optional<error> so_far = summary_.verdict();
    metrics_.write(so_far ? static_cast<int>(so_far->kind()) : 0);
  }

  void record_events() {
    for (const results::soak_event& event : nics_.take_events()) {
      summary_.add(event);
      outages_[event.nic].reset();
      if (event.kind != results::soak_event_kind::recovery)
        outages_[event.nic] = {event.elapsed_s, nics_.elapsed_s() - event.elapsed_s + 10};
      say(program_name, describe(event, summary_));
      log_.append(results::log_line(event, summary_.start()));
    }
  }

  /// What keeps a NIC from connecting can differ from what stopped it.
  void remind_of_outages() {
    for (std::size_t nic = 0; nic < outages_.size(); ++nic) {
      std::optional<outage>& open = outages_[nic];
      if (!open || nics_.elapsed_s() < open->began_s + open->next_reminder_s) continue;
      if (const std::optional<error> problem = nics_.last_error_of(nic)) {
        say(program_name, fmt::format("{} has had no load for {:.0f} s: {}", summary_.name_of(nic),
                                      open->next_reminder_s, problem->what()));
      }
      open->next_reminder_s *= 2;
    }
  }

  const arguments& args_;
  nic_group& nics_;
  log_file& log_;
  prometheus_file& metrics_;
  results::soak_summary summary_;
  std::vector<std::optional<outage>> outages_;
  double metrics_due_s_ = 0;
};

}  // namespace
}  // namespace verbench::tools::soak

int verbench::tools::run_soak(std::span<char*> words) {
  return run_with_prometheus("soak", words, [&](prometheus_file& metrics) {
    soak::arguments args = soak::parse_arguments(words);
    if (args.help) {
      print(*args.help);
      return 0;
    }
    restart_if_embedded(args.benchmark.opts.device, words.data() - 1);
    metrics = prometheus_file(args.prometheus_path, "soak");
    soak::log_file log(args.log_path);
    args.benchmark.opts.stop = stop_on_signals();
    for (const std::string& notice : args.benchmark.notices) say(soak::program_name, notice);
    soak::nic_group nics;
    nics.begin(args);
    soak::recorder(args, nics, log, metrics).run();
    return 0;
  });
}
