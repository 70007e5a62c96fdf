#pragma once
// The bandwidth loop.

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/timed_section.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Stands in for the half that a side does not have, and compiles to nothing.
struct absent {
  absent(const job& /*work*/, outcome& /*found*/) noexcept {}
  static void start() noexcept {}
  static void finish(watchdog& /*watch*/) noexcept {}
  static bool finished() noexcept { return true; }
  static bool post(watchdog& /*watch*/, auto& /*extras*/) noexcept { return true; }
  static bool reap(watchdog& /*watch*/, auto& /*extras*/) noexcept { return true; }
  static void attend() noexcept {}
};

template <class Sender, class Receiver, class Extras>
[[gnu::noinline, gnu::flatten]] void bandwidth_loop(Sender& out, Receiver& in, Extras& extras,
                                                    watchdog& watch,
                                                    const outcome& found) noexcept {
  out.start();
  while (!out.finished() || !in.finished()) {
    if (!out.post(watch, extras) || !out.reap(watch, extras) || !in.reap(watch, extras)) return;
    extras.end_turn(watch);
    if (watch.due()) [[unlikely]] {
      if (!watch.check(found.sent + found.received)) return;
      out.attend();
      in.attend();
    }
  }
}

template <class Sender, class Receiver, class Extras>
void run_bandwidth(const job& work, outcome& found) {
  Sender out(work, found);
  Receiver in(work, found);
  Extras extras(work, found);
  if (work.observed != nullptr) work.observed->attach(found, found.sent, found.received);
  const shift on_duty(work, found);
  watchdog watch(work, found.problem);
  in.start();
  while (work.follows && found.received == 0) {
    if (!in.reap(watch, extras) || (watch.due() && !watch.check(found.received))) return;
  }
  bandwidth_loop(out, in, extras, watch, found);
  out.finish(watch);
  in.finish(watch);
  extras.finish(watch);
}

}  // namespace verbench::detail
