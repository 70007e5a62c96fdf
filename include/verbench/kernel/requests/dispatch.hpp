#pragma once
// Picks the instantiation of a loop that posts from rings of requests.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/kernel/backend.hpp>
#include <verbench/kernel/bandwidth.hpp>
#include <verbench/kernel/latency.hpp>
#include <verbench/kernel/receiver.hpp>
#include <verbench/kernel/requests/in_turn.hpp>
#include <verbench/kernel/requests/policy.hpp>
#include <verbench/kernel/sender.hpp>

namespace verbench::detail {

/// Direct posting fills the send queue with one kind of WQE in advance, so it takes no rings.
constexpr backend_set for_requests(backend_set backends) {
  backends.direct = false;
  return backends;
}

template <backend B>
using any_request_poster = typename B::template request_poster<false, addressed_by::qp>;

inline bool fits_lean_loop(const loop_args& args) {
  const request_args& requests = *args.requests;
  const bool has_wr_api = args.qps.front().qp_ex != nullptr;
  const auto is_plain = [&](const class_shape& each) {
    return each.sges == 1 && !each.is_inline && (has_wr_api || !is_atomic(each.verb));
  };
  return args.sends && !args.receives && args.features == optional_features{} &&
         !requests.posts_singly && !(requests.is_mix && requests.completes_in_any_order) &&
         (has_wr_api || requests.addressing != addressed_by::address_handle) &&
         std::ranges::all_of(requests.classes, is_plain);
}

template <addressed_by To, knobs Fixed, backend_set Backends>
void stream_lean_requests(const loop_args& args, loop_result& found) {
  if constexpr (Fixed.post_list == run_time) {
    if (args.post_list == 1)
      return stream_lean_requests<To, without_lists(Fixed), Backends>(args, found);
  }
  with_backend<Backends>(args, [&]<backend B>(B) {
    using out = sender<typename B::template request_poster<true, To>, typename B::poller, Fixed>;
    run_bandwidth<out, no_half, lean_requests>(args, found);
  });
}

/// Whatever does not fit a lean loop shares one loop, for every verb and connection type.
template <addressed_by To, knobs Fixed, backend_set Backends>
void stream_requests(const loop_args& args, loop_result& found) {
  if (fits_lean_loop(args)) return stream_lean_requests<To, Fixed, Backends>(args, found);
  with_backend<Backends>(args, [&]<backend B>(B) {
    run_bandwidth<sender<any_request_poster<B>, typename B::poller, knobs{}>,
                  receiver<typename B::recv_list_poster, typename B::poller>,
                  request_features<any_request_poster<B>>>(args, found);
  });
}

/// The loop counts the round trips of all its QPs together.
template <verb_kind Verb, backend_set Backends>
void time_requests_in_turn(loop_args args, loop_result& found) {
  if (!args.timed()) args.count *= args.qps.size();
  args.warmup *= args.qps.size();
  with_backend<Backends>(args, [&]<backend B>(B) {
    latency_loop<requests_in_turn<any_request_poster<B>, Verb>, typename B::recv_list_poster,
                 typename B::poller, latency_features>(args, found)
        .run();
  });
}

/// A test of one verb with a working set or a scatter list, or a latency test on several QPs.
template <test_kind Test, verb_kind Verb, addressed_by To, knobs Fixed, backend_set Backends>
void run_requests(const loop_args& args, loop_result& found) {
  if constexpr (Test == test_kind::bandwidth) {
    stream_requests<To, Fixed, Backends>(args, found);
  } else if constexpr (consumes_recv(Verb)) {
    time_requests_in_turn<verb_kind::send, Backends>(args, found);
  } else {
    time_requests_in_turn<Verb == verb_kind::write ? Verb : verb_kind::read, Backends>(args, found);
  }
}

/// Counts each class from how far the QPs have gone round their rings since `starts`.
inline void count_mix(const loop_args& args, std::span<const std::uint64_t> starts,
                      loop_result& found) {
  const std::vector<class_shape>& classes = args.requests->classes;
  std::vector<std::uint64_t> by_class(classes.size());
  for (std::size_t i = 0; i < args.qps.size(); ++i) {
    const qp_context& qp = args.qps[i];
    const std::uint64_t end = (qp.next_request.wraps * qp.requests.size()) + qp.next_request.offset;
    count_classes(qp.requests, starts[i], end - starts[i], by_class);
  }
  for (std::size_t i = 0; i < classes.size(); ++i) {
    found.sent_by_class[i] += by_class[i];
    if (!consumes_recv(classes[i].verb)) found.without_receive += by_class[i];
  }
}

template <addressed_by To, knobs Fixed, backend_set Backends>
void run_mix(const loop_args& given, loop_result& found) {
  loop_args args = given;
  if (args.requests->has_probe_qp) args.qps = args.qps.first(args.qps.size() - 1);
  if (!args.sends) return stream_requests<To, Fixed, Backends>(args, found);

  found.sent_by_class.resize(args.requests->classes.size());
  found.latency_by_class.resize(args.requests->classes.size());
  std::vector<std::uint64_t> starts;
  for (const qp_context& qp : args.qps) starts.push_back(qp.next_request.offset);
  stream_requests<To, Fixed, Backends>(args, found);
  count_mix(args, starts, found);
}

}  // namespace verbench::detail
