#pragma once
// Two connected RC QPs on mlx5. A test posts to the first either through verbs or by hand.

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include <atomic>
#include <bit>
#include <cstring>

#include "fixture.hpp"

namespace checks {

/// A write of 8 bytes, in one block.
struct write_wqe {
  mlx5_wqe_ctrl_seg control;
  mlx5_wqe_raddr_seg remote;
  mlx5_wqe_data_seg data;
  std::array<std::uint64_t, 2> unused;

  [[nodiscard]] std::array<std::uint64_t, 8> words() const {
    return std::bit_cast<std::array<std::uint64_t, 8>>(*this);
  }
};

struct rc_options {
  device::variables environment{};
  int cq_entries = 255;
  std::uint8_t rnr_retry = 7;
  int signals_all = 0;
};

class rc_pair : public device {
 public:
  static constexpr std::size_t target = 1024;  ///< Where in `memory` the writes go.
  static constexpr int to_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  static constexpr int to_rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  static constexpr int to_rts = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

  explicit rc_pair(const rc_options& options = {})
      : device("mlx5_0", options.environment),
        sender(new_qp(IBV_QPT_RC, new_cq(options.cq_entries), options.signals_all)),
        receiver(new_qp(IBV_QPT_RC, new_cq())) {
    for (const auto& [qp, peer] : {std::pair{sender, receiver}, {receiver, sender}}) {
      REQUIRE(modify(qp, IBV_QPS_INIT, to_init) == 0);
      REQUIRE(modify(qp, IBV_QPS_RTR, to_rtr, {.dest_qp_num = peer->qp_num}) == 0);
      REQUIRE(modify(qp, IBV_QPS_RTS, to_rts, {.rnr_retry = options.rnr_retry}) == 0);
    }
    rings = rings_of(sender);
    for (std::size_t i = 0; i < 64; ++i) memory.at(i) = static_cast<std::uint8_t>(i + 1);
  }

  ibv_qp* new_qp(ibv_qp_type type, ibv_cq* cq, int signals_all = 0) {
    ibv_qp_init_attr init{.send_cq = cq, .recv_cq = cq, .cap = {8, 8, 1, 1, 0}, .qp_type = type};
    init.sq_sig_all = signals_all;
    return own(ibv_create_qp(pd, &init), ibv_destroy_qp);
  }

  static mlx5dv_qp rings_of(ibv_qp* qp) {
    mlx5dv_qp found{};
    mlx5dv_obj objects{.qp = {qp, &found}};
    REQUIRE(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP) == 0);
    return found;
  }

  static mlx5dv_cq ring_of(ibv_cq* cq) {
    mlx5dv_cq found{};
    mlx5dv_obj objects{.cq = {cq, &found}};
    REQUIRE(mlx5dv_init_obj(&objects, MLX5DV_OBJ_CQ) == 0);
    return found;
  }

  [[nodiscard]] write_wqe next_write(std::uint8_t flags = MLX5_WQE_CTRL_CQ_UPDATE) const {
    write_wqe wqe{};
    mlx5dv_set_ctrl_seg(&wqe.control, index_, MLX5_OPCODE_RDMA_WRITE, 0, sender->qp_num, flags, 3,
                        0, 0);
    wqe.remote = {htobe64(address(target)), htobe32(mr->rkey), 0};
    mlx5dv_set_data_seg(&wqe.data, 8, mr->lkey, address(0));
    return wqe;
  }

  write_wqe put_in_ring(const write_wqe& wqe) {
    static_cast<write_wqe*>(rings.sq.buf)[index_++ % rings.sq.wqe_cnt] = wqe;
    return wqe;
  }

  void update_record() const { rings.dbrec[MLX5_SND_DBR] = htobe32(index_); }

  [[nodiscard]] volatile std::uint64_t* register_half(std::size_t half) const {
    return static_cast<std::uint64_t*>(rings.bf.reg) + (half * rings.bf.size / 8);
  }

  /// One word is a doorbell, and eight are a BlueFlame copy.
  void write_register(const write_wqe& wqe, std::size_t words = 1, std::size_t half = 0) const {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    for (std::size_t i = 0; i < words; ++i) register_half(half)[i] = wqe.words().at(i);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  void post(const write_wqe& wqe, std::size_t words = 1, std::size_t half = 0) {
    put_in_ring(wqe);
    update_record();
    write_register(wqe, words, half);
  }

  [[nodiscard]] mlx5_err_cqe send_cqe(std::size_t position) const {
    return static_cast<mlx5_err_cqe*>(ring_of(sender->send_cq).buf)[position];
  }

  [[nodiscard]] bool has_arrived(std::size_t length = 8) const {
    return std::memcmp(memory.data(), &memory.at(target), length) == 0;
  }

  ibv_qp* sender;
  ibv_qp* receiver;
  mlx5dv_qp rings{};

 private:
  std::uint16_t index_ = 0;
};

}  // namespace checks
