// Each mistake that the rig must catch in a program that posts to mlx5 by hand.

#include <emmintrin.h>

#include "rc_pair.hpp"

using namespace checks;

TEST_CASE("correct posts are executed, and traced with the way that they came") {
  rc_pair pair({.environment = {{"VERBENCH_RIG_TRACE_WQES", "1"}}});
  const write_wqe first = pair.put_in_ring(pair.next_write(0));
  pair.post(pair.next_write());
  CHECK(pair.has_arrived());
  CHECK(pair.send_cqe(0).op_own == MLX5_CQE_REQ << 4);
  CHECK(be16toh(pair.send_cqe(0).wqe_counter) == 1);
  pair.post(pair.next_write(), 8, 1);

  const auto words = pair.put_in_ring(pair.next_write()).words();
  pair.update_record();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  for (std::size_t i = 0; i < 4; ++i) {
    static_cast<volatile __m128i*>(pair.rings.bf.reg)[i] =
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(&words.at(2 * i)));
  }

  using enum traced_wqe::announced;
  const std::vector<traced_wqe> traced = pair.wqes();
  REQUIRE(traced.size() == 4);
  const std::array ways{by_later_wqe, by_doorbell, by_blueflame, by_blueflame};
  for (std::size_t i = 0; i < traced.size(); ++i) {
    CHECK(traced[i].how == ways.at(i));
    CHECK(traced[i]["index"] == i);
    CHECK(traced[i]["qpn"] == pair.sender->qp_num);
    CHECK(traced[i]["half"] == (i == 2 ? 1 : 0));
  }
  REQUIRE(traced[0].bytes.size() == 48);
  CHECK(std::memcmp(traced[0].bytes.data(), first.words().data(), 48) == 0);
}

TEST_CASE("a malformed WQE is reported, and completes with an error") {
  struct mistake {
    std::size_t byte;
    std::uint8_t flipped_bits;
    std::string report;
  };
  for (const mistake& made : std::vector<mistake>{{0, 0x01, "opcode modifier"},
                                                  {2, 0x01, "not the producer index"},
                                                  {3, 0x70, "no such opcode"},
                                                  {6, 0x80, "another QP's"},
                                                  {7, 0x02, "leaves out a segment"},
                                                  {7, 0x03, "not 1 to 63 segments"},
                                                  {7, 0x07, "length 0"},
                                                  {7, 0x08, "ends after the doorbell record"},
                                                  {8, 0x01, "signature"},
                                                  {10, 0x01, "no such stream"},
                                                  {11, 0x10, "reserved flag"},
                                                  {31, 0x01, "reserved bytes"}}) {
    INFO(made.report);
    rc_pair pair;
    auto bytes = std::bit_cast<std::array<std::uint8_t, 64>>(pair.next_write());
    bytes.at(made.byte) ^= made.flipped_bits;
    pair.put_in_ring(std::bit_cast<write_wqe>(bytes));
    pair.post(pair.next_write());
    const std::string reports = pair.take_violations();
    CHECK(reports == has("malformed-wqe"));
    CHECK(reports == has(made.report));
    CHECK(pair.send_cqe(0).op_own == MLX5_CQE_REQ_ERR << 4);
    CHECK(pair.send_cqe(0).syndrome == MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
    CHECK_FALSE(pair.has_arrived());
  }
}

TEST_CASE("a bad key or address is reported, with the syndrome of the side that finds it") {
  rc_pair pair;
  write_wqe wqe = pair.next_write();
  int syndrome = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
  SUBCASE("an lkey in the wrong byte order") {
    wqe.data.lkey = pair.mr->lkey;
    syndrome = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
  }
  SUBCASE("an rkey with no right to write") {
    ibv_mr* const readable =
        ibv_reg_mr(pair.pd, pair.memory.data(), pair.memory.size(), int{IBV_ACCESS_REMOTE_READ});
    wqe.remote.rkey = htobe32(pair.own(readable, ibv_dereg_mr)->rkey);
  }
  SUBCASE("one byte past the MR") {
    wqe.remote.raddr = htobe64(pair.address(pair.memory.size() - 7));
  }
  pair.post(wqe);
  CHECK(pair.take_violations() == has("bad-key"));
  CHECK(pair.send_cqe(0).syndrome == syndrome);
}

TEST_CASE("a doorbell must follow the record, and match the last WQE") {
  rc_pair pair;
  const write_wqe first = pair.put_in_ring(pair.next_write());
  SUBCASE("no doorbell") {
    pair.update_record();
    pair.close();
    CHECK_FALSE(pair.has_arrived());
    CHECK(pair.take_violations() == has("missing-doorbell"));
  }
  SUBCASE("no record") {
    pair.write_register(first);
    CHECK(pair.take_violations() == has("announces no new WQE"));
  }
  SUBCASE("the first WQE of a list") {
    pair.put_in_ring(pair.next_write());
    pair.update_record();
    pair.write_register(first);
    CHECK(pair.take_violations() == has("but the last WQE starts with"));
  }
  SUBCASE("an unknown QP") {
    pair.write_register({});
    CHECK(pair.take_violations() == has("names no QP"));
  }
  SUBCASE("4 bytes") {
    *static_cast<volatile std::uint32_t*>(pair.rings.bf.reg) = 1;
    CHECK(pair.take_violations() == has("bad-register"));
  }
}

TEST_CASE("a BlueFlame copy must be the whole WQE, in order, in the other half") {
  rc_pair pair;
  std::string report = "wrong-half";
  SUBCASE("other bytes than the ring's") {
    write_wqe copy = pair.put_in_ring(pair.next_write());
    pair.update_record();
    copy.data.addr ^= 1;
    pair.write_register(copy, 8);
    report = "at byte 40, and the ring has";
  }
  SUBCASE("part of a block") {
    pair.post(pair.next_write(), 6);
    report = "copied 48 bytes";
  }
  SUBCASE("a word left out") {
    pair.post(pair.next_write(), 2);
    pair.register_half(0)[3] = 0;
    report = "does not continue a WQE";
  }
  SUBCASE("a copy after a doorbell in one half") {
    pair.post(pair.next_write());
    pair.post(pair.next_write(), 8);
  }
  SUBCASE("a doorbell after a copy in one half") {
    pair.post(pair.next_write(), 8);
    pair.post(pair.next_write());
  }
  pair.close();
  CHECK(pair.take_violations() == has(report));
}

TEST_CASE("a block is free only when a CQE for it has been polled") {
  for (const bool signalled : {false, true}) {
    rc_pair pair;
    const std::uint8_t flags = signalled ? MLX5_WQE_CTRL_CQ_UPDATE : 0;
    for (std::uint32_t i = 0; i < pair.rings.sq.wqe_cnt; ++i) pair.post(pair.next_write(flags));
    if (signalled) {
      rc_pair::ring_of(pair.sender->send_cq).dbrec[0] = htobe32(1);
      pair.post(pair.next_write(flags));
    }
    CHECK(pair.take_violations() == "");
    pair.post(pair.next_write(flags));
    CHECK(pair.take_violations() == has("sq-overrun"));
  }
}

TEST_CASE("a receive queue holds no more than its size") {
  rc_pair pair;
  const mlx5dv_qp rings = rc_pair::rings_of(pair.receiver);
  for (std::uint32_t i = 0; i < rings.rq.wqe_cnt; ++i)
    pair.post_receive(pair.receiver, rc_pair::target, 8);
  pair.post_send(pair.sender, 8);
  CHECK(pair.take_violations() == "");
  rings.dbrec[MLX5_RCV_DBR] = htobe32(rings.rq.wqe_cnt + 2);
  pair.post_send(pair.sender, 8);
  CHECK(pair.take_violations() == has("rq-overrun"));
}

TEST_CASE("a CQ holds no more than its size") {
  rc_pair pair({.cq_entries = 3});
  for (int i = 0; i < 4; ++i) pair.post(pair.next_write());
  CHECK(pair.take_violations() == "");
  pair.post(pair.next_write());
  CHECK(pair.take_violations() == has("cq-overrun"));
}
