#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include <fmt/format.h>

#include <verbench/verbs/handles.hpp>

namespace verbench::detail {

/// The CQs and the SRQ that one thread's QPs share. With `lock_free`, it asks for a thread domain
/// and single-threaded CQs, so that the provider may skip its locks. A device may lack either.
class thread_resources {
 public:
  struct config {
    std::uint32_t send_entries = 0;
    std::uint32_t receive_entries = 0;
    std::optional<std::uint32_t> completion_vector{};  ///< Set to get completion events.
    bool lock_free = false;
  };

  thread_resources(ibv_pd* shared_pd, const config& wanted) : shared_pd_(shared_pd) {
    if (wanted.lock_free) try_thread_domain();
    if (wanted.completion_vector)
      comp_channel =
          own(ibv_create_comp_channel(shared_pd->context), "create a completion channel");
    send_cq = create_cq(wanted.send_entries, wanted);
    receive_cq = create_cq(wanted.receive_entries, wanted);
  }

  /// The PD for this thread's QPs. They can use the MRs of the shared PD.
  [[nodiscard]] ibv_pd* pd() const { return parent_domain_ ? parent_domain_.get() : shared_pd_; }
  [[nodiscard]] bool has_thread_domain() const { return parent_domain_ != nullptr; }
  /// Such CQs are also extended CQs, which ibv_start_poll can poll.
  [[nodiscard]] bool has_single_threaded_cqs() const { return single_threaded_cqs_ == 2; }

 private:
  void try_thread_domain() {
    ibv_td_init_attr plain{};
    thread_domain_.reset(ibv_alloc_td(shared_pd_->context, &plain));
    if (!thread_domain_) return;
    ibv_parent_domain_init_attr both{};
    both.pd = shared_pd_;
    both.td = thread_domain_.get();
    parent_domain_.reset(ibv_alloc_parent_domain(shared_pd_->context, &both));
  }

  owned<ibv_cq> create_cq(std::uint32_t entries, const config& wanted) {
    ibv_cq_init_attr_ex request{};
    request.cqe = entries;
    request.channel = comp_channel.get();
    request.comp_vector = wanted.completion_vector.value_or(0);
    request.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
    request.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
    request.parent_domain = parent_domain_.get();
    if (parent_domain_) request.comp_mask |= IBV_CQ_INIT_ATTR_MASK_PD;
    if (wanted.lock_free) {
      if (ibv_cq_ex* const extended = ibv_create_cq_ex(shared_pd_->context, &request)) {
        ++single_threaded_cqs_;
        return owned<ibv_cq>(ibv_cq_ex_to_cq(extended));
      }
    }
    return own(ibv_create_cq(shared_pd_->context, static_cast<int>(entries), nullptr,
                             comp_channel.get(), static_cast<int>(request.comp_vector)),
               fmt::format("create a completion queue of {} entries", entries));
  }

  // In the order in which they must be created.
  ibv_pd* shared_pd_;
  owned<ibv_td> thread_domain_;
  owned<ibv_pd> parent_domain_;
  int single_threaded_cqs_ = 0;

 public:
  owned<ibv_comp_channel> comp_channel;
  owned<ibv_cq> send_cq;
  owned<ibv_cq> receive_cq;
  owned<ibv_srq> srq;
};

}  // namespace verbench::detail
