#pragma once
// The timed loops. Every test is one of these loops around an operation.

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include <verbench/measure/sampler.hpp>

#include "mpi/benchmarks/size_context.hpp"

namespace verbench::tools::mpi::benchmarks {

/// One iteration, split into `start` and `finish`. `stage` fills its buffers for validation.
template <class T>
concept operation = requires(T work, data_validator& validator) {
  work.start();
  work.finish();
  work.stage(validator);
};

/// Operations that are issued between `open` and `complete`, on a window or a file. For validation,
/// `stage` makes the input visible to other ranks, and `collect` makes the output readable.
template <class T>
concept batch_operation = requires(T work, data_validator& validator) {
  work.rewind();
  work.open();
  work.issue();
  work.complete();
  work.stage(validator);
  work.collect();
};

inline double mean_us(const size_context& ctx, detail::ticks total) {
  return static_cast<double>(total) * ctx.clock.ns_per_tick() / 1000 /
         static_cast<double>(ctx.run.iterations);
}

/// `directions` is 2 if an iteration is a round trip, of which half is reported.
inline timing timing_of(const size_context& ctx, detail::histogram samples, detail::ticks total,
                        int directions = 1) {
  return {{.us = mean_us(ctx, total) / directions},
          std::move(samples),
          ctx.clock.ns_per_tick() / 1000 / directions};
}

/// Keeps the core busy outside MPI.
inline void compute_until(detail::ticks end) {
  while (detail::now() < end) {
  }
}

/// The partner of `back_to_back`, for a rank whose time is not reported. It does not read the
/// clock, because over shared memory that would add to the other rank's latency.
template <operation Work>
void run_untimed(Work& work, const size_context& ctx) {
  keepalive& alive = ctx.keepalive;
  MPI_Barrier(ctx.group.all_groups.get());
  for (std::uint64_t left = ctx.run.warmup + ctx.run.iterations + 1; left > 0; --left) {
    work.start();
    work.finish();
    alive.progress();
  }
}

/// Times consecutive iterations. The clock is read between `start` and `finish`, while a message is
/// in flight, so that the measurement adds little delay.
template <operation Work>
timing back_to_back(Work& work, const size_context& ctx, int directions = 1) {
  detail::histogram samples;
  detail::sampler sampler(samples);
  keepalive& alive = ctx.keepalive;
  MPI_Barrier(ctx.group.all_groups.get());
  for (std::uint64_t left = ctx.run.warmup; left > 0; --left) {
    work.start();
    work.finish();
    alive.progress();
  }
  work.start();
  detail::ticks last = detail::now();
  for (std::uint64_t left = ctx.run.iterations; left > 0; --left) {
    work.finish();
    work.start();
    const detail::ticks time = detail::now();
    sampler.record(time - std::exchange(last, time));
    alive.progress();
  }
  work.finish();
  sampler.flush();
  const detail::ticks total = samples.sum();
  return timing_of(ctx, std::move(samples), total, directions);
}

/// Times each iteration separately, after an untimed barrier.
template <operation Work>
timing time_each(Work& work, const size_context& ctx) {
  detail::histogram times;
  MPI_Barrier(ctx.group.all_groups.get());
  for (std::uint64_t i = 0; i < ctx.run.warmup + ctx.run.iterations; ++i) {
    if (ctx.args.barrier_between) MPI_Barrier(ctx.comm());
    const detail::ticks began = detail::now();
    work.start();
    work.finish();
    const detail::ticks ended = detail::now();
    if (i >= ctx.run.warmup) times.record(ended - began);
    ctx.keepalive.progress();
  }
  const detail::ticks total = times.sum();
  return timing_of(ctx, std::move(times), total);
}

/// Measures overlap: times the operation alone, then again with that much computation between
/// `start` and `finish`.
template <operation Work>
timing overlapped(Work& work, const size_context& ctx) {
  const timing pure = time_each(work, ctx);
  const auto calls = static_cast<std::uint64_t>(ctx.args.test_calls);
  const detail::ticks compute_time = pure.samples.sum() / ctx.run.iterations / (calls + 1);
  detail::histogram times;
  detail::ticks starting = 0;
  detail::ticks testing = 0;
  detail::ticks waiting = 0;
  for (std::uint64_t left = ctx.run.iterations; left > 0; --left) {
    if (ctx.args.barrier_between) MPI_Barrier(ctx.comm());
    const detail::ticks began = detail::now();
    work.start();
    const detail::ticks started = detail::now();
    compute_until(started + compute_time);
    for (std::uint64_t call = 0; call < calls; ++call) {
      const detail::ticks paused = detail::now();
      work.poll();
      const detail::ticks resumed = detail::now();
      testing += resumed - paused;
      compute_until(resumed + compute_time);
    }
    const detail::ticks computed = detail::now();
    work.finish();
    const detail::ticks ended = detail::now();
    starting += started - began;
    waiting += ended - computed;
    times.record(ended - began);
    ctx.keepalive.progress();
  }
  const detail::ticks total = times.sum();
  timing overall = timing_of(ctx, std::move(times), total);
  overall.means.pure_us = pure.means.us;
  overall.means.start_us = mean_us(ctx, starting);
  overall.means.compute_us = mean_us(ctx, total - starting - testing - waiting);
  overall.means.test_us = mean_us(ctx, testing);
  overall.means.wait_us = mean_us(ctx, waiting);
  return overall;
}

template <batch_operation Work>
void run_batch(Work& work, std::uint64_t count, keepalive& alive) {
  work.open();
  for (; count > 0; --count) {
    work.issue();
    alive.progress();
  }
  work.complete();
}

/// Times batches of operations. A batch can be faster than a clock read, so the whole loop is timed
/// unless percentiles are wanted. With 2 `directions`, the ranks alternate as the origin.
/// `target_work` is what a passive target does during the timed part.
template <batch_operation Work>
timing in_batches(Work& work, const size_context& ctx, int directions = 1,
                  const std::function<void()>& target_work = {}) {
  const bool sampled = !ctx.args.per_mille.empty();
  detail::histogram samples;
  const auto repeat = [&](std::uint64_t iterations, bool records) {
    const std::uint64_t batch = ctx.table.aggregate ? iterations : ctx.batch();
    const std::uint64_t batches =
        ctx.table.aggregate ? std::min<std::uint64_t>(iterations, 1) : iterations;
    const detail::ticks began = detail::now();
    detail::ticks last = began;
    for (std::uint64_t left = batches; left > 0; --left) {
      for (int direction = 0; direction < directions; ++direction)
        run_batch(work, batch, ctx.keepalive);
      if (!records) continue;
      const detail::ticks time = detail::now();
      samples.record(time - std::exchange(last, time));
    }
    return detail::now() - began;
  };
  repeat(ctx.run.warmup, false);
  ctx.keepalive.busy_barrier(ctx.comm());
  work.rewind();
  MPI_Barrier(ctx.group.all_groups.get());
  if (target_work) target_work();
  const detail::ticks total = repeat(ctx.run.iterations, sampled);
  ctx.keepalive.busy_barrier(ctx.comm());
  return timing_of(ctx, std::move(samples), total, directions);
}

/// Untimed iterations, each with fresh data that is checked.
template <operation Work>
optional_timing validated(Work& work, const size_context& ctx) {
  for (std::uint64_t left = ctx.run.iterations; left > 0; --left) {
    work.stage(*ctx.validator);
    work.start();
    work.finish();
    if constexpr (requires { work.collect(); }) work.collect();
    ctx.validator->check();
    ctx.keepalive.progress();
  }
  return std::nullopt;
}

template <batch_operation Work>
optional_timing validated(Work& work, const size_context& ctx, int directions = 1) {
  const std::uint64_t per_batch = ctx.table.aggregate ? ctx.batch() : 1;
  const std::uint64_t wanted = ctx.run.iterations * static_cast<std::uint64_t>(directions);
  for (std::uint64_t done = 0; done < wanted; done += per_batch) {
    work.rewind();
    work.stage(*ctx.validator);
    run_batch(work, ctx.batch(), ctx.keepalive);
    work.collect();
    ctx.validator->check();
  }
  return std::nullopt;
}

}  // namespace verbench::tools::mpi::benchmarks
