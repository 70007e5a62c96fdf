// What a server does about connections that are not from a well-behaved client.

#include <list>

#include <verbench/control/codec.hpp>
#include <verbench/control/hello.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/exchange/tcp.hpp>

#include "pair.hpp"

using namespace programs;
namespace vb = verbench;
using vb::detail::hello_message;

namespace {

vb::exchange::tcp say_to(const running_pair& pair, std::string_view text) {
  auto link =
      vb::exchange::tcp::connect("127.0.0.1", static_cast<std::uint16_t>(std::stoi(pair.port())));
  link.send(std::as_bytes(std::span(text)), vb::detail::after(5s));
  return link;
}

std::string framed(const auto& message) {
  const auto frame = vb::detail::frame_of(message);
  return {reinterpret_cast<const char*>(frame.data()), frame.size()};
}

std::string request_for(const vb::options& wanted, const std::string& earlier_frames = "") {
  return std::string(hello_message) + earlier_frames +
         framed(vb::detail::message::request{{vb::test_kind::bandwidth, vb::verb_kind::write},
                                             wanted});
}

}  // namespace

TEST_SUITE_BEGIN("strangers");

TEST_CASE("garbage, HTTP, silence and oversized frames are dropped, and a real client is served") {
  running_pair pair({"ib_write_bw -n 10"});
  std::list<vb::exchange::tcp> strangers;
  for (const std::string& text :
       {std::string("\x1b[2J\x1b]0;title\x07 and more garbage"),
        std::string("GET / HTTP/1.1\r\nHost: x\r\n\r\n"),
        std::string(hello_message) + "\x04\xff\xff\xff",
        std::string(hello_message) + std::string("\x04\0\0\x02\x7f\x7f", 6),
        std::string("MPA ID Req Frame"), std::string("6.0"), std::string()}) {
    strangers.push_back(say_to(pair, text));
  }
  for (int i = 0; i < 80; ++i) strangers.push_back(say_to(pair, ""));
  say_to(pair, "");  // This one hangs up.

  const both_sides done = pair.finish(4s);
  CHECK(done.client.exit_code == 0);
  CHECK(done.server.exit_code == 0);
  for (const char* notice : {"it began with '?[2J?]0;title? a'", "it began with 'GET / HTTP/1.1?",
                             "over the limit of 1048576", "malformed"}) {
    CHECK(done.server.err == has(notice));
  }
}

TEST_CASE("a silent connection is dropped after --connect_timeout, which is 5 s by default") {
  const auto check_dropped_within = [](std::chrono::seconds limit, const std::string& flags) {
    const running_pair pair({"ib_write_bw", flags});
    const auto silent = say_to(pair, "");
    CHECK(eventually([&] { return contains(pair.server.err(), "it made no request"); }, limit));
  };
  check_dropped_within(4s, "--connect_timeout 1");
  if (thorough()) check_dropped_within(10s, "");
}

TEST_CASE("a client cannot make the server allocate past its limit, which is adjustable") {
  const both_sides greedy = run_pair({"ib_write_bw -s 1G -q 9 -n 1"});
  CHECK(greedy.client.exit_code == 2);
  CHECK(greedy.client.err ==
        has("over the server's limit of 8589934592; lower them, or raise --max_memory"));
  CHECK(run_pair({"ib_write_bw -s 2M -n 1", "--max_memory 1M"}).server.exit_code == 2);
  CHECK(run_pair({"ib_send_bw -s 8 -r 16384 -n 20000", "--max_memory 1M"}).server.exit_code == 2);
  run_and_verify({"ib_write_bw -s 2M -n 1", "--max_memory 3M"});
}

TEST_CASE("a request is checked as strictly as a command line") {
  running_pair pair({"ib_write_bw"});
  const auto link = say_to(pair, request_for({.queue_pairs = 0}));
  const finished server = pair.server.wait(5s);
  CHECK(server.exit_code == 2);
  CHECK(server.err == has("-q 0 is out of range"));
}

TEST_CASE("a request is heard after the heartbeats of a client that was held up") {
  running_pair pair({"ib_write_bw"});
  const std::string heartbeat = framed(vb::detail::message::heartbeat{});
  const auto link = say_to(pair, request_for({.queue_pairs = 0}, heartbeat + heartbeat));
  CHECK(pair.server.wait(5s).err == has("-q 0 is out of range"));
}

TEST_CASE("a client that dies during set-up is reported") {
  running_pair pair({"ib_write_bw"});
  {
    const auto link = say_to(pair, request_for({}));
    std::array<std::byte, 1> greeted{};
    REQUIRE(link.receive(greeted, vb::detail::after(5s)) == 1);
  }
  const finished server = pair.server.wait(2s);
  CHECK(server.exit_code == 1);
  CHECK(server.err == has("the client went away"));
}

TEST_CASE("a server refuses a request that needs a feature of a later release, by name") {
  running_pair pair({"ib_write_bw"});
  vb::detail::message::request later{{vb::test_kind::bandwidth, vb::verb_kind::write}, {}};
  later.needs = {"capped_warmup", "time_travel"};
  const auto link = say_to(pair, std::string(hello_message) + framed(later));
  const finished served = pair.server.wait();
  CHECK(served.exit_code == 77);
  CHECK(served.err == has("lacks the feature 'time_travel'"));
}

TEST_CASE("a client exits 77 where the server's offer, like the first release's, has no features") {
  const vb::exchange::tcp::listener door(0);
  process client(soft() +
                 ours("ib_read_lat --reversed 127.0.0.1 -p " + std::to_string(door.port())));
  auto link = door.accept(vb::detail::after(30s));
  REQUIRE(link);
  vb::detail::port_offer only{};
  only.mtu = only.max_message = 1024;
  only.ends.emplace_back();
  const std::string answer =
      std::string(hello_message) + framed(vb::detail::message::offer{{only}, 4096, 64, true});
  if (link) link->send(std::as_bytes(std::span(answer)), vb::detail::after(5s));
  const finished done = client.wait();
  CHECK(done.exit_code == 77);
  CHECK(done.err == has("lacks the feature 'shared_latency'"));
}

TEST_SUITE_END();
