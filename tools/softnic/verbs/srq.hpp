#pragma once
// Receive queues: a queue pair's own, and shared ones.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "softnic/model/trace.hpp"
#include "softnic/transport/node.hpp"

namespace softnic {

struct context;
struct xrc_domain;

class receive_queue {
 public:
  receive_queue() = default;
  receive_queue(const receive_queue&) = delete;
  receive_queue& operator=(const receive_queue&) = delete;
  ~receive_queue();

  /// False if the device has no memory left.
  bool create(context& ctx, const ibv_pd& pd, std::uint32_t depth, std::uint32_t sges);

  [[nodiscard]] offset where() const { return where_; }
  [[nodiscard]] shared_receive_queue& shared() const;

  int post(ibv_recv_wr* first, ibv_recv_wr** rejected);

  void add_totals(trace_fields& to) const;

  /// Drops the posted receives.
  void discard() const;

 private:
  [[nodiscard]] int check(const ibv_recv_wr& request) const;
  [[nodiscard]] std::size_t shared_bytes() const;

  context* ctx_ = nullptr;
  offset where_ = 0;
  std::uint32_t depth_ = 0;
  std::uint32_t max_sges_ = 0;
  std::mutex producer_;  ///< Guards the rest.
  std::uint64_t posts_ = 0;
  std::uint64_t receives_ = 0;
};

struct srq : ibv_srq {
  receive_queue queue;
  ibv_srq_attr limits{};
  std::atomic<int> users{0};
  xrc_domain* domain = nullptr;  ///< Null unless it is for XRC, as are the next two.
  ibv_cq* cq = nullptr;
  std::uint32_t number = 0;

  static srq& of(ibv_srq* base) { return *static_cast<srq*>(base); }
};

/// An SRQ with no users yet, or null with errno.
std::unique_ptr<srq> make_srq(ibv_pd* pd, void* user_context, const ibv_srq_attr& limits);
/// Completes the creation of an SRQ, and passes ownership to the application.
ibv_srq* register_srq(std::unique_ptr<srq> created);

int post_srq_recv(ibv_srq* base, ibv_recv_wr* first, ibv_recv_wr** rejected);

/// Returns 0, or an errno if there are too many SGEs or one is empty.
int check_sges(const ibv_sge* first, int count, std::uint32_t max);

}  // namespace softnic
