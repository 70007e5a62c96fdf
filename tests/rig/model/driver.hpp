#pragma once
// What the kernel's core asks of a vendor's driver. There is one driver object for each open
// device.

#include <map>

#include "command.hpp"

namespace rig {

/// Each `data` is the driver's part of the command. A function refuses by throwing `refusal`.
class driver {
 public:
  driver() = default;
  driver(const driver&) = delete;
  driver& operator=(const driver&) = delete;
  virtual ~driver() = default;

  virtual void get_context(const exchange& data) = 0;
  virtual void query_device(ib_uverbs_ex_query_device_resp& device, const exchange& data) = 0;
  virtual void query_port(ib_uverbs_query_port_resp& port, u32 device) = 0;
  virtual void alloc_pd(u32 handle, const exchange& data) = 0;
  virtual void create_cq(completion_queue& cq, u32 cqes, const exchange& data) = 0;
  virtual void create_qp(queue_pair& qp, u8 verbs_type, const exchange& data) = 0;
  /// Called after the core has checked the transition and stored the attributes.
  virtual void modify_qp(queue_pair& qp, const exchange& data) = 0;
  virtual void destroy_qp(queue_pair& qp) = 0;

  virtual void create_srq(shared_receive_queue& /*srq*/, u32 /*wrs*/, u32 /*sges*/,
                          const exchange& /*data*/) {
    throw refusal{EOPNOTSUPP};
  }
  virtual void create_ah(address_handle& /*ah*/, const exchange& /*data*/) {
    throw refusal{EOPNOTSUPP};
  }
  /// Checks the driver's own attributes of a dma-buf MR. Returns whether it uses Data Direct.
  virtual bool reg_dmabuf_mr(const ioctl_command& /*command*/, u64 /*iova*/) { return false; }
  /// After ENOTTY, libibverbs sends by write() every command that has such a form.
  virtual void ioctl(const ioctl_command& /*command*/) { throw refusal{ENOTTY}; }

  /// The answer to mmap() of the device at this offset.
  virtual void* map(u64 offset) {
    const auto offered = offers_.extract(offset);
    require(!offered.empty());
    return offered.mapped();
  }

 protected:
  /// Returns the offset at which the library can map this memory, once.
  u64 offer(void* memory) {
    offers_[next_offset_ += page_size] = memory;
    return next_offset_;
  }

  static void* new_memory(u64 length) {
    void* const memory =
        ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, ENOMEM);
    return memory;
  }

 private:
  std::map<u64, void*> offers_;
  u64 next_offset_ = u64{1} << 32;
};

}  // namespace rig
