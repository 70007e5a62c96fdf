// The delays of the costly profile. A busy host adds time, so the tests check only lower bounds.

#include <chrono>

#include "rig.hpp"

using namespace rig;

namespace {

/// The shortest time of `timed` in 50 tries. The minimum filters out host noise and cold starts.
double least_microseconds(const std::function<void()>& timed, const std::function<void()>& after) {
  std::chrono::duration<double, std::micro> least = std::chrono::hours(1);
  for (int tries = 0; tries < 50; ++tries) {
    const auto start = std::chrono::steady_clock::now();
    timed();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
    after();
  }
  return least.count();
}

}  // namespace

TEST_CASE("the costly profile charges for a doorbell, a buffer and a completion") {
  const connected c({.setup = "profile=costly"});
  request work = c.a.make(IBV_WR_RDMA_WRITE);
  const auto post = [&] { CHECK(c.a.post(work) == 0); };
  const auto poll = [&] { CHECK(c.a.poll().has_value()); };
  CHECK(least_microseconds(post, poll) >= 150);
  work.send_flags |= IBV_SEND_INLINE;
  CHECK(least_microseconds(post, poll) >= 100);
  post();
  CHECK(least_microseconds(poll, post) >= 50);
}
