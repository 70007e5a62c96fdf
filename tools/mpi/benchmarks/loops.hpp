#pragma once
// The timed loops. Every test is one of them around an exercise.

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include <verbench/measure/sampler.hpp>

#include "mpi/benchmarks/size_context.hpp"

namespace verbench::tools::mpi::level {

/// An iteration in two halves. `stage` gives the next one data that can be checked.
template <class T>
concept exercise = requires(T work, ledger& data) {
  work.start();
  work.finish();
  work.stage(data);
};

/// Operations that are issued one by one between `open` and `complete`. Their data go through a
/// window or a file, so `stage` publishes them, and `collect` brings them into view.
template <class T>
concept operations = requires(T work, ledger& data) {
  work.rewind();
  work.open();
  work.issue();
  work.complete();
  work.stage(data);
  work.collect();
};

inline double mean_us(const trial& given, detail::ticks total) {
  return static_cast<double>(total) * given.clock.ns_per_tick() / 1000 /
         static_cast<double>(given.run.iterations);
}

/// `legs` is 2 where an iteration goes there and back, and half of it is reported.
inline timing timing_of(const trial& given, detail::histogram samples, detail::ticks total,
                        int legs = 1) {
  return {{.us = mean_us(given, total) / legs},
          std::move(samples),
          given.clock.ns_per_tick() / 1000 / legs};
}

/// Keeps the core busy outside MPI.
inline void compute_until(detail::ticks end) {
  while (detail::now() < end) {
  }
}

/// The iterations of `back_to_back`, on a rank whose time is not shown. In shared memory its clock
/// readings would add to its partner's figure.
template <exercise Work>
void keep_up(Work& work, const trial& given) {
  pulse& alive = given.pulse;
  MPI_Barrier(given.us.all_groups.get());
  for (std::uint64_t left = given.run.warmup + given.run.iterations + 1; left > 0; --left) {
    work.start();
    work.finish();
    alive.beat();
  }
}

/// Iterations with nothing between them. The clock is read between the halves, while a message is
/// under way, so that reading it and recording the lap delay little.
template <exercise Work>
timing back_to_back(Work& work, const trial& given, int legs = 1) {
  detail::histogram laps;
  detail::sampler quick_laps(laps);
  pulse& alive = given.pulse;
  MPI_Barrier(given.us.all_groups.get());
  for (std::uint64_t left = given.run.warmup; left > 0; --left) {
    work.start();
    work.finish();
    alive.beat();
  }
  work.start();
  detail::ticks last = detail::now();
  for (std::uint64_t left = given.run.iterations; left > 0; --left) {
    work.finish();
    work.start();
    const detail::ticks time = detail::now();
    quick_laps.record(time - std::exchange(last, time));
    alive.beat();
  }
  work.finish();
  quick_laps.flush();
  const detail::ticks total = laps.sum();
  return timing_of(given, std::move(laps), total, legs);
}

/// Each iteration timed alone, after an untimed barrier.
template <exercise Work>
timing one_by_one(Work& work, const trial& given) {
  detail::histogram times;
  MPI_Barrier(given.us.all_groups.get());
  for (std::uint64_t i = 0; i < given.run.warmup + given.run.iterations; ++i) {
    if (given.asked.barrier_between) MPI_Barrier(given.comm());
    const detail::ticks began = detail::now();
    work.start();
    work.finish();
    const detail::ticks ended = detail::now();
    if (i >= given.run.warmup) times.record(ended - began);
    given.pulse.beat();
  }
  const detail::ticks total = times.sum();
  return timing_of(given, std::move(times), total);
}

/// Once as it is, and then again with as much computing between the halves as it took.
template <exercise Work>
timing overlapped(Work& work, const trial& given) {
  const timing pure = one_by_one(work, given);
  const auto calls = static_cast<std::uint64_t>(given.asked.test_calls);
  const detail::ticks spell = pure.samples.sum() / given.run.iterations / (calls + 1);
  detail::histogram times;
  detail::ticks starting = 0;
  detail::ticks testing = 0;
  detail::ticks waiting = 0;
  for (std::uint64_t left = given.run.iterations; left > 0; --left) {
    if (given.asked.barrier_between) MPI_Barrier(given.comm());
    const detail::ticks began = detail::now();
    work.start();
    const detail::ticks started = detail::now();
    compute_until(started + spell);
    for (std::uint64_t call = 0; call < calls; ++call) {
      const detail::ticks paused = detail::now();
      work.nudge();
      const detail::ticks resumed = detail::now();
      testing += resumed - paused;
      compute_until(resumed + spell);
    }
    const detail::ticks computed = detail::now();
    work.finish();
    const detail::ticks ended = detail::now();
    starting += started - began;
    waiting += ended - computed;
    times.record(ended - began);
    given.pulse.beat();
  }
  const detail::ticks total = times.sum();
  timing overall = timing_of(given, std::move(times), total);
  overall.means.pure_us = pure.means.us;
  overall.means.start_us = mean_us(given, starting);
  overall.means.compute_us = mean_us(given, total - starting - testing - waiting);
  overall.means.test_us = mean_us(given, testing);
  overall.means.wait_us = mean_us(given, waiting);
  return overall;
}

template <operations Work>
void run_batch(Work& work, std::uint64_t count, pulse& alive) {
  work.open();
  for (; count > 0; --count) {
    work.issue();
    alive.beat();
  }
  work.complete();
}

/// Batches of operations. One may take less time than reading the clock, so that spans the whole
/// loop unless percentiles are wanted. With 2 `legs` the ranks take turns. `meanwhile` is what a
/// passive target does during the timed part.
template <operations Work>
timing in_batches(Work& work, const trial& given, int legs = 1,
                  const std::function<void()>& meanwhile = {}) {
  const bool sampled = !given.asked.per_mille.empty();
  detail::histogram laps;
  const auto repeat = [&](std::uint64_t iterations, bool records) {
    const std::uint64_t batch = given.planned.aggregate ? iterations : given.batch();
    const std::uint64_t batches =
        given.planned.aggregate ? std::min<std::uint64_t>(iterations, 1) : iterations;
    const detail::ticks began = detail::now();
    detail::ticks last = began;
    for (std::uint64_t left = batches; left > 0; --left) {
      for (int leg = 0; leg < legs; ++leg) run_batch(work, batch, given.pulse);
      if (!records) continue;
      const detail::ticks time = detail::now();
      laps.record(time - std::exchange(last, time));
    }
    return detail::now() - began;
  };
  repeat(given.run.warmup, false);
  given.pulse.attend(given.comm());
  work.rewind();
  MPI_Barrier(given.us.all_groups.get());
  if (meanwhile) meanwhile();
  const detail::ticks total = repeat(given.run.iterations, sampled);
  given.pulse.attend(given.comm());
  return timing_of(given, std::move(laps), total, legs);
}

/// Untimed iterations, each with data of its own.
template <exercise Work>
outcome validated(Work& work, const trial& given) {
  for (std::uint64_t left = given.run.iterations; left > 0; --left) {
    work.stage(*given.checks);
    work.start();
    work.finish();
    if constexpr (requires { work.collect(); }) work.collect();
    given.checks->check();
    given.pulse.beat();
  }
  return std::nullopt;
}

template <operations Work>
outcome validated(Work& work, const trial& given, int legs = 1) {
  const std::uint64_t per_batch = given.planned.aggregate ? given.batch() : 1;
  const std::uint64_t wanted = given.run.iterations * static_cast<std::uint64_t>(legs);
  for (std::uint64_t done = 0; done < wanted; done += per_batch) {
    work.rewind();
    work.stage(*given.checks);
    run_batch(work, given.batch(), given.pulse);
    work.collect();
    given.checks->check();
  }
  return std::nullopt;
}

}  // namespace verbench::tools::mpi::level
