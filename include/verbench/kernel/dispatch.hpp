#pragma once
// Picks, once for each run, the instantiation of a loop that has no choices left to make.

#include <type_traits>

#include <verbench/kernel/bandwidth.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/kernel/features/policy.hpp>
#include <verbench/kernel/latency.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/receiver.hpp>
#include <verbench/kernel/sender.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

/// XRC always shares its receives. Any other type does so only with the extras.
template <bool SharedReceives>
bool needs_features(const loop_args& args) {
  return args.features != optional_features{} ||
         (args.receives && (args.srq != nullptr) != SharedReceives);
}

template <class Poster, bool SharedReceives, knobs Fixed>
void run_plain_bandwidth(const loop_args& args, loop_result& found) {
  using out = sender<Poster, Fixed>;
  if constexpr (consumes_recv(Poster::verb)) {
    using in = receiver<single_receives<SharedReceives>>;
    if (!args.sends) return run_bandwidth<no_half, in, no_features<SharedReceives>>(args, found);
    if (args.receives) return run_bandwidth<out, in, no_features<SharedReceives>>(args, found);
  }
  run_bandwidth<out, no_half, no_features<false>>(args, found);
}

constexpr knobs without_lists(knobs fixed) {
  fixed.post_list = 1;
  return fixed;
}

template <test_kind Test, class Poster, bool SharedReceives, knobs Fixed>
void run_test(const loop_args& args, loop_result& found) {
  if constexpr (Test == test_kind::latency) {
    if (needs_features<SharedReceives>(args) || args.addresses.span != 0)
      return latency_loop<Poster, latency_features>(args, found).run();
    latency_loop<Poster, no_features<SharedReceives>>(args, found).run();
  } else {
    if (needs_features<SharedReceives>(args)) {
      using in =
          std::conditional_t<consumes_recv(Poster::verb), receiver<listed_receives>, no_half>;
      return run_bandwidth<sender<Poster, Fixed>, in, bandwidth_features>(args, found);
    }
    if constexpr (Fixed.post_list == run_time) {
      if (args.post_list == 1)
        return run_plain_bandwidth<Poster, SharedReceives, without_lists(Fixed)>(args, found);
    }
    run_plain_bandwidth<Poster, SharedReceives, Fixed>(args, found);
  }
}

template <test_kind Test, verb_kind Verb, addressed_by To, knobs Fixed, bool Inline>
void run_with_api(const loop_args& args, loop_result& found) {
  constexpr bool shared_receives = To == addressed_by::remote_srq && consumes_recv(Verb);
  if (args.qps.front().qp_ex != nullptr) {
    run_test<Test, wr_poster<Verb, Inline, To, Fixed.size>, shared_receives, Fixed>(args, found);
  } else {
    run_test<Test, post_send_poster<Verb, Inline, Fixed.size>, shared_receives, Fixed>(args, found);
  }
}

template <test_kind Test, verb_kind Verb, addressed_by To, knobs Fixed>
void run_variant(const loop_args& args, loop_result& found) {
  constexpr bool never_inline = is_read_or_atomic(Verb) || Fixed.inline_size == 0;
  if constexpr (never_inline || (Fixed.size != run_time && Fixed.inline_size != run_time)) {
    constexpr bool fits = !never_inline && Fixed.size <= Fixed.inline_size;
    run_with_api<Test, Verb, To, Fixed, fits>(args, found);
  } else if (args.size <= args.inline_size) {
    run_with_api<Test, Verb, To, Fixed, true>(args, found);
  } else {
    run_with_api<Test, Verb, To, Fixed, false>(args, found);
  }
}

/// RC, UC and raw packets post alike, and no loop knows the exchange, so such variants share code.
template <variant_id Variant, knobs Fixed = knobs{}>
constexpr compiled_variant compile() {
  return {Variant, Fixed,
          &run_variant<Variant.test, Variant.verb, Variant.transport().addressing, Fixed>};
}

}  // namespace verbench::detail
