// The posting knob, as an application uses it. This program runs on the provider rig.

#include <doctest/doctest.h>

#include <verbench/benchmark.hpp>

namespace vb = verbench;

namespace {

template <vb::posting_api Api>
using small_writes =
    vb::benchmark<vb::test::bandwidth, vb::verb::write, vb::connection::rc,
                  vb::exchange::in_process,
                  vb::knobs{.post_list = 4, .inline_size = 100, .size = 100, .posting = Api}>;

template <vb::posting_api Api>
void check_knob() {
  const vb::result done = small_writes<Api>::loopback({.iterations = 301, .data_validation = true});
  CHECK(done.settings.posting() == Api);
  CHECK(done.rows.at(0).iterations == 301);
}

}  // namespace

TEST_CASE("the posting knob chooses the API, and an option cannot contradict it") {
  using enum vb::posting_api;
  check_knob<direct>();
  check_knob<wr>();
  check_knob<post_send>();
  CHECK_THROWS_WITH(small_writes<direct>::loopback({.use_old_post_send = true}),
                    doctest::Contains("`posting` post_send differs from the direct"));
}
