#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/thread_domains.hpp>

namespace verbench::detail {

/// One thread's thread domains, and the CQs and the SRQ that its QPs share. With `lock_free`, it
/// asks for single-threaded CQs, so that the provider may skip their locks. A device may lack them.
class thread_resources {
 public:
  struct config {
    std::uint32_t send_entries = 0;
    std::uint32_t receive_entries = 0;
    std::optional<std::uint32_t> completion_vector{};  ///< Set to get completion events.
    bool lock_free = false;
    bool timestamps = false;  ///< The CQs must be extended CQs with completion timestamps.
  };

  thread_resources(ibv_pd* shared_pd, std::vector<thread_domain> domains, const config& wanted)
      : shared_pd_(shared_pd), domains_(std::move(domains)) {
    if (wanted.completion_vector)
      comp_channel =
          must_create("create a completion channel", ibv_create_comp_channel, shared_pd->context);
    send_cq = create_cq(wanted.send_entries, wanted);
    receive_cq = create_cq(wanted.receive_entries, wanted);
  }

  /// The PD for this thread's QP of that index, or for its SRQ. It can use the shared PD's MRs.
  [[nodiscard]] ibv_pd* pd(std::size_t index = 0) const {
    return domains_.empty() ? shared_pd_ : domains_[index % domains_.size()].parent.get();
  }
  [[nodiscard]] bool has_thread_domain() const { return !domains_.empty(); }
  [[nodiscard]] bool has_own_uar_page() const { return domains_.size() >= domains_per_uar_page; }
  /// Such CQs are also extended CQs, which ibv_start_poll can poll.
  [[nodiscard]] bool has_single_threaded_cqs() const { return single_threaded_cqs_ == 2; }

 private:
  owned<ibv_cq> create_cq(std::uint32_t entries, const config& wanted) {
    ibv_cq_init_attr_ex request{};
    request.cqe = entries;
    request.channel = comp_channel.get();
    request.comp_vector = wanted.completion_vector.value_or(0);
    request.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
    request.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
    if (has_thread_domain()) {
      request.comp_mask |= IBV_CQ_INIT_ATTR_MASK_PD;
      request.parent_domain = pd();
    }
    if (wanted.timestamps) request.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
    if (wanted.lock_free) {
      if (ibv_cq_ex* const extended = ibv_create_cq_ex(shared_pd_->context, &request)) {
        ++single_threaded_cqs_;
        return owned<ibv_cq>(ibv_cq_ex_to_cq(extended));
      }
    }
    const std::string action = fmt::format("create a completion queue of {} entries", entries);
    const std::string remedy = remedy_for_large_queue("`queue_pairs`, `tx_depth` or `rx_depth`");
    if (wanted.timestamps) {
      request.comp_mask = 0;
      ibv_cq_ex* const with_lock = ibv_create_cq_ex(shared_pd_->context, &request);
      if (with_lock == nullptr && errno == EOPNOTSUPP)
        throw_unsupported("the device has no CQs with timestamps", "leave `nic_timestamps` out");
      return own(ibv_cq_ex_to_cq(with_lock), action, remedy);
    }
    owned<ibv_cq> plain =
        try_create(ibv_create_cq, shared_pd_->context, static_cast<int>(entries), nullptr,
                   comp_channel.get(), static_cast<int>(request.comp_vector));
    return own(plain.release(), action, remedy);
  }

  // In the order in which they must be created.
  ibv_pd* shared_pd_;
  std::vector<thread_domain> domains_;
  int single_threaded_cqs_ = 0;

 public:
  owned<ibv_comp_channel> comp_channel;
  owned<ibv_cq> send_cq;
  owned<ibv_cq> receive_cq;
  owned<ibv_srq> srq;
};

}  // namespace verbench::detail
