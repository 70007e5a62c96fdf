#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <fmt/format.h>

#include <verbench/kernel/queue_control.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/session/perftest/connection.hpp>
#include <verbench/session/perftest/negotiate.hpp>
#include <verbench/setup/connect_rdma_cm.hpp>
#include <verbench/setup/qp_exchange.hpp>

namespace verbench::detail::perftest {

/// Connects an endpoint to stock perftest. Keeps the QP addresses, because barriers resend them.
class qp_exchange {
 public:
  qp_exchange(endpoint& self, connection& peer, const peer_config& config, bool over_rdma_cm)
      : self_(self), plan_(self.plan), peer_(peer), mine(self.plan.setup.publish(self, peer)) {
    if (over_rdma_cm) {
      form_ = config.version >= version_with_long_keys ? dest_form::long_binary : dest_form::binary;
    } else {
      form_ = mine.gid_index ? dest_form::text_with_gid : dest_form::text;
    }
    if (self.settings.rdma_cm_queue_pairs)
      explain_connect_errors(self, peer, [&] { connect_by_rdma_cm(config.control_port); });

    // Each test has its own sequence of swaps. Only the first copy of each address matters,
    // except for the number of a DCT.
    if (plan_.latency() && !is_send(plan_.variant.verb)) barrier();
    apply_dests(swap_dests());
    if (!self.settings.rdma_cm_queue_pairs)
      explain_connect_errors(self, peer, [&] { plan_.setup.connect(self, peer, mine, theirs); });
  }

  /// Call once receives are posted.
  void confirm() {
    if (is_send(plan_.variant.verb)) barrier();
    const std::vector<dest> final_dests = swap_dests();
    if (plan_.transport().addressing == addressed_by::dc_target) learn_dct_numbers(final_dests);
    if (!is_send(plan_.variant.verb)) barrier();
  }

  void barrier(bool no_deadline = false) { swap_with_peer(dest_at(0), no_deadline); }

 private:
  [[nodiscard]] dest dest_at(std::size_t index) const {
    const std::size_t qp_index = index % self_.qps.size();
    const port_address port = mine.port(self_.on_second_port(qp_index));
    const queue_address& queue = mine.queues[index];
    dest made{port.lid,
              is_read_or_atomic(plan_.variant.verb) ? own_reads_ : 1U,
              queue.number,
              queue.first_psn,
              queue.rkey.value_or(mine.rkey),
              queue.memory,
              port.gid,
              mine.srq_number.value_or(0),
              port.gid_index};
    if (self_.settings.credits && self_.credit_blocks) {
      made.rkey = self_.credit_blocks->rkey();
      made.address = address_of(&self_.qps[qp_index].credit->granted);
    }
    return made;
  }

  dest swap_with_peer(const dest& own, bool no_deadline = false) {
    constexpr std::string_view awaited = "a queue pair's address";
    const wire::bytes encoded = encode(own, form_);
    if (plan_.side == role::client) peer_.write(encoded);
    wire::bytes answer = peer_.read(std::min<std::size_t>(encoded.size(), is_text(form_) ? 59 : 64),
                                    awaited, no_deadline);
    if (is_text(form_) && (answer.back() == std::byte{0}) != (form_ == dest_form::text)) {
      throw_usage(fmt::format("the perftest peer uses {} GID, and this side uses {}",
                              mine.gid_index ? "no" : "a", mine.gid_index ? "one" : "none"),
                  plan_.on_efa()
                      ? "on EFA, give the perftest peer -x 0"
                      : "give `gid_index` to both sides or to neither, on ports of one link type");
    }
    const wire::bytes rest = peer_.read(encoded.size() - answer.size(), awaited);
    answer.insert(answer.end(), rest.begin(), rest.end());
    if (plan_.side == role::server) peer_.write(encoded);
    return decode(answer, form_);
  }

  std::vector<dest> swap_dests() {
    std::vector<dest> dests;
    while (dests.size() < mine.queues.size())
      dests.push_back(swap_with_peer(dest_at(dests.size())));
    return dests;
  }

  void apply_dests(const std::vector<dest>& dests) {
    const dest& first = dests.front();
    theirs = {first.lid, mine.gid_index, first.gid, first.rkey, {}, {}, {}};
    if (mine.srq_number) theirs.srq_number = first.srq;
    if (plan_.second) theirs.second_port = {dests.back().lid, mine.gid_index, dests.back().gid};
    theirs.multicast = plan_.opts.multicast && plan_.sends();
    for (const dest& each : dests)
      theirs.queues.push_back({each.qpn, each.psn, each.address, each.rkey});
    if (mine.gid_index && !self_.settings.rdma_cm_queue_pairs && !plan_.opts.multicast &&
        is_ipv4(mine.gid) != is_ipv4(theirs.gid)) {
      throw_usage(
          fmt::format("the perftest peer's GID {} and this side's {} are of different families",
                      to_text(theirs.gid), to_text(mine.gid)),
          "choose both with `gid_index`");
    }
    set_remote_addresses(self_, theirs);
    for (qp_context& each : self_.qps) each.remote_credit = each.remote;
    if (!is_read_or_atomic(plan_.variant.verb) || !plan_.transport().like_rc()) return;
    port_offer& assumed = self_.plan.route.of(other(plan_.side)).port;
    // A lower limit than ours may be that of another kind of NIC, which rounds it.
    if (first.reads < assumed.responder_reads) assumed.exact_reads = false;
    assumed.responder_reads = static_cast<std::uint8_t>(std::clamp(first.reads, 1U, 255U));
    if (plan_.sends()) self_.settings.outstanding_reads = self_.attributes_of(0).initiator_reads;
  }

  /// perftest's DCTs get their numbers only after the first swap.
  void learn_dct_numbers(const std::vector<dest>& dests) {
    apply_dests(dests);
    for (std::size_t i = 0; i < self_.qps.size(); ++i)
      self_.qps[i].remote_qpn = facing_qp(self_, theirs, i).number;
  }

  void connect_by_rdma_cm(std::uint16_t port) {
    // rdma_cm gives a datagram address only to the client, which then sends the server its own.
    const bool swaps_qpn = plan_.transport().datagram() && plan_.sends() && plan_.is_target();
    loop_args args = loop_args_for(self_, peer_.shared());
    args.receive_length = sizeof(std::uint32_t);
    cm_connector connector(self_, peer_);
    if (plan_.side == role::server) connector.listen(port);
    swap_with_peer({});
    if (plan_.side == role::server) {
      connector.accept([&](qp_context& each) {
        if (!swaps_qpn) return;
        check_code(post_receives(args, static_cast<std::uint32_t>(&each - self_.qps.data()), 1),
                   "post a receive");
      });
      for (std::size_t i = 0; swaps_qpn && i < self_.qps.size(); ++i) receive_peer_qpn();
    } else {
      const socket_address server(peer_.link().peer_address().value_or(ip_address{}), port);
      for (std::size_t i = 0; i < self_.qps.size(); ++i) {
        // perftest's server listens again only after that barrier. On iWARP, a request that reaches
        // the old listener as it closes may get no answer, so retry for longer than one timeout.
        connector.connect(i, server, peer_.limit_for_one_step().until + std::chrono::seconds(5));
        if (swaps_qpn) send_own_qpn(self_.qps[i]);
      }
    }
    swap_with_peer({});
    const std::uint32_t agreed_mtu = self_.settings.mtu;
    connector.read_back(mine);
    if (plan_.opts.mtu && self_.settings.mtu > agreed_mtu) {
      notify(plan_.opts,
             fmt::format("`mtu` {} gives way to rdma_cm's {}, as it does in the perftest peer",
                         *plan_.opts.mtu, self_.settings.mtu));
    }
  }

  void send_own_qpn(const qp_context& to) {
    ibv_sge segment{address_of(to.send_buffer), sizeof(std::uint32_t), to.lkey};
    ibv_send_wr request{};
    request.sg_list = &segment;
    request.num_sge = 1;
    request.opcode = IBV_WR_SEND_WITH_IMM;
    request.send_flags = IBV_SEND_SIGNALED;
    request.imm_data = htonl(to.qp->qp_num);
    request.wr.ud = {to.remote_ah, to.remote_qpn, to.remote_qkey};
    ibv_send_wr* rejected = nullptr;
    check_code(ibv_post_send(to.qp, &request, &rejected), "send our address");
    await_completion(self_.thread_of(0).send_cq.get());
  }

  void receive_peer_qpn() {
    ibv_wc arrived = await_completion(self_.thread_of(0).receive_cq.get());
    const auto to = std::ranges::find(self_.qps, arrived.qp_num,
                                      [](const qp_context& each) { return each.qp->qp_num; });
    if (to == self_.qps.end()) throw_unexpected("its datagram address");
    std::byte* const header =
        self_.qps[wr_id_fields::of(arrived).qp_index].target_buffer - grh_bytes;
    ibv_grh grh{};
    std::memcpy(&grh, self_.payload.memory().read({header, grh_bytes}).data(), grh_bytes);
    ibv_ah_attr route{};
    check_errno(ibv_init_ah_from_wc(self_.pd->context, plan_.device.number, &arrived, &grh, &route),
                "work out the client's address");
    apply(self_.attributes_of(0), route);
    self_.set_datagram_address(*to, route, arrived.src_qp, RDMA_UDP_QKEY);
  }

  ibv_wc await_completion(ibv_cq* cq) {
    const deadline until = peer_.limit_for_one_step().until;
    ibv_wc completion{};
    while (ibv_poll_cq(cq, 1, &completion) != 1) {
      peer_.check(std::chrono::milliseconds(1));
      if (expired(until)) throw_failure("the client's datagram address did not get through");
    }
    if (completion.status != IBV_WC_SUCCESS) throw_failure(ibv_wc_status_str(completion.status));
    return completion;
  }

  endpoint& self_;
  const run_plan& plan_;
  connection& peer_;
  dest_form form_{};
  /// perftest issues this many reads whatever its own limit, so offer only what our device could.
  std::uint32_t own_reads_ = self_.attributes_of(0).responder_reads;

 public:
  addressing mine;
  addressing theirs;
};

}  // namespace verbench::detail::perftest
