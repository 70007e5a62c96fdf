#pragma once
// Loads and stores single bytes of device memory, which the CPU cannot touch, through the NIC.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include <verbench/kernel/poller.hpp>

namespace verbench::detail {

/// Each access is one RDMA read over a QP that leads back to its own port, so it needs nothing of
/// the peer or of the GPU's driver. `progress` is the loop's, for the watchdog.
struct loopback_reader {
  struct keys {
    std::uint32_t local = 0;
    std::uint32_t remote = 0;
  };

  ibv_qp* qp = nullptr;
  ibv_ah* own_port = nullptr;  ///< Set for SRD, which stands in for RC on EFA.
  std::uint32_t qkey = 0;
  std::byte* host_byte = nullptr;
  keys host;
  keys device;

  [[nodiscard]] std::optional<std::byte> load(const std::byte* from, watchdog& watch,
                                              std::uint64_t progress) const noexcept {
    if (!read(host_byte, host, from, device, watch, progress)) return std::nullopt;
    return *host_byte;
  }

  bool store(std::byte* to, std::byte value, watchdog& watch,
             std::uint64_t progress) const noexcept {
    *host_byte = value;
    return read(to, device, host_byte, host, watch, progress);
  }

 private:
  [[gnu::noinline]] bool read(std::byte* to, keys to_keys, const std::byte* from, keys from_keys,
                              watchdog& watch, std::uint64_t progress) const noexcept {
    const int code = post({address_of(to), 1, to_keys.local}, {address_of(from), from_keys.remote});
    if (code != 0) return watch.fail(loop_error::kind::post_send, code);
    for (poll_cq_poller cq(qp->send_cq);;) {
      const poll_status status = cq.poll_one(watch, loop_error::kind::send_completion);
      if (status != poll_status::empty) return status == poll_status::completed;
      if (watch.due() && !watch.check(progress)) return false;
    }
  }

  [[nodiscard]] int post(ibv_sge to, remote_memory from) const noexcept {
    if (own_port != nullptr) {
      ibv_qp_ex* const srd = ibv_qp_to_qp_ex(qp);
      ibv_wr_start(srd);
      srd->wr_id = 0;
      srd->wr_flags = IBV_SEND_SIGNALED;
      ibv_wr_rdma_read(srd, from.key, from.address);
      ibv_wr_set_ud_addr(srd, own_port, qp->qp_num, qkey);
      ibv_wr_set_sge(srd, to.lkey, to.addr, to.length);
      return ibv_wr_complete(srd);
    }
    ibv_send_wr wr{};
    wr.sg_list = &to;
    wr.num_sge = 1;
    wr.opcode = IBV_WR_RDMA_READ;
    wr.send_flags = IBV_SEND_SIGNALED;
    wr.wr.rdma = {from.address, from.key};
    ibv_send_wr* bad_wr = nullptr;
    return ibv_post_send(qp, &wr, &bad_wr);
  }
};

}  // namespace verbench::detail
