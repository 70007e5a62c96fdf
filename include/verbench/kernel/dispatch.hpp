#pragma once
// Picks a loop's instantiation before the clock starts, so that the loop tests no option.

#include <type_traits>

#include <verbench/kernel/backend.hpp>
#include <verbench/kernel/bandwidth.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/kernel/features/policy.hpp>
#include <verbench/kernel/latency.hpp>
#include <verbench/kernel/receiver.hpp>
#include <verbench/kernel/requests/dispatch.hpp>
#include <verbench/kernel/sender.hpp>

namespace verbench::detail {

template <test_kind Test, poster Poster, recv_poster RecvPoster, batch_poller Poller, knobs Fixed>
void run_with_features(const loop_args& args, loop_result& found) {
  if constexpr (Test == test_kind::latency) {
    latency_loop<Poster, RecvPoster, Poller, latency_features>(args, found).run();
  } else {
    using in =
        std::conditional_t<consumes_recv(Poster::verb), receiver<RecvPoster, Poller>, no_half>;
    run_bandwidth<sender<Poster, Poller, Fixed>, in, bandwidth_features>(args, found);
  }
}

template <test_kind Test, poster Poster, recv_poster RecvPoster, poller Poller, knobs Fixed>
void run_lean(const loop_args& args, loop_result& found) {
  if constexpr (Test == test_kind::latency) {
    latency_loop<Poster, RecvPoster, Poller, no_features>(args, found).run();
  } else {
    if constexpr (Fixed.post_list == run_time) {
      if (args.post_list == 1)
        return run_lean<Test, Poster, RecvPoster, Poller, without_lists(Fixed)>(args, found);
    }
    using out = sender<Poster, Poller, Fixed>;
    if constexpr (consumes_recv(Poster::verb)) {
      using in = receiver<RecvPoster, Poller>;
      if (!args.sends) return run_bandwidth<no_half, in, no_features>(args, found);
      if (args.receives) return run_bandwidth<out, in, no_features>(args, found);
    }
    run_bandwidth<out, no_half, no_features>(args, found);
  }
}

/// The loops take a backend's parts, not the backend. So backends with the same parts share loops.
template <test_kind Test, verb_kind Verb, addressed_by To, knobs Fixed, backend_set Backends,
          bool Inline>
void run_on_backend(const loop_args& args, loop_result& found) {
  constexpr bool always_srq =
      (To == addressed_by::remote_srq || To == addressed_by::dc_target) && consumes_recv(Verb);
  if (needs_features(args, Test, always_srq)) {
    return with_backend<Backends>(args, [&]<backend B>(B) {
      run_with_features<Test, typename B::template poster<Verb, Inline, To, Fixed.size>,
                        typename B::recv_list_poster, typename B::poller, Fixed>(args, found);
    });
  }
  with_backend<Backends, Test == test_kind::latency>(args, [&]<backend B>(B) {
    run_lean<Test, typename B::template poster<Verb, Inline, To, Fixed.size>,
             typename B::template recv_poster<Test, always_srq>, typename B::poller, Fixed>(args,
                                                                                            found);
  });
}

template <test_kind Test, verb_kind Verb, addressed_by To, knobs Fixed, backend_set Backends>
void run_variant(const loop_args& args, loop_result& found) {
  if constexpr (Backends.with_requests && (Backends.wr || Backends.post_send)) {
    if (args.requests != nullptr)
      return run_requests<Test, Verb, To, Fixed, for_requests(Backends)>(args, found);
  }
  constexpr bool never_inline = is_read_or_atomic(Verb) || Fixed.inline_size == 0;
  if constexpr (never_inline || (Fixed.size != run_time && Fixed.inline_size != run_time)) {
    constexpr bool fits = !never_inline && Fixed.size <= Fixed.inline_size;
    run_on_backend<Test, Verb, To, Fixed, Backends, fits>(args, found);
  } else if (sends_inline(Verb, args)) {
    run_on_backend<Test, Verb, To, Fixed, Backends, true>(args, found);
  } else {
    run_on_backend<Test, Verb, To, Fixed, Backends, false>(args, found);
  }
}

/// RC, UC and raw Ethernet post alike, and no loop knows the exchange, so such variants share code.
template <variant_id Variant, knobs Fixed = knobs{},
          backend_set Backends = backends_for(Variant, Fixed.posting)>
constexpr compiled_variant compile() {
  constexpr addressed_by to = Variant.transport().addressing;
  if constexpr (Variant.is_mix()) {
    return {Variant, Fixed, &run_mix<to, Fixed, for_requests(Backends)>};
  } else {
    return {Variant, Fixed, &run_variant<Variant.test, Variant.verb, to, Fixed, Backends>};
  }
}

}  // namespace verbench::detail
