#pragma once
// Takes an endpoint's queues over from libmlx5, for direct posting.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <map>
#include <span>
#include <string_view>

#include <fmt/format.h>

#include <verbench/kernel/mlx5/queues.hpp>
#include <verbench/kernel/worker_threads.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/mlx5.hpp>

namespace verbench::detail {

[[noreturn]] inline void refuse_direct_posting(std::string_view reason) {
  throw_unsupported(fmt::format("`posting` direct {}", reason), "use `posting` auto");
}

/// Owns what the direct backend knows of each queue. The QPs must be connected, and nothing may
/// have been posted or polled yet, because libmlx5 does not reveal its indices.
class direct_queues {
 public:
  explicit direct_queues(std::span<const thread_share> threads) {
    for (const thread_share& thread : threads) {
      mlx5::receive_queue* const srq = thread.srq != nullptr ? &take_over(thread.srq) : nullptr;
      mlx5::completion_queue& sends = take_over(thread.send_cq, thread.qps.size(), srq);
      mlx5::completion_queue& receives = take_over(thread.receive_cq, thread.qps.size(), srq);
      for (std::uint32_t index = 0; index < thread.qps.size(); ++index) {
        if (thread.qps[index].qp == nullptr) continue;  // A DC side that has only targets.
        mlx5::queue_pair& qp = take_over(thread.qps[index], index);
        sends.slot_of(qp.number) = receives.slot_of(qp.number) = &qp;
      }
    }
  }

 private:
  /// `part` is the member of mlx5dv_obj that `type` selects.
  template <class Part>
  void ask_libmlx5(mlx5dv_obj_type type, Part mlx5dv_obj::* part, Part in_and_out) const {
    mlx5dv_obj objects{};
    objects.*part = in_and_out;
    check_code(init_obj_(&objects, type), "get a queue's memory from libmlx5");
  }

  /// With checksums or several SGEs, libmlx5 would lay the WQEs out in another way.
  static void check_wqe_bytes(std::uint32_t found, std::size_t expected) {
    if (found == expected) return;
    refuse_direct_posting(
        fmt::format("needs WQEs of {} bytes, and libmlx5 made them {}", expected, found));
  }

  mlx5::completion_queue& take_over(ibv_cq* cq, std::size_t qps, mlx5::receive_queue* srq) {
    mlx5dv_cq found{};
    ask_libmlx5(MLX5DV_OBJ_CQ, &mlx5dv_obj::cq, {cq, &found});
    mlx5::completion_queue& ours = cqs_.emplace_back();
    ours.first_cqe = static_cast<std::byte*>(found.buf) + found.cqe_size - sizeof(mlx5_cqe64);
    ours.end = ours.first_cqe + (std::size_t{found.cqe_cnt} * found.cqe_size);
    ours.next_cqe = ours.first_cqe;
    ours.entry_bytes = found.cqe_size;
    ours.record = mlx5::doorbell_record(found.dbrec);
    ours.srq = srq;
    ours.qps.resize(std::bit_ceil(4 * qps));
    cq->cq_context = &ours;
    return ours;
  }

  mlx5::receive_queue& take_over(ibv_srq* srq) {
    mlx5dv_srq found{};
    ask_libmlx5(MLX5DV_OBJ_SRQ, &mlx5dv_obj::srq, {srq, &found});
    check_wqe_bytes(found.stride, sizeof(mlx5::receive_queue::srq_wqe));
    mlx5::receive_queue& ours = srqs_.emplace_back();
    // A new SRQ's list runs through its WQEs in order.
    set_memory(ours, found.buf, std::bit_ceil(found.tail + 1), found.dbrec);
    ours.head = found.head;
    ours.tail = found.tail;
    srq->srq_context = &ours;
    return ours;
  }

  mlx5::queue_pair& take_over(const qp_context& context, std::uint32_t index) {
    mlx5dv_qp found{};
    ask_libmlx5(MLX5DV_OBJ_QP, &mlx5dv_obj::qp, {context.qp, &found});
    mlx5::queue_pair& ours = qps_.emplace_back();
    ours.number = context.qp->qp_num;
    ours.index = index;
    ours.sends.ring = static_cast<std::byte*>(found.sq.buf);
    ours.sends.mask = found.sq.wqe_cnt - 1;
    ours.sends.record = mlx5::doorbell_record(found.dbrec + MLX5_SND_DBR);
    ours.sends.blueflame = &register_at(address_of(found.bf.reg), found.bf.size);
    if (context.remote_ah != nullptr) {
      mlx5dv_ah handle{};
      ask_libmlx5(MLX5DV_OBJ_AH, &mlx5dv_obj::ah, {context.remote_ah, &handle});
      ours.sends.address_vector = handle.av;
    }
    if (found.rq.wqe_cnt != 0) {
      check_wqe_bytes(found.rq.stride, sizeof(mlx5_wqe_data_seg));
      set_memory(ours.receives, found.rq.buf, found.rq.wqe_cnt, found.dbrec + MLX5_RCV_DBR);
    }
    context.qp->qp_context = &ours;
    return ours;
  }

  static void set_memory(mlx5::receive_queue& queue, void* wqes, std::uint32_t count,
                         std::uint32_t* record) {
    queue.wqes = static_cast<std::byte*>(wqes);
    queue.mask = count - 1;
    queue.record = mlx5::doorbell_record(record);
    queue.wr_ids.resize(count);
  }

  mlx5::blueflame_register& register_at(std::uintptr_t address, std::uint32_t half_bytes) {
    // libmlx5 obeys this variable, but still reports the register's size.
    const char* const shut_up = std::getenv("MLX5_SHUT_UP_BF");  // NOLINT(concurrency-mt-unsafe)
    const bool doorbells_only = shut_up != nullptr && std::string_view(shut_up) != "0";
    const padded_register fresh{
        {address, address ^ (address + half_bytes), doorbells_only ? 0 : half_bytes}};
    return registers_.try_emplace(address, fresh).first->second;
  }

  struct alignas(false_sharing_bytes) padded_register : mlx5::blueflame_register {};

  decltype(&mlx5dv_init_obj) init_obj_ =
      mlx5::find<decltype(mlx5dv_init_obj)>("mlx5dv_init_obj", "MLX5_1.2");
  // The verbs objects point into these, so their elements must never move.
  std::deque<mlx5::completion_queue> cqs_;
  std::deque<mlx5::receive_queue> srqs_;
  std::deque<mlx5::queue_pair> qps_;
  std::map<std::uintptr_t, padded_register> registers_;
};

}  // namespace verbench::detail
