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
bool needs_extras(const job& work) {
  return work.rare != rarities{} || (work.receives && (work.srq != nullptr) != SharedReceives);
}

template <class Poster, bool SharedReceives, knobs Fixed>
void run_lean_bandwidth(const job& work, outcome& found) {
  using out = sender<Poster, Fixed>;
  if constexpr (takes_receive(Poster::verb)) {
    using in = receiver<single_receives<SharedReceives>>;
    if (!work.sends) return run_bandwidth<absent, in, lean<SharedReceives>>(work, found);
    if (work.receives) return run_bandwidth<out, in, lean<SharedReceives>>(work, found);
  }
  run_bandwidth<out, absent, lean<false>>(work, found);
}

constexpr knobs without_lists(knobs fixed) {
  fixed.post_list = 1;
  return fixed;
}

template <test_kind Test, class Poster, bool SharedReceives, knobs Fixed>
void run_test(const job& work, outcome& found) {
  if constexpr (Test == test_kind::latency) {
    if (needs_extras<SharedReceives>(work) || work.addresses.span != 0)
      return latency_loop<Poster, latency_extras>(work, found).run();
    latency_loop<Poster, lean<SharedReceives>>(work, found).run();
  } else {
    if (needs_extras<SharedReceives>(work)) {
      using in = std::conditional_t<takes_receive(Poster::verb), receiver<listed_receives>, absent>;
      return run_bandwidth<sender<Poster, Fixed>, in, bandwidth_extras>(work, found);
    }
    if constexpr (Fixed.post_list == run_time) {
      if (work.post_list == 1)
        return run_lean_bandwidth<Poster, SharedReceives, without_lists(Fixed)>(work, found);
    }
    run_lean_bandwidth<Poster, SharedReceives, Fixed>(work, found);
  }
}

template <test_kind Test, verb_kind Verb, destination To, knobs Fixed, bool Inline>
void run_with_api(const job& work, outcome& found) {
  constexpr bool shared_receives = To == destination::remote_srq && takes_receive(Verb);
  if (work.lanes.front().qp_ex != nullptr) {
    run_test<Test, extended_poster<Verb, Inline, To, Fixed.size>, shared_receives, Fixed>(work,
                                                                                          found);
  } else {
    run_test<Test, classic_poster<Verb, Inline, Fixed.size>, shared_receives, Fixed>(work, found);
  }
}

template <test_kind Test, verb_kind Verb, destination To, knobs Fixed>
void run_variant(const job& work, outcome& found) {
  constexpr bool never_inline = fetches(Verb) || Fixed.inline_size == 0;
  if constexpr (never_inline || (Fixed.size != run_time && Fixed.inline_size != run_time)) {
    constexpr bool fits = !never_inline && Fixed.size <= Fixed.inline_size;
    run_with_api<Test, Verb, To, Fixed, fits>(work, found);
  } else if (work.size <= work.inline_size) {
    run_with_api<Test, Verb, To, Fixed, true>(work, found);
  } else {
    run_with_api<Test, Verb, To, Fixed, false>(work, found);
  }
}

/// RC, UC and raw packets post alike, and no loop knows the exchange, so such variants share code.
template <variant_id Variant, knobs Fixed = knobs{}>
constexpr compiled_variant compile() {
  return {Variant, Fixed,
          &run_variant<Variant.test, Variant.verb, destination_of(Variant.connection), Fixed>};
}

}  // namespace verbench::detail
