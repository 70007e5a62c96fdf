#include <algorithm>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/variant/knob_rules.hpp>
#include <verbench/variant/matrix.hpp>
#include <verbench/variant/names.hpp>

#include "support/text.hpp"

using namespace verbench;

namespace {

struct manually {};
struct by_rdma_cm {
  static constexpr bool connects_queue_pairs = true;
};

template <class Exchange>
std::size_t count_variants(connection_kind connection) {
  std::size_t count = 0;
  for_each_variant<Exchange>([&](auto cell) { count += cell.id.connection == connection ? 1 : 0; });
  return count;
}

}  // namespace

TEST_CASE("the matrix holds what each connection type can carry") {
  using enum connection_kind;
  const auto counts = []<class Exchange>(Exchange) {
    return std::vector{count_variants<Exchange>(rc),  count_variants<Exchange>(uc),
                       count_variants<Exchange>(ud),  count_variants<Exchange>(xrc),
                       count_variants<Exchange>(raw), count_variants<Exchange>(dc),
                       count_variants<Exchange>(srd)};
  };
  CHECK(counts(manually{}) == std::vector<std::size_t>{14, 8, 4, 14, 0, 14, 10});
  CHECK(counts(by_rdma_cm{}) == std::vector<std::size_t>{14, 0, 4, 0, 0, 0, 0});
  CHECK(counts(exchange::none{}) == std::vector<std::size_t>{0, 0, 0, 0, 2, 0, 0});
}

TEST_CASE("the matrix of types and the list of values hold the same variants") {
  std::vector<variant_id> from_types;
  for_each_variant<manually, exchange::none>([&](auto cell) { from_types.push_back(cell.id); });
  CHECK(std::ranges::is_permutation(from_types, detail::legal_variants()));
  CHECK(detail::variant_name(from_types.front()) == "send_lat_rc");
  CHECK(detail::variant_name(from_types.back()) == "compare_swap_bw_dc");
}

TEST_CASE("knobs that clash are objected to, and those left to run time never are") {
  using support::has;
  const auto objection = [](knobs fixed, verb_kind verb = verb_kind::write,
                            test_kind test = test_kind::bandwidth) {
    return std::string(why_illegal({test, verb, connection_kind::rc}, fixed));
  };
  CHECK(objection({}).empty());
  CHECK(objection({.post_list = 1, .signal_interval = 64}).empty());
  CHECK(
      objection({.post_list = 16, .signal_interval = 4, .depth = 16, .inline_size = 8, .size = 64})
          .empty());
  CHECK(objection({.post_list = 16, .signal_interval = 0}) == has("from 1 to 1024"));
  CHECK(objection({.depth = 0}) == has("from 1 to 15000"));
  CHECK(objection({.post_list = 17, .depth = 16}) == has("post_list is at most depth"));
  CHECK(objection({.signal_interval = 17, .depth = 16}) == has("never drains"));
  CHECK(objection({.post_list = 16, .signal_interval = 5}) == has("a multiple"));
  CHECK(objection({.inline_size = 8}, verb_kind::read) == has("no data to inline"));
  CHECK(objection({.size = 4}, verb_kind::fetch_add) == has("8 bytes"));
  CHECK(objection({.post_list = 2}, verb_kind::send, test_kind::latency) ==
        has("one message at a time"));

  const variant_id srd_send{test_kind::bandwidth, verb_kind::send, connection_kind::srd};
  const variant_id srd_read{test_kind::bandwidth, verb_kind::read, connection_kind::srd};
  CHECK(why_illegal(srd_send, {.post_list = 16, .size = 8192, .posting = posting_api::post_send})
            .empty());
  CHECK(std::string(why_illegal(srd_send, {.signal_interval = 2})) == has("signals every request"));
  CHECK(std::string(why_illegal(srd_read, {.posting = posting_api::post_send})) ==
        has("only ibv_wr_*"));
}

TEST_CASE("small messages cycle through a page by cache lines, and large ones stay put") {
  const auto offsets = [](std::uint32_t size) {
    std::vector<std::uint64_t> visited;
    detail::ring_offset at;
    do {
      visited.push_back(at.offset);
      at.advance(detail::address_ring::of(size, 4096, 64));
    } while (at.offset != 0);
    return visited;
  };
  CHECK(offsets(8).size() == 64);
  CHECK(offsets(8)[1] == 64);
  CHECK(offsets(129).size() == 21);
  CHECK(offsets(129).back() == 20 * 192);
  CHECK(offsets(2048) == std::vector<std::uint64_t>{0, 2048});
  CHECK(offsets(2049) == std::vector<std::uint64_t>{0});
}
