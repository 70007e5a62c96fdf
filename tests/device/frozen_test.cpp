// A sender is suspended in the middle of a WR, and resumes after the target has stopped waiting.

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <functional>
#include <future>
#include <utility>

#include "rig.hpp"

using namespace rig;

namespace {

/// Called once after this thread's next payload copy, while the thread holds the target's lock.
thread_local const std::function<void()>* after_next_copy = nullptr;

/// Pauses a send halfway, runs `meanwhile` on another thread, and returns the send's status.
ibv_wc_status send_frozen_during(const end& sender, const std::function<void()>& meanwhile) {
  const std::function<void()> freeze = [&] { std::async(std::launch::async, meanwhile).get(); };
  after_next_copy = &freeze;
  const ibv_wc_status status = sender.carry_out(sender.make(IBV_WR_SEND));
  REQUIRE(std::exchange(after_next_copy, nullptr) == nullptr);
  return status;
}

}  // namespace

// Overrides the C library's function, so that the test can pause the device after a copy.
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
