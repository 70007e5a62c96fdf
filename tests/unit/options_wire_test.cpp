// The bytes of the options in a request, as release ec1dd20 sends them.

#include <cstddef>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/control/messages.hpp>

using namespace verbench;

namespace {

std::vector<int> encoded(const options& opts) {
  detail::wire::bytes bytes;
  detail::wire::put(bytes, opts);
  // The first byte is the record's length.
  std::vector<int> fields;
  for (std::size_t i = 1; i < bytes.size(); ++i) fields.push_back(static_cast<int>(bytes[i]));
  return fields;
}

}  // namespace

TEST_CASE("each option with a value keeps its place and its bytes on the wire") {
  const options opts{.size = 1,
                     .iterations = 2,
                     .duration_s = 3,
                     .queue_pairs = 4,
                     .margin_s = 5,
                     .rate_limit = rate_cap{0, rate_unit::messages, rate_limiter::static_rate},
                     .burst_size = 6,
                     .latency_gap_us = 7,
                     .threads = 8,
                     .rounds = 9,
                     .taper_bytes = 10,
                     .tx_depth = 11,
                     .rx_depth = 12,
                     .post_list = 13,
                     .signal_interval = 14,
                     .inline_size = 15,
                     .outstanding_reads = 99,
                     .mtu = 16,
                     .timeout_s = 17,
                     .receive_list = 18,
                     .poll_batch = 19,
                     .service_level = 20,
                     .traffic_class = 21,
                     .type_of_service = 22,
                     .ack_timeout = 23,
                     .retry_count = 24,
                     .flow_labels = {25, 26},
                     .multicast_group = gid{27},
                     .pattern = {28},
                     .device = "stays here",
                     .token = "T"};
  const std::vector<int> released{
      1, 1,  0, 1, 2,  1, 3,  1, 4,  0, 1,  11, 1,  12, 1,  13, 1, 14, 1,  15, 1,  16, 0,
      1, 17, 0, 1, 5,  0, 0,  0, 0,  0, 0,  1,  3,  0,  2,  1,  1, 6,  1,  7,  0,  1,  18,
      1, 19, 0, 1, 20, 1, 21, 1, 22, 1, 23, 1,  24, 2,  25, 26, 1, 27, 0,  0,  0,  0,  0,
      0, 0,  0, 0, 0,  0, 0,  0, 0,  0, 1,  28, 1,  8,  0,  1,  9, 1,  10, 1,  'T'};
  std::vector<int> bytes = encoded(opts);
  REQUIRE(bytes.size() >= released.size());
  bytes.resize(released.size());  // Later releases append fields.
  CHECK(bytes == released);
}

TEST_CASE("each switch keeps its place on the wire") {
  for (const auto& [field, slot] : {std::pair{&options::all_sizes, 1U},
                                    {&options::bidirectional, 5U},
                                    {&options::use_old_post_send, 12U},
                                    {&options::data_validation, 14U},
                                    {&options::endless, 16U},
                                    {&options::reversed, 17U},
                                    {&options::dual_port, 18U},
                                    {&options::time_each_port, 19U},
                                    {&options::multicast, 20U},
                                    {&options::warm_whole_queue, 21U},
                                    {&options::shared_receives, 25U},
                                    {&options::events, 28U},
                                    {&options::keep_locks, 38U}}) {
    options opts;
    std::vector<int> expected = encoded(opts);
    opts.*field = true;
    expected.at(slot) = 1;
    CHECK(encoded(opts) == expected);
  }
}
