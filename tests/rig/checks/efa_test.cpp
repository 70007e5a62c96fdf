// What the model of EFA does, through the real libefa.

#include <infiniband/efadv.h>

#include "fixture.hpp"

using namespace checks;

namespace {

/// An SRD QP and its address handle, on one of the two EFA devices.
class srd_end : public device {
 public:
  explicit srd_end(const std::string& name = "efa_0", int cq_entries = 64, int more_rts_mask = 0)
      : device(name, {}) {
    ibv_qp_init_attr_ex init{.send_cq = new_cq(cq_entries),
                             .recv_cq = new_cq(),
                             .cap = {16, 16, 1, 1, 0},
                             .qp_type = IBV_QPT_DRIVER,
                             .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                             .pd = pd,
                             .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ};
    efadv_qp_init_attr srd{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
    qp = own(efadv_create_qp_ex(context, &init, &srd, sizeof srd), ibv_destroy_qp);
    make_ready(qp, more_rts_mask);
  }

  ibv_ah* ah_for(const device& peer) {
    ibv_ah_attr path{.is_global = 1, .port_num = 1};
    REQUIRE(ibv_query_gid(peer.context, 1, 0, &path.grh.dgid) == 0);
    return own(ibv_create_ah(pd, &path), ibv_destroy_ah);
  }

  ibv_wc read_from(const srd_end& peer, std::uint32_t rkey) {
    ibv_ah* const ah = ah_for(peer);
    ibv_qp_ex* const extended = ibv_qp_to_qp_ex(qp);
    ibv_wr_start(extended);
    extended->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_read(extended, rkey, peer.address(0));
    ibv_wr_set_ud_addr(extended, ah, peer.qp->qp_num, qkey);
    ibv_wr_set_sge(extended, mr->lkey, address(0), 8);
    REQUIRE(ibv_wr_complete(extended) == 0);
    return next(qp->send_cq);
  }

  ibv_wc send_to(std::uint32_t qp_number, std::uint32_t length) {
    post_send(qp, length, new_ah(), qp_number);
    return next(qp->send_cq);
  }

  ibv_qp* qp;
};

void check_error(const ibv_wc& done, ibv_wc_status status, std::uint32_t vendor_error) {
  CHECK(done.status == status);
  CHECK(done.vendor_err == vendor_error);
}

}  // namespace

TEST_CASE("SRD delivers and completes out of order") {
  srd_end end;
  ibv_ah* const ah = end.new_ah();
  ibv_qp_ex* const qp = ibv_qp_to_qp_ex(end.qp);
  ibv_wr_start(qp);
  for (std::uint32_t i = 0; i < 4; ++i) {
    end.post_receive(end.qp, 1024, 8);
    qp->wr_id = i;
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(qp);
    ibv_wr_set_ud_addr(qp, ah, end.qp->qp_num, device::qkey);
    ibv_wr_set_sge(qp, end.mr->lkey, end.address(0), i + 1);
  }
  REQUIRE(ibv_wr_complete(qp) == 0);
  for (const std::uint32_t i : {0U, 2U, 3U, 1U}) {
    CHECK(device::next(end.qp->send_cq).wr_id == i);
    CHECK(device::next(end.qp->recv_cq).byte_len == i + 1);
  }
}

TEST_CASE("the target of a read needs an address handle for the initiator") {
  srd_end initiator;
  srd_end target("efa_1");
  target.memory[0] = 42;
  target.new_ah();
  const ibv_wc refused = initiator.read_from(target, target.mr->rkey);
  CHECK(refused.status != IBV_WC_SUCCESS);  // Which status it is depends on libefa's release.
  CHECK(refused.vendor_err == 14);
  target.ah_for(initiator);
  CHECK(initiator.read_from(target, target.mr->rkey).status == IBV_WC_SUCCESS);
  CHECK(initiator.memory[0] == 42);
  CHECK(initiator.read_from(target, 1).vendor_err == 7);
  CHECK(target.take_violations() == has("bad-key"));
}

TEST_CASE("an SRD QP outlives the target's errors, and not its own") {
  srd_end end("efa_0", 64, IBV_QP_RNR_RETRY);
  const std::uint32_t self = end.qp->qp_num;
  check_error(end.send_to(self, 8), IBV_WC_RNR_RETRY_EXC_ERR, 10);
  check_error(end.send_to(self + 1, 8), IBV_WC_REM_INV_RD_REQ_ERR, 9);
  end.post_receive(end.qp, 1024, 7);
  check_error(end.send_to(self, 8), IBV_WC_REM_INV_REQ_ERR, 11);
  end.post_receive(end.qp, 1024, 8928);
  CHECK(end.send_to(self, 8928).status == IBV_WC_SUCCESS);
  check_error(end.send_to(self, 8929), IBV_WC_LOC_LEN_ERR, 6);
  check_error(end.send_to(self, 8), IBV_WC_WR_FLUSH_ERR, 1);
}

TEST_CASE("an EFA CQ holds no more than its size") {
  srd_end end("efa_0", 4);
  ibv_ah* const ah = end.new_ah();
  const auto send = [&] {
    end.post_receive(end.qp, 1024, 8);
    end.post_send(end.qp, 8, ah, end.qp->qp_num);
    device::next(end.qp->recv_cq);
  };
  for (int i = 0; i < end.qp->send_cq->cqe; ++i) send();
  CHECK(end.take_violations() == "");
  send();
  std::string reports;
  CHECK(eventually([&] { return contains(reports += end.take_violations(), "cq-overrun"); }));
}
