// What the model of mlx5 does for a correct program, and the faults and delays that it offers.

#include "rc_pair.hpp"

using namespace checks;

namespace {

ibv_qp* new_dc_qp(device& nic, mlx5dv_dc_init_attr dc, std::uint64_t more_mask = 0) {
  ibv_cq* const cq = nic.new_cq();
  ibv_qp_init_attr_ex init{.send_cq = cq,
                           .recv_cq = cq,
                           .qp_type = IBV_QPT_DRIVER,
                           .comp_mask = IBV_QP_INIT_ATTR_PD,
                           .pd = nic.pd};
  if (dc.dc_type == MLX5DV_DCTYPE_DCT) {
    ibv_srq_init_attr srq{.attr = {8, 1, 0}};
    init.srq = nic.own(ibv_create_srq(nic.pd, &srq), ibv_destroy_srq);
  } else {
    init.cap = {8, 0, 1, 0, 0};
    init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    init.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_SEND;
  }
  mlx5dv_qp_init_attr own{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC | more_mask, .dc_init_attr = dc};
  ibv_qp* const qp = mlx5dv_create_qp(nic.context, &init, &own);
  return qp != nullptr ? nic.own(qp, ibv_destroy_qp) : nullptr;
}

ibv_qp* new_dci(device& nic, std::uint8_t log_streams) {
  mlx5dv_dc_init_attr dc{.dc_type = MLX5DV_DCTYPE_DCI};
  dc.dci_streams = {log_streams, 0};
  return new_dc_qp(nic, dc, MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS);
}

std::uint64_t next_stamp(ibv_cq_ex* cq) {
  ibv_poll_cq_attr none{};
  REQUIRE(eventually([&] { return ibv_start_poll(cq, &none) == 0; }));
  const std::uint64_t stamp = ibv_wc_read_completion_ts(cq);
  ibv_end_poll(cq);
  return stamp;
}

std::uint64_t nic_clock(const device& nic) {
  ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
  REQUIRE(ibv_query_rt_values_ex(nic.context, &values) == 0);
  return static_cast<std::uint64_t>(values.raw_clock.tv_nsec);
}

}  // namespace

TEST_CASE("a transition needs its own attributes, and takes no others") {
  rc_pair nic;
  ibv_qp* const qp = nic.new_qp(IBV_QPT_RC, nic.new_cq());
  CHECK(device::modify(qp, IBV_QPS_RTR, rc_pair::to_rtr) == EINVAL);
  CHECK(device::modify(qp, IBV_QPS_INIT, rc_pair::to_init & ~IBV_QP_PORT) == EINVAL);
  CHECK(device::modify(qp, IBV_QPS_INIT, rc_pair::to_init | IBV_QP_QKEY) == EINVAL);
  CHECK(device::modify(qp, IBV_QPS_INIT, rc_pair::to_init) == 0);
  CHECK(device::modify(qp, IBV_QPS_RTR, rc_pair::to_rtr, {.max_dest_rd_atomic = 17}) == EINVAL);
  CHECK(device::modify(qp, IBV_QPS_RTR, rc_pair::to_rtr, {.max_dest_rd_atomic = 16}) == 0);
}

TEST_CASE("DC has its own states, a key, and a limited number of streams") {
  rc_pair nic;
  mlx5dv_dc_init_attr target{.dc_type = MLX5DV_DCTYPE_DCT};
  target.dct_access_key = 77;
  ibv_qp* const dct = new_dc_qp(nic, target);
  REQUIRE(device::modify(dct, IBV_QPS_INIT, rc_pair::to_init) == 0);
  CHECK(dct->qp_num == 0);
  CHECK(device::modify(dct, IBV_QPS_RTR, rc_pair::to_rtr) == EINVAL);
  REQUIRE(device::modify(dct, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER) ==
          0);
  CHECK(device::modify(dct, IBV_QPS_ERR, 0) == EINVAL);

  CHECK(new_dci(nic, 5) == nullptr);
  ibv_qp* const dci = new_dci(nic, 2);
  REQUIRE(dci != nullptr);
  CHECK(device::modify(dci, IBV_QPS_INIT, rc_pair::to_init) == EINVAL);
  REQUIRE(device::modify(dci, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT) == 0);
  REQUIRE(device::modify(dci, IBV_QPS_RTR, IBV_QP_PATH_MTU) == 0);
  REQUIRE(device::modify(dci, IBV_QPS_RTS, rc_pair::to_rts) == 0);

  const auto write = [&, ah = nic.new_ah()](std::uint64_t key, std::uint16_t stream) {
    ibv_qp_ex* const qp = ibv_qp_to_qp_ex(dci);
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp, nic.mr->rkey, nic.address(rc_pair::target));
    mlx5dv_wr_set_dc_addr_stream(mlx5dv_qp_ex_from_ibv_qp_ex(qp), ah, dct->qp_num, key, stream);
    ibv_wr_set_sge(qp, nic.mr->lkey, nic.address(0), 8);
    REQUIRE(ibv_wr_complete(qp) == 0);
    return device::next(dci->send_cq).status;
  };
  CHECK(write(77, 3) == IBV_WC_SUCCESS);
  CHECK(nic.has_arrived());
  SUBCASE("a small send arrives in the CQE") {
    constexpr std::size_t received = 2048;
    ibv_sge sge{nic.address(received), 8, nic.mr->lkey};
    ibv_recv_wr receive{.sg_list = &sge, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    REQUIRE(ibv_post_srq_recv(dct->srq, &receive, &refused) == 0);
    ibv_qp_ex* const qp = ibv_qp_to_qp_ex(dci);
    ibv_wr_start(qp);
    ibv_wr_send(qp);
    mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), nic.new_ah(), dct->qp_num, 77);
    ibv_wr_set_sge(qp, nic.mr->lkey, nic.address(0), 8);
    REQUIRE(ibv_wr_complete(qp) == 0);
    CHECK(nic.memory.at(received) == 0);
    CHECK(device::next(dct->recv_cq).status == IBV_WC_SUCCESS);
    CHECK(nic.memory.at(received) == 1);
  }
  SUBCASE("a wrong key") {
    CHECK(write(78, 0) == IBV_WC_RETRY_EXC_ERR);
    CHECK(nic.take_violations() == has("another access key"));
  }
  SUBCASE("a stream too many") {
    CHECK(write(77, 4) == IBV_WC_LOC_QP_OP_ERR);
    CHECK(nic.take_violations() == has("no such stream"));
  }
}

TEST_CASE("a message of up to half a CQE goes into the CQE, and not into the buffer") {
  for (const std::uint32_t cqe_size : {64U, 128U}) {
    for (const std::uint32_t length : {32U, 33U, 64U, 65U}) {
      INFO(cqe_size, " ", length);
      rc_pair pair({.environment = {{"MLX5_CQE_SIZE", std::to_string(cqe_size)}}});
      pair.post_receive(pair.receiver, rc_pair::target, 128);
      pair.post_send(pair.sender, length);
      CHECK(pair.has_arrived(length) == (length > cqe_size / 2));
      CHECK(device::next(pair.receiver->recv_cq).byte_len == length);
      CHECK(pair.has_arrived(length));
    }
  }
}

TEST_CASE("a send waits for a receive with no further call, if its QP retries") {
  rc_pair pair;
  pair.post_send(pair.sender, 64);
  ibv_wc none{};
  CHECK(ibv_poll_cq(pair.sender->send_cq, 1, &none) == 0);
  pair.post_receive(pair.receiver, rc_pair::target, 64);
  CHECK(eventually([&] { return pair.has_arrived(64); }));
  CHECK(device::next(pair.sender->send_cq).status == IBV_WC_SUCCESS);
}

TEST_CASE("an error stops the QPs, and flushes what is posted before and after it") {
  rc_pair pair({.rnr_retry = 0});
  SUBCASE("no receive") {
    pair.post_send(pair.sender, 8);
    CHECK(device::next(pair.sender->send_cq).status == IBV_WC_RNR_RETRY_EXC_ERR);
  }
  SUBCASE("a short receive") {
    pair.post_receive(pair.receiver, 1000, 7);
    pair.post_receive(pair.receiver, 2000, 8);
    pair.post_send(pair.sender, 8);
    CHECK(device::next(pair.sender->send_cq).status == IBV_WC_REM_INV_REQ_ERR);
    CHECK(device::next(pair.receiver->recv_cq).status == IBV_WC_LOC_LEN_ERR);
    const ibv_wc flushed = device::next(pair.receiver->recv_cq);
    CHECK(flushed.status == IBV_WC_WR_FLUSH_ERR);
    CHECK(flushed.wr_id == 2000);
  }
  SUBCASE("no answer") {
    REQUIRE(device::modify(pair.receiver, IBV_QPS_ERR, 0) == 0);
    pair.post_send(pair.sender, 8);
    CHECK(device::next(pair.sender->send_cq).status == IBV_WC_RETRY_EXC_ERR);
  }
  pair.post_send(pair.sender, 8);
  CHECK(device::next(pair.sender->send_cq).status == IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE("faults strike the WQEs that the settings name") {
  rc_pair pair({.environment = {{"VERBENCH_RIG_CORRUPT_FROM", "2"},
                                {"VERBENCH_RIG_CORRUPT_COUNT", "1"},
                                {"VERBENCH_RIG_ERROR_AT", "4"},
                                {"VERBENCH_RIG_ERROR_CODE", "0x14"}}});
  for (std::size_t number = 1; number <= 4; ++number) {
    pair.post(pair.next_write());
    CHECK(pair.has_arrived() == (number != 2));
    CHECK((pair.send_cqe(number - 1).op_own == MLX5_CQE_REQ_ERR << 4) == (number == 4));
  }
  CHECK(pair.send_cqe(3).syndrome == 0x14);
}

TEST_CASE("timestamps come from the NIC's clock, and show the delays that are set") {
  // 156.25 ticks a microsecond.
  constexpr std::uint64_t wire_ticks = 625'000;
  constexpr std::uint64_t cqe_ticks = 312'500;
  rc_pair nic({.environment = {{"VERBENCH_RIG_WIRE_DELAY_US", "4000"},
                               {"VERBENCH_RIG_CQE_DELAY_US", "2000"}}});
  ibv_cq_init_attr_ex init{.cqe = 8, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ibv_cq_ex* const cq = ibv_create_cq_ex(nic.context, &init);
  ibv_qp* const qp = nic.new_qp(IBV_QPT_UD, nic.own(ibv_cq_ex_to_cq(cq), ibv_destroy_cq));
  device::make_ready(qp);
  nic.post_receive(qp, rc_pair::target, 48);

  const std::uint64_t before = nic_clock(nic);
  nic.post_send(qp, 8, nic.new_ah(), qp->qp_num);
  const std::uint64_t after = nic_clock(nic);
  const std::uint64_t departure = next_stamp(cq);
  CHECK(nic_clock(nic) >= departure + cqe_ticks);
  const std::uint64_t arrival = next_stamp(cq);
  CHECK(nic_clock(nic) >= arrival + cqe_ticks);
  CHECK(departure > before);
  CHECK(departure < after);
  CHECK(arrival - departure == wire_ticks);
}

TEST_CASE("the instructions between two doorbells are counted exactly") {
  rc_pair pair(
      {.environment = {{"VERBENCH_RIG_COUNT_FROM", "1"}, {"VERBENCH_RIG_COUNT_WQES", "1"}}});
  const std::uint64_t first = pair.put_in_ring(pair.next_write()).words()[0];
  pair.update_record();
  const std::uint64_t second = pair.put_in_ring(pair.next_write()).words()[0];
  asm volatile(
      "   mov %[first], (%[doorbell])\n"
      "   rdtsc\n"
      "   mov $100, %%ecx\n"
      "1: dec %%ecx\n"
      "   jnz 1b\n"
      "   movl %[index], (%[record])\n"
      "   mov %[second], (%[doorbell])\n"
      :
      : [first] "r"(first), [second] "r"(second), [doorbell] "r"(pair.rings.bf.reg),
        [index] "r"(htobe32(2)), [record] "r"(&pair.rings.dbrec[MLX5_SND_DBR])
      : "rax", "rcx", "rdx", "memory");

  const std::vector<std::string> counts = lines(contents_of(rig_folder() + "/instructions"));
  REQUIRE(counts.size() == 1 + 6);
  CHECK(counts[0] == "1");
  int total = 0;
  for (std::size_t i = 1; i < counts.size(); ++i) total += std::stoi(counts[i]);
  CHECK(total == 204);
}
