#pragma once

#include <cstddef>

#include <verbench/kernel/dispatch.hpp>
#include <verbench/session/user_qp.hpp>
#include <verbench/variant/knob_rules.hpp>
#include <verbench/variant/rule.hpp>

#ifndef VERBENCH_SEPARATE_PROTOCOL
#include <verbench/session/user_qp_run.hpp>
#endif

namespace verbench {

/// One variant's loop on a caller's own queue pair, with no control connection and no thread.
///
/// The caller keeps the two sides in step: both construct, then both run, and only then does either
/// use the queue pair again. The target of reads, atomics and a stream of writes needs no kernel.
template <test_tag Test, verb_tag Verb, connection_tag Connection, knobs Fixed = knobs{}>
class kernel : detail::must_be_legal<variant_id{Test::kind, Verb::kind, Connection::kind, false,
                                                traits_of(Connection::kind).ethernet_frames,
                                                detail::verbs_mixed_in<Verb>}>,
               detail::must_suit<variant_id{Test::kind, Verb::kind, Connection::kind}, Fixed> {
  static_assert(traits_of(Connection::kind).on_user_qp,
                "a caller's own queue pair is RC, UC or UD, so use benchmark<> for this type");
  static_assert(Fixed.posting != posting_api::direct,
                "a caller's own queue pair belongs to its provider, so use benchmark<> for direct");

 public:
  static constexpr variant_id id{Test::kind, Verb::kind, Connection::kind,
                                 false,      false,      detail::verbs_mixed_in<Verb>};
  static_assert(!id.is_mix() || !id.any_verb(consumes_recv),
                "on a caller's own queue pair a mix has only reads, writes and atomics, so use "
                "benchmark<> for the others");

  /// On each side. A mix needs its `working_set_bytes` instead.
  static constexpr std::size_t memory_needed(std::size_t message_bytes) {
    return detail::user_qp_layout(id, message_bytes).bytes();
  }

  /// Checks the queue pair, and posts this side's receives. The client is the side that begins.
  kernel(role side, const own_queue_pair& own, const workload& asked = {})
      : steps_(detail::entry::prepare_user_qp(detail::compile<id, Fixed, backends>(), side, own,
                                              asked)) {}

  /// Runs the workload, and may be called again. It leaves the queues empty, unless it throws,
  /// messages were lost, or it receives for a `duration_s`.
  row run() { return steps_.run(); }

  /// Posts this side's receives for another `run`, which otherwise does that itself. Where messages
  /// consume receives, both sides call this before either runs again.
  void prepare() { steps_.prepare(); }

 private:
  static constexpr detail::backend_set backends{.post_send = Fixed.posting != posting_api::wr,
                                                .wr = Fixed.posting != posting_api::post_send,
                                                .direct = false,
                                                .with_requests = false};

  detail::user_qp_steps steps_;
};

}  // namespace verbench
