#pragma once
// The bandwidth loop.

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Stands in for the half that a side does not have, and compiles to nothing.
struct absent {
  absent(const job& /*work*/, outcome& /*found*/) noexcept {}
  static void start() noexcept {}
  static void finish() noexcept {}
  static bool finished() noexcept { return true; }
  static bool post(watchdog& /*watch*/) noexcept { return true; }
  static bool reap(watchdog& /*watch*/) noexcept { return true; }
  static void attend() noexcept {}
};

template <class Sender, class Receiver>
[[gnu::noinline, gnu::flatten]] void bandwidth_loop(Sender& out, Receiver& in, watchdog& watch,
                                                    const outcome& found) noexcept {
  out.start();
  while (!out.finished() || !in.finished()) {
    if (!out.post(watch) || !out.reap(watch) || !in.reap(watch)) return;
    if (watch.due()) [[unlikely]] {
      if (!watch.check(found.sent + found.received)) return;
      out.attend();
      in.attend();
    }
  }
}

template <class Sender, class Receiver>
void run_bandwidth(const job& work, outcome& found) {
  Sender out(work, found);
  Receiver in(work, found);
  while (now() < work.start) {
  }
  watchdog watch(work, found.problem);
  bandwidth_loop(out, in, watch, found);
  out.finish();
  in.finish();
}

}  // namespace verbench::detail
