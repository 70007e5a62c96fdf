#pragma once
// Measures settings with real runs of about equal length, within the time budget.

#include <algorithm>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>

#include "bench/run_benchmark.hpp"
#include "remote/gpus.hpp"
#include "remote/multiplexed_connection.hpp"
#include "results/text/memory_notice.hpp"
#include "tune/arguments.hpp"
#include "tune/goal.hpp"
#include "tune/search.hpp"

namespace verbench::tools::tune {

// The length of one run, as a fraction of the budget.
inline constexpr double usual_run = 1.0 / 250;
inline constexpr double longest_run = 1.0 / 20;

/// A run takes up to 100 ms to notice a stop request, and then must tear down.
inline constexpr std::chrono::milliseconds time_to_stop{200};

inline constexpr std::uint64_t usual_depth = 128;
/// The first run is not scored, so it is short for every goal.
inline constexpr std::uint64_t first_round_trips = 16;

/// Asks a run to stop when the user does, or at a deadline.
class stop_timer {
 public:
  explicit stop_timer(const std::stop_token& user)
      : relay_(user, [this] { source_.request_stop(); }) {}

  void stop_at(deadline when) {
    timer_ = std::jthread([this, when](const std::stop_token& done) {
      std::mutex only_for_waiting;
      std::unique_lock waiting(only_for_waiting);
      if (!std::condition_variable_any().wait_until(waiting, done, when,
                                                    [&] { return done.stop_requested(); }))
        source_.request_stop();
    });
  }

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> relay_;
  std::jthread timer_;
};

class measurer {
 public:
  /// Makes a first run, which shows what the defaults are on these devices. The budget starts once
  /// it has connected, because starting a GPU can take longer than the whole search. `server` is
  /// null if both ends are in this process.
  measurer(const arguments& args, multiplexed_connection* server)
      : args_(args),
        server_(server),
        first_(run_defaults()),
        space_(first_.variant, first_.settings.sizes.front(), setting_of(first_.settings),
               held_options(), first_.local.driver.starts_with("mlx5")) {}

  [[nodiscard]] const result& first_run() const { return first_; }
  /// What the first run said about each side's GPU.
  [[nodiscard]] const std::vector<std::string>& memory_notices() const { return memory_notices_; }
  [[nodiscard]] const space& candidates() const { return space_; }

  /// Throws as a `measure_function` does.
  reading measure(const setting& of, double until) {
    const bool is_fresh = !counts_.contains(of);
    std::uint64_t count = is_fresh ? first_count_for(of) : counts_.at(of);
    for (;;) {
      options wanted = space_.options_for(of);
      wanted.iterations = count;
      const reading found = reading_of(run(wanted, until).rows.at(0), args_.goal.value());
      const seconds took(static_cast<double>(count * of.queue_pairs) / found.per_s);
      best_per_s_ = std::max(best_per_s_, found.per_s);
      if (of == space_.defaults()) defaults_take_ = took;

      // A very short run says little about a long one, so the count grows in steps.
      const double shortfall = std::min(args_.budget * usual_run / took, 64.0);
      if (shortfall >= 2) count *= std::bit_floor(static_cast<std::uint64_t>(shortfall));
      counts_[of] = count;
      // Only a first measurement is repeated. Choosing among later ones would bias them.
      if (!is_fresh || shortfall < 4) return found;
    }
  }

  /// The options for a setting that was measured, including its iteration count.
  [[nodiscard]] options options_of(const setting& measured) const {
    options used = space_.options_for(measured);
    used.iterations = counts_.at(measured);
    return used;
  }

 private:
  using seconds = std::chrono::duration<double>;

  [[nodiscard]] const goal_traits& goal() const { return traits_of_goal(args_.goal.value()); }

  /// What the search must not vary. EFA signals every WR, in a post list too, and GPU memory is
  /// never sent inline.
  [[nodiscard]] options held_options() const {
    options held = args_.benchmark.opts;
    if (first_.local.efa && first_.variant.test == test_kind::bandwidth) held.signal_interval = 1;
    if (first_.local.memory.on_device() && !is_read_or_atomic(first_.variant.verb))
      held.inline_size = 0;
    return held;
  }

  result run_defaults() {
    options wanted = args_.benchmark.opts;
    // A smaller count would cap the depth.
    wanted.iterations =
        std::max({goal().test == test_kind::latency ? first_round_trips : usual_depth,
                  wanted.tx_depth.value_or(1), wanted.post_list.value_or(1)});
    wanted.on_notice = [this](std::string_view text) {
      if (results::read_memory_notice(text)) memory_notices_.emplace_back(text);
    };
    result done = run(wanted, 1);
    const std::uint32_t interval = done.settings.signal_interval;
    if (wanted.signal_interval.value_or(interval) != interval) {
      throw_usage(fmt::format("-Q {} is more than the depth of {}", *wanted.signal_interval,
                              done.settings.tx_depth),
                  fmt::format("use -t {} or more", *wanted.signal_interval));
    }
    return done;
  }

  result run(const options& wanted, double until) {
    const std::stop_token& user = args_.benchmark.opts.stop;
    const auto allowed =
        std::chrono::duration_cast<deadline::duration>((args_.budget - time_to_stop) * until);
    detail::throw_if_stopped(user);
    if (began_ && detail::expired(*began_ + allowed)) throw out_of_time();

    stop_timer timer(user);
    benchmark_arguments benchmark = args_.benchmark;
    benchmark.opts = wanted;
    benchmark.opts.stop = timer.token();
    if (began_) {
      timer.stop_at(*began_ + allowed);
    } else {
      benchmark.opts.on_connected = [&](const result& first) {
        gpus_.keep(role::client, first.local.memory);
        if (server_ == nullptr) gpus_.keep(role::server, first.peer.memory);
        timer.stop_at(began_.emplace(detail::steady_now()) + allowed);
      };
    }
    result done;
    std::optional<error> problem;
    try {
      if (server_ != nullptr) {
        request_run(server_->begin_run(), benchmark.opts, benchmark.variant, args_.variants, done);
      } else {
        run_benchmark(benchmark, args_.variants, done);
      }
    } catch (const error& caught) {
      problem = caught;
    }
    const bool timed_out = timer.token().stop_requested();
    detail::throw_if_stopped(user);
    if (server_ != nullptr) server_->end_run(problem && !timed_out ? &*problem : nullptr);
    if (!problem) return done;
    if (timed_out) throw out_of_time();
    throw unusable(*problem);
  }

  [[nodiscard]] std::uint64_t first_count_for(const setting& fresh) const {
    const std::uint64_t least = std::max<std::uint64_t>(fresh.depth, goal().least_samples);
    const auto defaults = counts_.find(space_.defaults());
    if (defaults == counts_.end()) return least;
    const seconds at_best(static_cast<double>(least * fresh.queue_pairs) / best_per_s_);
    // Half of a short run is its warm-up.
    if (2 * at_best > std::max(args_.budget * longest_run, 2 * defaults_take_))
      throw unusable(
          error(failure::run_failed, "filling its queues would take too much of --budget"));
    return std::max(least, defaults->second * space_.defaults().queue_pairs / fresh.queue_pairs);
  }

  const arguments& args_;
  multiplexed_connection* server_;
  held_gpus gpus_;
  std::vector<std::string> memory_notices_;
  std::optional<deadline> began_;
  result first_;
  space space_;
  std::map<setting, std::uint64_t> counts_;  ///< Each setting's iterations per QP.
  double best_per_s_ = 0;
  seconds defaults_take_{};
};

}  // namespace verbench::tools::tune
