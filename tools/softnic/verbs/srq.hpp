#pragma once
// Receive queues: a queue pair's own, and shared ones.

#include <infiniband/verbs.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/verbs/device.hpp"

namespace softnic {

struct xrc_domain;

/// Returns 0, or an errno if there are too many SGEs or one is empty.
inline int check_sges(const ibv_sge* first, int count, std::uint32_t max) {
  if (count < 0 || std::cmp_greater(count, max))
    return violation("segments", "a request has more segments than its queue or opcode allows");
  const std::span sges(first, static_cast<std::size_t>(count));
  if (std::ranges::any_of(sges, [](const ibv_sge& each) { return each.length == 0; }))
    return violation("segments", "a segment of length 0 means 2 GiB to some NICs; use num_sge 0");
  return 0;
}

class receive_queue {
 public:
  receive_queue() = default;
  receive_queue(const receive_queue&) = delete;
  receive_queue& operator=(const receive_queue&) = delete;

  ~receive_queue() {
    if (where_ != 0) ctx_->self->free(where_, shared_bytes());
  }

  /// False if the device has no memory left.
  bool create(context& ctx, const ibv_pd& pd, std::uint32_t depth, std::uint32_t sges) {
    ctx_ = &ctx;
    depth_ = depth;
    max_sges_ = sges;
    where_ = ctx.self->allocate(shared_bytes());
    if (where_ == 0) return false;
    // Kept in the shared block, so that a late completion from a resumed peer cannot dangle.
    shared().slots_in_use = &ctx.self->at<slot_count>(where_ + shared_bytes() - sizeof(slot_count));
    shared().pd = pd.handle;
    shared().entries.capacity = depth;
    return true;
  }

  [[nodiscard]] offset where() const { return where_; }

  [[nodiscard]] shared_receive_queue& shared() const {
    return ctx_->self->at<shared_receive_queue>(where_);
  }

  int post(ibv_recv_wr* first, ibv_recv_wr** rejected) {
    const std::scoped_lock lock(producer_);
    ++posts_;
    for (ibv_recv_wr* request = first; request != nullptr; request = request->next) {
      if (const int code = check(*request)) {
        *rejected = request;
        return ctx_->post_error(code);
      }
      receive_request entry{request->wr_id, {static_cast<std::uint32_t>(request->num_sge), {}}};
      std::copy_n(request->sg_list, request->num_sge, entry.sges.items.begin());
      ++*shared().slots_in_use;
      ++receives_;
      ++softnic_posted_wrs()->receives;
      shared().entries.push(entry);
      if (!traces_wrs()) continue;
      trace_fields fields;
      add_sges(fields, {request->sg_list, entry.sges.count});
      trace("recv_wr", fields);
    }
    return 0;
  }

  void add_totals(trace_fields& to) const {
    to.insert(to.end(), {{"recv_posts", posts_}, {"receives", receives_}});
  }

  /// Drops the posted receives.
  void discard() const {
    while (shared().entries.pop()) --*shared().slots_in_use;
  }

 private:
  [[nodiscard]] int check(const ibv_recv_wr& request) const {
    if (*shared().slots_in_use >= depth_) {
      return violation("receive-slots",
                       "the receive queue is full; a slot is free once its completion is polled",
                       ENOMEM);
    }
    return check_sges(request.sg_list, request.num_sge, max_sges_);
  }

  [[nodiscard]] std::size_t shared_bytes() const {
    constexpr std::size_t room_for_count = 64;  // Keeps it off the entries' cache lines.
    return sizeof(shared_receive_queue) + (depth_ * sizeof(receive_request)) + room_for_count +
           sizeof(slot_count);
  }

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

}  // namespace softnic
