// A sender that is stopped in the middle of a request, and continued after its target has moved on.

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <functional>
#include <future>
#include <utility>

#include "rig.hpp"

using namespace rig;

namespace {

/// Called once, when this thread has next copied a payload, and so holds its target's lock.
thread_local const std::function<void()>* after_next_copy = nullptr;

/// Another thread does `meanwhile` in the middle of a send, whose status is returned.
ibv_wc_status send_frozen_during(const end& sender, const std::function<void()>& meanwhile) {
  const std::function<void()> freeze = [&] { std::async(std::launch::async, meanwhile).get(); };
  after_next_copy = &freeze;
  const ibv_wc_status status = sender.carry_out(sender.make(IBV_WR_SEND));
  REQUIRE(std::exchange(after_next_copy, nullptr) == nullptr);
  return status;
}

}  // namespace

// It takes the place of the C library's in the device.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t process_vm_writev(pid_t peer, const iovec* local, unsigned long local_count,
                                     const iovec* remote, unsigned long remote_count,
                                     unsigned long flags) noexcept {
  const ssize_t copied =
      ::syscall(SYS_process_vm_writev, peer, local, local_count, remote, remote_count, flags);
  if (const auto* const hook = std::exchange(after_next_copy, nullptr)) (*hook)();
  return copied;
}

TEST_CASE("a frozen sender may go on after its target has destroyed its queues and made others") {
  connected c;
  REQUIRE(c.b.post_receive() == 0);
  const ibv_wc_status status = send_frozen_during(c.a, [&] {
    c.b.qp.reset();
    c.b.cq.reset();
    c.b.cq = own(ibv_create_cq(c.b.pd->context, 16, nullptr, nullptr, 0), "create a CQ");
  });
  CHECK(status == IBV_WC_RETRY_EXC_ERR);
  CHECK_FALSE(c.b.poll());
}

TEST_CASE("a receive that was flushed while its sender was frozen completes only once") {
  const connected c;
  REQUIRE(c.b.post_receive() == 0);
  CHECK(send_frozen_during(c.a, [&] { CHECK(c.b.move_to(IBV_QPS_ERR, {}) == 0); }) ==
        IBV_WC_RETRY_EXC_ERR);
  CHECK(c.b.await().status == IBV_WC_WR_FLUSH_ERR);
  CHECK_FALSE(c.b.poll());
}
