#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <fmt/format.h>

#include <verbench/kernel/recv_poster.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/session/perftest/connection.hpp>
#include <verbench/session/perftest/negotiate.hpp>
#include <verbench/setup/connect_rdma_cm.hpp>
#include <verbench/setup/transport/connected.hpp>

namespace verbench::detail::perftest {

/// Connects an endpoint to stock perftest, and holds the keys, which every barrier repeats.
class qp_exchange {
 public:
  qp_exchange(endpoint& self, connection& peer, const peer_config& config, bool over_rdma_cm)
      : self_(self), plan_(self.plan), peer_(peer), mine(publish(self, peer)) {
    if (over_rdma_cm) {
      form_ = config.version >= version_with_long_keys ? dest_form::long_binary : dest_form::binary;
    } else {
      form_ = mine.gid_index ? dest_form::text_with_gid : dest_form::text;
    }
    if (self.chosen.rdma_cm_queue_pairs)
      explain_connect_errors(self, peer, [&] { connect_by_rdma_cm(config.control_port); });

    // Each test has its own order of swaps, of which only the first of every key matters.
    if (plan_.latency() && !is_send(plan_.variant.verb)) barrier();
    take_keys(trade_keys());
    if (!self.chosen.rdma_cm_queue_pairs)
      explain_connect_errors(self, peer, [&] { connect_manually(self, peer, mine, theirs); });
  }

  /// Call once receives are posted.
  void confirm() {
    if (is_send(plan_.variant.verb)) barrier();
    trade_keys();
    if (!is_send(plan_.variant.verb)) barrier();
  }

  void barrier(bool no_start_timeout = false) { swap_with_peer(dest_at(0), no_start_timeout); }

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
    if (self_.chosen.credits && self_.credit_blocks) {
      made.rkey = self_.credit_blocks->rkey();
      made.address = address_of(&self_.qps[qp_index].credit->granted);
    }
    return made;
  }

  dest swap_with_peer(const dest& own, bool no_start_timeout = false) {
    constexpr std::string_view awaited = "a queue pair's address";
    const wire::bytes encoded = encode(own, form_);
    if (plan_.side == role::client) peer_.write(encoded);
    wire::bytes answer = peer_.read(std::min<std::size_t>(encoded.size(), is_text(form_) ? 59 : 64),
                                    awaited, no_start_timeout);
    if (is_text(form_) && (answer.back() == std::byte{0}) != (form_ == dest_form::text)) {
      throw_usage(fmt::format("the perftest peer uses {} GID, and this side uses {}",
                              mine.gid_index ? "no" : "a", mine.gid_index ? "one" : "none"),
                  "give -x to both sides or to neither, on ports of one link type");
    }
    const wire::bytes rest = peer_.read(encoded.size() - answer.size(), awaited);
    answer.insert(answer.end(), rest.begin(), rest.end());
    if (plan_.side == role::server) peer_.write(encoded);
    return decode(answer, form_);
  }

  std::vector<dest> trade_keys() {
    std::vector<dest> keys;
    while (keys.size() < mine.queues.size()) keys.push_back(swap_with_peer(dest_at(keys.size())));
    return keys;
  }

  void take_keys(const std::vector<dest>& keys) {
    const dest& first = keys.front();
    theirs = {first.lid, mine.gid_index, first.gid, first.rkey, {}, {}, {}};
    if (mine.srq_number) theirs.srq_number = first.srq;
    if (plan_.second) theirs.second_port = {keys.back().lid, mine.gid_index, keys.back().gid};
    theirs.multicast = plan_.opts.multicast && plan_.sends();
    for (const dest& each : keys)
      theirs.queues.push_back({each.qpn, each.psn, each.address, each.rkey});
    if (mine.gid_index && !self_.chosen.rdma_cm_queue_pairs && !plan_.opts.multicast &&
        is_ipv4(mine.gid) != is_ipv4(theirs.gid)) {
      throw_usage(
          fmt::format("the perftest peer's GID {} and this side's {} are of different families",
                      to_text(theirs.gid), to_text(mine.gid)),
          "choose both with -x");
    }
    set_remote_addresses(self_, theirs);
    for (qp_context& each : self_.qps) each.remote_credit = each.remote;
    if (!is_read_or_atomic(plan_.variant.verb)) return;
    self_.plan.route.of(other(plan_.side)).port.responder_reads =
        static_cast<std::uint8_t>(std::clamp(first.reads, 1U, 255U));
    if (plan_.sends()) self_.chosen.outstanding_reads = self_.terms().initiator_reads;
  }

  void connect_by_rdma_cm(std::uint16_t port) {
    // Only the client learns a datagram address from rdma_cm. It then sends the server its own.
    const bool introduces = plan_.over(connection_kind::ud) && plan_.sends() && plan_.is_target();
    loop_args args = loop_args_for(self_, peer_.shared());
    args.receive_length = sizeof(std::uint32_t);
    cm_connector connector(self_, peer_);
    if (plan_.side == role::server) connector.listen(port);
    swap_with_peer({});
    if (plan_.side == role::server) {
      connector.answer([&](qp_context& each) {
        if (!introduces) return;
        listed_receives receives(args);
        check_code(receives.post(each, static_cast<std::uint32_t>(&each - self_.qps.data())),
                   "post a receive");
        check_code(receives.flush(), "post a receive");
      });
      for (std::size_t i = 0; introduces && i < self_.qps.size(); ++i) take_introduction();
    } else {
      const socket_address server(peer_.link().peer_address().value_or(ip_address{}), port);
      for (std::size_t i = 0; i < self_.qps.size(); ++i) {
        // Its server listens again only after that barrier. On iWARP a request that meets the old
        // listener as it closes can go unanswered, so the retries outlast one such wait.
        connector.connect(i, server, peer_.limit_for_one_step().until + std::chrono::seconds(5));
        if (introduces) introduce(self_.qps[i]);
      }
    }
    swap_with_peer({});
    const std::uint32_t agreed_mtu = self_.chosen.mtu;
    connector.read_back(mine);
    if (plan_.opts.mtu && self_.chosen.mtu > agreed_mtu) {
      notify(plan_.opts,
             fmt::format("-m {} gives way to rdma_cm's {}, as it does in the perftest peer",
                         *plan_.opts.mtu, self_.chosen.mtu));
    }
  }

  void introduce(const qp_context& to) {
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
    await_completion(self_.queues_of(0).send_cq.get());
  }

  void take_introduction() {
    ibv_wc arrived = await_completion(self_.queues_of(0).receive_cq.get());
    const auto to = std::ranges::find(self_.qps, arrived.qp_num,
                                      [](const qp_context& each) { return each.qp->qp_num; });
    if (to == self_.qps.end()) out_of_step("its datagram address");
    std::byte* const header =
        self_.qps[wr_id_fields::of(arrived).qp_index].target_buffer - grh_bytes;
    ibv_ah_attr route{};
    check_errno(ibv_init_ah_from_wc(self_.pd->context, plan_.device.number, &arrived,
                                    reinterpret_cast<ibv_grh*>(header), &route),
                "work out the client's address");
    apply(self_.terms(), route);
    address_datagrams(self_, *to, route, arrived.src_qp, RDMA_UDP_QKEY);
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
  /// The peer reads this deep whatever its own limit, so it is no more than a twin could do.
  std::uint32_t own_reads_ = self_.terms().responder_reads;

 public:
  addressing mine;
  addressing theirs;
};

}  // namespace verbench::detail::perftest
