#include <string>

#include <doctest/doctest.h>

#include <verbench/control/codec.hpp>
#include <verbench/control/messages.hpp>

using namespace verbench;
using namespace verbench::detail;

namespace {

wire::bytes bytes_of(std::initializer_list<int> values) {
  wire::bytes made;
  for (const int value : values) made.push_back(static_cast<std::byte>(value));
  return made;
}

template <class Read, class Written>
Read carried(const Written& message) {
  wire::bytes encoded;
  wire::put(encoded, message);
  return wire::decode<Read>(encoded);
}

struct future_heartbeat {
  std::uint64_t progress = 0;
  std::string mood = "calm";
  static void fields(auto& m, auto visit) { visit(m.progress, m.mood); }
};

}  // namespace

TEST_CASE("an option that the first release would skip has a feature") {
  CHECK(option_table[wire_order[first_release_slots - 1]].name == "token");
  const std::vector<std::string> features = own_features();
  for (std::size_t slot = 42; slot < wire_order.size(); ++slot)
    CHECK(std::ranges::count(features, option_table[wire_order[slot]].name) == 1);

  const variant_id reads{test_kind::latency, verb_kind::read};
  CHECK(carried<message::request>(message::request{reads, {}}).needs.empty());
  const auto needs = carried<message::request>(message::request{reads, {.reversed = true}}).needs;
  CHECK(needs == std::vector<std::string>{"shared_latency"});
  CHECK_NOTHROW(check_features(needs, own_features()));
  CHECK_THROWS_WITH(check_features(needs, {}), doctest::Contains("'shared_latency'"));
}

TEST_CASE("the fields of a request keep their places, and one that ends early is still read") {
  const message::request request{
      {test_kind::bandwidth, verb_kind::write, connection_kind::uc, false},
      {.size = 300,
       .bidirectional = true,
       .reversed = true,
       .retry_count = 5,
       .device = "stays here"}};
  const wire::bytes first_fields = bytes_of({1, 0xac, 2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  const auto joined = [&](wire::bytes head, const wire::bytes& tail) {
    head.insert(head.end(), first_fields.begin(), first_fields.end());
    head.insert(head.end(), tail.begin(), tail.end());
    return head;
  };
  // Each option since the first release adds one zero byte, while it is not set. So do the verbs of
  // a mix, at the end of the variant.
  const int added = static_cast<int>(wire_order.size() - first_release_slots);
  wire::bytes tail = bytes_of(
      {0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  tail.resize(tail.size() + static_cast<std::size_t>(added));
  CHECK(frame_of(request) ==
        joined(bytes_of({4, 0, 0, 55 + added, 54 + added, 5, 1, 1, 1, 0, 0, 45 + added}), tail));
  const auto shorter =
      wire::decode<message::request>(joined(bytes_of({23, 4, 1, 1, 1, 0, 17}), {}));
  CHECK(shorter.wanted.size == 300U);
  CHECK(shorter.wanted.bidirectional);
  CHECK_FALSE(shorter.wanted.reversed);
}

TEST_CASE("a message comes through whole") {
  const message::counts sent{1ULL << 63, 7, throughput{1, 2, 3, 4.5, {{6, 7}, {8, 9}}},
                             std::nullopt};
  const auto got = carried<message::counts>(sent);
  CHECK(got.sent == 1ULL << 63);
  CHECK(got.sending.value().peak_per_s == 4.5);
  CHECK(got.sending.value().intervals.at(1).messages == 9);
  CHECK_FALSE(got.receiving.has_value());
}

TEST_CASE("unknown fields are skipped, and missing ones keep their defaults") {
  CHECK(carried<message::heartbeat>(future_heartbeat{5, "restless"}).progress == 5);
  CHECK(carried<future_heartbeat>(message::heartbeat{5}).mood == "calm");
}

TEST_CASE("a peer's text cannot drive the terminal") {
  CHECK(carried<message::failed>(message::failed{1, "a\x1b[2J\nb\x9b", ""}).cause == "a?[2J?b?");
}

TEST_CASE("malformed messages are refused") {
  CHECK_THROWS_AS(wire::decode<message::heartbeat>(bytes_of({5, 1})), error);
  CHECK_THROWS_AS(wire::decode<message::heartbeat>(bytes_of({1, 0x80})), error);
  CHECK_THROWS_AS(wire::decode<message::cm_port>(bytes_of({3, 0x80, 0x80, 4})), error);
  CHECK_THROWS_AS(wire::decode<message::offer>(bytes_of({4, 0xff, 0xff, 0xff, 0x7f})), error);
  CHECK_THROWS_AS(carried<message::counts>(message::counts{0, 0, throughput{0, 0, 0, -1, {}}, {}}),
                  error);
}

TEST_CASE("frames are found however their bytes are split") {
  wire::bytes stream;
  for (const wire::bytes& next :
       {frame_of(message::heartbeat{300}), frame_of(message::sent_all{2})}) {
    stream.insert(stream.end(), next.begin(), next.end());
  }
  frame_parser parser;
  std::vector<int> kinds;
  for (const std::byte& each : stream) {
    parser.feed({&each, 1});
    if (const auto found = parser.next()) kinds.push_back(found->kind);
  }
  CHECK(kinds == std::vector<int>{message::heartbeat::kind, message::sent_all::kind});
}

TEST_CASE("an oversized frame is refused from its header alone") {
  frame_parser parser;
  parser.feed(bytes_of({4, 0x10, 0, 1}));
  CHECK_THROWS_WITH(parser.next(),
                    "the peer sent a frame of 1048577 bytes, over the limit of 1048576");
}
