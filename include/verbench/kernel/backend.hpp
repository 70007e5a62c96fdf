#pragma once
// The backends, and the choice among them.

#include <infiniband/verbs.h>

#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <verbench/kernel/mlx5/poller.hpp>
#include <verbench/kernel/mlx5/poster.hpp>
#include <verbench/kernel/poller.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/recv_poster.hpp>
#include <verbench/kernel/requests/poster.hpp>

namespace verbench::detail {

/// Posts a signalled RDMA read or write between a word of our `credit_block` and the word at
/// `peer_offset` in the peer's. Its completion stands for 0 messages. Returns 0 or an errno.
using post_word_function = int (*)(const qp_context& to, std::uint32_t qp_index, ibv_wr_opcode,
                                   const std::uint32_t& word, std::size_t peer_offset) noexcept;

/// One way to use QPs and CQs: a poster, a receive poster and a poller. Credits, flushes and
/// draining use the same backend as the loop, so a backend may keep the queues' indices itself.
template <class B>
concept backend =
    poster<typename B::template poster<verb_kind::send, false, addressed_by::qp, run_time>> &&
    recv_poster<typename B::template recv_poster<test_kind::latency, false>> &&
    recv_poster<typename B::recv_list_poster> && poller<typename B::poller> &&
    std::same_as<decltype(&B::post_word), post_word_function>;

/// The classic verbs, which every provider has.
struct post_send_backend {
  template <verb_kind Verb, bool Inline, addressed_by To, std::uint32_t Size>
  using poster = post_send_poster<Verb, Size>;
  template <bool Lean, addressed_by To>
  using request_poster = post_send_request_poster<Lean>;
  template <test_kind Test, bool Srq>
  using recv_poster = single_recv_poster<Test, Srq>;
  using recv_list_poster = list_recv_poster<>;
  using poller = poll_cq_poller;

  static int post_word(const qp_context& to, std::uint32_t qp_index, ibv_wr_opcode opcode,
                       const std::uint32_t& word, std::size_t peer_offset) noexcept {
    ibv_sge sge{address_of(&word), sizeof word, to.credit_lkey};
    ibv_send_wr wr{};
    wr.wr_id = wr_id_fields{qp_index, 0}.packed();
    wr.sg_list = &sge;
    wr.num_sge = 1;
    wr.opcode = opcode;
    wr.send_flags = IBV_SEND_SIGNALED;
    wr.wr.rdma = {to.remote_credit.address + peer_offset, to.remote_credit.key};
    ibv_send_wr* bad_wr = nullptr;
    return ibv_post_send(to.qp, &wr, &bad_wr);
  }
};

/// Posts messages with ibv_wr_*. Such a QP takes ibv_post_send too, which `post_word` uses.
struct wr_backend : post_send_backend {
  template <verb_kind Verb, bool Inline, addressed_by To, std::uint32_t Size>
  using poster = wr_poster<Verb, Inline, To, Size>;
  template <bool Lean, addressed_by To>
  using request_poster = wr_request_poster<Lean, To>;
};

/// Also polls with ibv_start_poll. Such a CQ takes ibv_poll_cq too, so one run may use both.
struct start_poll_backend : wr_backend {
  using poller = start_poll_poller;
};

/// Writes an mlx5 NIC's WQEs and reads its CQEs, with no call into the provider.
struct direct_backend {
  template <verb_kind Verb, bool Inline, addressed_by To, std::uint32_t Size>
  using poster = direct_poster<Verb, Inline, To != addressed_by::qp, Size>;
  template <test_kind Test, bool Srq>
  using recv_poster = single_recv_poster<Test, Srq, mlx5::post_recv_directly>;
  using recv_list_poster = list_recv_poster<mlx5::post_recv_directly>;
  using poller = direct_poller;

  /// Only iWARP and the probes of paths post such words, and neither posts directly.
  static int post_word(const qp_context& /*to*/, std::uint32_t /*qp_index*/, ibv_wr_opcode /*op*/,
                       const std::uint32_t& /*word*/, std::size_t /*peer_offset*/) noexcept {
    return EOPNOTSUPP;
  }
};

/// The backends whose loops are compiled.
struct backend_set {
  bool post_send = true;
  bool wr = true;
  bool direct = true;
  bool with_requests = true;  ///< A single verb also gets the loops that post from rings.
};

constexpr backend_set backends_for(variant_id variant, posting_api knob) {
  if (knob != posting_api::automatic)
    return {knob == posting_api::post_send, knob == posting_api::wr, knob == posting_api::direct};
  const transport_traits transport = variant.transport();
  return {.post_send = !variant.every_verb(transport.needs_wr_api),
          .direct = transport.posts_directly};
}

/// Calls `use` with the fastest backend that the queues were created for, which set-up has chosen
/// from `Compiled`. Unless the caller can do with a plain `poller`, it has a `batch_poller`.
template <backend_set Compiled = backend_set{}, bool PlainPollerSuffices = false>
auto with_backend(const loop_args& args, auto use) {
  if constexpr (Compiled.wr) {
    if constexpr (Compiled.direct) {
      if (args.direct) return use(direct_backend{});
    }
    if constexpr (Compiled.post_send) {
      if (args.qps.front().qp_ex == nullptr) return use(post_send_backend{});
    }
    if constexpr (PlainPollerSuffices) {
      if (args.extended_cqs) return use(start_poll_backend{});
    }
    return use(wr_backend{});
  } else if constexpr (Compiled.direct) {
    return use(direct_backend{});
  } else {
    return use(post_send_backend{});
  }
}

}  // namespace verbench::detail
