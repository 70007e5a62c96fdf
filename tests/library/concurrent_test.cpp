// Several threads in the library at once. This file is also built with ThreadSanitizer.

#include <future>
#include <stop_token>

#include <doctest/doctest.h>

#include <verbench/benchmark.hpp>

namespace vb = verbench;

namespace {

template <class Test, class Verb>
using local_bench = vb::benchmark<Test, Verb, vb::connection::rc, vb::exchange::in_process,
                                  vb::knobs{.post_list = 1, .inline_size = 0}>;
using send_stream = local_bench<vb::test::bandwidth, vb::verb::send>;
using read_turns = local_bench<vb::test::latency, vb::verb::read>;

}  // namespace

TEST_CASE("two benchmarks run at once in one process") {
  std::promise<void> connected;
  std::stop_source stop;
  auto endless = std::async(std::launch::async, [&] {
    return read_turns::loopback(
        {.duration_s = 1,
         .endless = true,
         .stop = stop.get_token(),
         .on_connected = [&](const vb::result&) { connected.set_value(); }});
  });
  REQUIRE(connected.get_future().wait_for(std::chrono::seconds(30)) == std::future_status::ready);
  const vb::result run = send_stream::loopback({.size = 64, .iterations = 2000});
  CHECK(run.rows.at(0).from_client.delivered == 2000);
  CHECK(endless.wait_for(std::chrono::seconds(0)) == std::future_status::timeout);
  stop.request_stop();
  CHECK(endless.get().settings.endless);
}

TEST_CASE("the threads of one benchmark tell each other when a timed run is over") {
  const vb::result run =
      send_stream::loopback({.size = 64, .duration_s = 1, .bidirectional = true, .threads = 2});
  const vb::row& both = run.rows.at(0);
  CHECK(both.from_client.sent > 0);
  CHECK(both.from_client.delivered == both.from_client.sent);
  CHECK(both.from_server.value().delivered == both.from_server.value().sent);
}
