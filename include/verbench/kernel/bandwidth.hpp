#pragma once
// The bandwidth loop.

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/timed_section.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// The sender of a side that only receives, or the reverse. It compiles to nothing.
struct no_half {
  no_half(const loop_args& /*args*/, loop_result& /*found*/) noexcept {}
  static void start() noexcept {}
  static void finish(watchdog& /*watch*/) noexcept {}
  static bool finished() noexcept { return true; }
  static bool post(watchdog& /*watch*/, auto& /*features*/) noexcept { return true; }
  static bool poll(watchdog& /*watch*/, auto& /*features*/) noexcept { return true; }
  static void slow_path() noexcept {}
};

template <class Sender, class Receiver, class Features>
[[gnu::noinline, gnu::flatten]] void bandwidth_loop(Sender& out, Receiver& in, Features& features,
                                                    watchdog& watch,
                                                    const loop_result& found) noexcept {
  out.start();
  while (!out.finished() || !in.finished()) {
    if (!out.post(watch, features) || !out.poll(watch, features) || !in.poll(watch, features))
      return;
    features.end_iteration(watch);
    if (watch.due()) [[unlikely]] {
      if (!watch.check(found.sent + found.received)) return;
      out.slow_path();
      in.slow_path();
    }
  }
}

[[gnu::noinline]] bool await_first_receive(auto& in, auto& features, watchdog& watch,
                                           const loop_result& found) noexcept {
  while (found.received == 0) {
    if (!in.poll(watch, features) || (watch.due() && !watch.check(found.received))) return false;
  }
  return true;
}

template <class Sender, class Receiver, class Features>
void run_bandwidth(const loop_args& args, loop_result& found) {
  Sender out(args, found);
  Receiver in(args, found);
  Features features(args, found);
  if (args.observed != nullptr) args.observed->attach(found, found.sent, found.received);
  const timed_section timed(args, found);
  watchdog watch(args, found.problem);
  in.start();
  if (args.waits_for_first_recv && !await_first_receive(in, features, watch, found)) return;
  features.start();
  bandwidth_loop(out, in, features, watch, found);
  out.finish(watch);
  in.finish(watch);
  features.finish(watch);
}

}  // namespace verbench::detail
