#pragma once
// Picks, once for each run, the instantiation of a loop that has no choices left to make.

#include <verbench/kernel/bandwidth.hpp>
#include <verbench/kernel/compiled.hpp>
#include <verbench/kernel/credits.hpp>
#include <verbench/kernel/job.hpp>
#include <verbench/kernel/latency.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/receiver.hpp>
#include <verbench/kernel/sender.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

template <class Poster, knobs Fixed>
void run_bandwidth_halves(const job& work, outcome& found) {
  using lean_sender = sender<Poster, Fixed, no_credits>;
  if constexpr (Poster::verb == verb_kind::send) {
    if (work.uses_credits) {
      return run_bandwidth<sender<Poster, Fixed, credits>, receiver<credits>>(work, found);
    }
    if (!work.sends) return run_bandwidth<absent, receiver<no_credits>>(work, found);
    if (work.receives) return run_bandwidth<lean_sender, receiver<no_credits>>(work, found);
  }
  run_bandwidth<lean_sender, absent>(work, found);
}

constexpr knobs without_lists(knobs fixed) {
  fixed.post_list = 1;
  return fixed;
}

template <test_kind Test, class Poster, knobs Fixed>
void run_test(const job& work, outcome& found) {
  if constexpr (Test == test_kind::latency) {
    if (work.addresses.span != 0) return latency_loop<Poster, true>(work, found).run();
    latency_loop<Poster, false>(work, found).run();
  } else {
    if constexpr (Fixed.post_list == run_time) {
      if (work.post_list == 1)
        return run_bandwidth_halves<Poster, without_lists(Fixed)>(work, found);
    }
    run_bandwidth_halves<Poster, Fixed>(work, found);
  }
}

template <test_kind Test, verb_kind Verb, bool Datagram, knobs Fixed, bool Inline>
void run_with_api(const job& work, outcome& found) {
  if (work.lanes.front().qp_ex != nullptr) {
    run_test<Test, extended_poster<Verb, Inline, Datagram>, Fixed>(work, found);
  } else {
    run_test<Test, classic_poster<Verb, Inline>, Fixed>(work, found);
  }
}

template <test_kind Test, verb_kind Verb, bool Datagram, knobs Fixed>
void run_variant(const job& work, outcome& found) {
  if constexpr (!fetches(Verb) && Fixed.inline_size != 0) {
    if (knob<Fixed.size>(work.size) <= knob<Fixed.inline_size>(work.inline_size)) {
      return run_with_api<Test, Verb, Datagram, Fixed, true>(work, found);
    }
  }
  run_with_api<Test, Verb, Datagram, Fixed, false>(work, found);
}

/// RC and UC post alike, and no loop knows the exchange, so such variants share their code.
template <variant_id Variant, knobs Fixed = knobs{}>
constexpr compiled_variant compile() {
  constexpr bool datagram = Variant.connection == connection_kind::ud;
  return {Variant, Fixed, &run_variant<Variant.test, Variant.verb, datagram, Fixed>};
}

}  // namespace verbench::detail
