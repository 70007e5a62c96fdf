// The direct backend on plain memory, so that this runs on every processor that it supports.
// tests/direct compares its WQEs with libmlx5's, and runs it on the provider rig.

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include <doctest/doctest.h>

#include <verbench/kernel/backend.hpp>

namespace mlx5_rings {
namespace {

using namespace verbench;
using namespace verbench::detail;

/// A QP with eight send blocks, and a CQ of four 128-byte entries.
struct queues {
  static constexpr std::uint32_t qpn = 0x123456;

  queues() {
    std::iota(message.begin(), message.end(), std::uint8_t{1});
    blueflame = {address_of(registers.data()), 256, 256};
    rings.number = verbs_qp.qp_num = qpn;
    rings.index = 7;
    rings.sends = {.ring = blocks.data(),
                   .mask = 7,
                   .record = mlx5::doorbell_record(&send_record),
                   .blueflame = &blueflame};
    rings.receives = {.wqes = reinterpret_cast<std::byte*>(receive_wqes.data()),
                      .mask = 3,
                      .record = mlx5::doorbell_record(&receive_record),
                      .wr_ids = {0, 0, 0, 0}};
    verbs_qp.qp_context = &rings;
    to.qp = &verbs_qp;
    to.send_buffer = reinterpret_cast<std::byte*>(message.data());

    for (mlx5_cqe64& each : entries) each.op_own = MLX5_CQE_INVALID << 4;
    cq.first_cqe = cq.next_cqe = reinterpret_cast<std::byte*>(&entries[1]);
    cq.entry_bytes = 128;
    cq.end = cq.first_cqe + (4 * cq.entry_bytes);
    cq.record = mlx5::doorbell_record(&cq_record);
    cq.qps.resize(4);
    neighbour.number = qpn + 4;  // It takes our QP's first slot.
    cq.slot_of(neighbour.number) = &neighbour;
    cq.slot_of(qpn) = &rings;
    verbs_cq.cq_context = &cq;
  }

  void post_inline_writes(std::uint32_t size, std::uint32_t list) {
    loop_args args;
    args.sends = true;
    args.size = args.inline_size = size;
    const mlx5::wqe_template state(to, 0, args, verb_kind::write);
    direct_poster<verb_kind::write, true, false> posting(state);
    posting.start();
    for (std::uint32_t i = 0; i < list; ++i) posting.add(i, {address_of(message.data()), 0});
    CHECK(posting.submit(0, list) == 0);
  }

  mlx5_cqe64& write_cqe(unsigned kind_and_format, std::uint16_t counter) {
    mlx5_cqe64& cqe = entries.at((2 * (written % 4)) + 1);
    cqe.sop_drop_qpn = htobe32(0x08000000 | qpn);
    cqe.wqe_counter = htobe16(counter);
    cqe.op_own = static_cast<std::uint8_t>(kind_and_format | (written++ / 4 % 2));
    return cqe;
  }

  ibv_wc poll_one() {
    std::array<ibv_wc, 2> batch{};
    REQUIRE(direct_poller(&verbs_cq).poll(batch) == 1);
    CHECK(be32toh(cq_record) == written);
    return batch[0];
  }

  void post_receive(std::uint64_t wr_id, std::uint32_t length) {
    ibv_sge sge{address_of(received.data()), length, 0};
    ibv_recv_wr wr{wr_id, nullptr, &sge, 1};
    mlx5::post_recv_directly::to_qp(&verbs_qp, &wr, nullptr);
  }

  alignas(512) std::array<std::byte, 512> registers{};
  std::array<std::byte, 512> blocks{};
  std::array<mlx5_cqe64, 9> entries{};
  mlx5::queue_pair rings;
  mlx5::queue_pair neighbour;
  mlx5::completion_queue cq;
  qp_context to;
  mlx5::blueflame_register blueflame;
  std::array<mlx5_wqe_data_seg, 4> receive_wqes{};
  std::array<std::uint8_t, 300> message{};
  std::array<std::uint8_t, 64> received{};
  ibv_qp verbs_qp{};
  ibv_cq verbs_cq{};
  std::uint32_t send_record = 0;
  std::uint32_t receive_record = 0;
  std::uint32_t cq_record = 0;
  std::uint32_t written = 0;
};

bool is_zero(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte each) { return each == std::byte{0}; });
}

TEST_SUITE("mlx5 rings" * doctest::skip(!mlx5::cpu_is_supported)) {
  TEST_CASE_FIXTURE(queues, "a lone WQE goes by BlueFlame, across the end of the ring") {
    rings.sends.produced = 0xffff;
    post_inline_writes(100, 1);  // 36 bytes of header and 100 of data are three blocks.
    CHECK(be32toh(send_record) == 2);
    const std::array<std::uint8_t, 8> control{0, 0xff, 0xff, 0x08, 0x12, 0x34, 0x56, 9};
    CHECK(std::memcmp(registers.data(), control.data(), control.size()) == 0);
    CHECK(std::memcmp(&registers[36], message.data(), 100) == 0);
    CHECK(std::memcmp(registers.data(), &blocks[448], 64) == 0);
    CHECK(std::memcmp(&registers[64], blocks.data(), 128) == 0);
    CHECK(is_zero(std::span(registers).subspan(192)));
    post_inline_writes(8, 1);
    CHECK(std::memcmp(&registers[256], &blocks[128], 64) == 0);
  }

  TEST_CASE_FIXTURE(queues, "anything else gets a doorbell: the last WQE's first 8 bytes") {
    std::size_t last = 0;
    SUBCASE("a list") {
      post_inline_writes(8, 3);
      last = 128;
    }
    SUBCASE("a WQE too large for the register") { post_inline_writes(221, 1); }
    SUBCASE("no BlueFlame") {
      blueflame.half_bytes = 0;
      post_inline_writes(8, 1);
    }
    CHECK(registers[3] == std::byte{0x08});
    CHECK(std::memcmp(registers.data(), &blocks.at(last), 8) == 0);
    CHECK(is_zero(std::span(registers).subspan(8)));
  }

  TEST_CASE_FIXTURE(queues, "a send's CQE counts the WQEs since the last, across every wrap") {
    for (std::uint32_t size = 1; size <= 17; ++size) {
      rings.sends.produced = 65000;
      rings.sends.set_wqe_blocks(size);
      for (const std::uint32_t wqes : {1U, 1024U, 1000U}) {
        rings.sends.produced += wqes * size;
        write_cqe(0, static_cast<std::uint16_t>(rings.sends.produced - size));
        CHECK(poll_one().wr_id == wr_id_fields{7, wqes}.packed());
      }
    }
  }

  TEST_CASE_FIXTURE(queues, "a small message is copied out of its CQE, if it fits its receive") {
    constexpr unsigned send_received = MLX5_CQE_RESP_SEND << 4;
    for (const std::uint32_t length : {64U, 64U, 19U}) post_receive(100 + length, length);
    CHECK(be32toh(receive_record) == 3);

    mlx5_cqe64* cqe = &write_cqe(send_received | MLX5_INLINE_SCATTER_32, 0);
    std::memcpy(cqe, message.data(), 20);
    cqe->byte_cnt = htobe32(20);
    CHECK(poll_one().wr_id == 164);
    CHECK(std::memcmp(received.data(), message.data(), 20) == 0);
    CHECK(received[20] == 0);

    cqe = &write_cqe(send_received | MLX5_INLINE_SCATTER_64, 1);
    std::memcpy(cqe - 1, &message[100], 64);
    cqe->byte_cnt = htobe32(64);
    CHECK(poll_one().status == IBV_WC_SUCCESS);
    CHECK(std::memcmp(received.data(), &message[100], 64) == 0);

    write_cqe(send_received | MLX5_INLINE_SCATTER_32, 2).byte_cnt = htobe32(20);
    CHECK(poll_one().status == IBV_WC_LOC_LEN_ERR);
  }

  TEST_CASE_FIXTURE(queues, "a CQE that we cannot have caused is an error, and never a success") {
    SUBCASE("compressed") { write_cqe(MLX5_CQE_RESP_SEND << 4 | 0x0c, 0); }
    SUBCASE("a read's data in the CQE") { write_cqe(MLX5_INLINE_SCATTER_32, 0); }
    SUBCASE("another kind") { write_cqe(MLX5_CQE_RESIZE_CQ << 4, 0); }
    SUBCASE("another QP") { write_cqe(0, 0).sop_drop_qpn = htobe32(qpn + 8); }
    CHECK(poll_one().status == IBV_WC_GENERAL_ERR);
  }
}

}  // namespace
}  // namespace mlx5_rings
