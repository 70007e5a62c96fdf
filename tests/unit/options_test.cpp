// The table of options, and how a server merges a client's options with its own.

#include <set>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/merge_options.hpp>
#include <verbench/control/messages.hpp>

#include "support/text.hpp"

using namespace verbench;

namespace {

struct merge_result {
  options opts;
  std::vector<std::string> notices;
};

merge_result merged(options own, const options& client) {
  merge_result out;
  own.on_notice = [&](std::string_view text) { out.notices.emplace_back(text); };
  out.opts = detail::merge_client_options(own, client);
  out.opts.on_notice = {};
  return out;
}

/// Options in which only this one is set. Each `seed` above 0 gives another value, unless the
/// field is a switch.
options only(const option_descriptor& option, std::uint8_t seed) {
  options opts;
  option.visit(
      [&]<class T>(T& field) {
        if constexpr (std::is_same_v<T, std::optional<rate_cap>>) {
          field = rate_cap{static_cast<double>(seed)};
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          field = {std::to_string(seed)};
        } else if constexpr (std::is_same_v<T, std::string>) {
          field = (option.name == "peer_memory" ? "cuda:" : "") + std::to_string(seed);
        } else if constexpr (std::is_same_v<T, std::optional<link_layer>>) {
          field = static_cast<link_layer>(seed - 1);
        } else if constexpr (std::is_same_v<T, std::vector<request_class>> ||
                             std::is_same_v<T, std::optional<request_class>>) {
          field = T{request_class{verb_kind::read, seed}};
        } else if constexpr (std::is_same_v<T, std::optional<latency_slo>>) {
          field = latency_slo{99, static_cast<double>(seed)};
        } else if constexpr (std::is_scalar_v<T>) {
          field = static_cast<T>(seed);
        } else {
          field = T{typename T::value_type{seed}};
        }
      },
      opts);
  return opts;
}

bool same_value(const option_descriptor& option, const options& a, const options& b) {
  bool same = true;
  option.visit([&](const auto& in_a, const auto& in_b) { same = in_a == in_b; }, a, b);
  return same;
}

std::string refusal_of(variant_id variant, const options& opts) {
  try {
    check_options(variant, opts);
  } catch (const error& problem) {
    return problem.what();
  }
  return "";
}

}  // namespace

TEST_CASE("no two options share a field, a name, a flag or a JSON key") {
  std::set<std::string> seen;
  const auto check_new = [&](const std::string& kind, std::string_view text) {
    INFO(kind, text);
    if (!text.empty()) CHECK(seen.insert(kind + std::string(text)).second);
  };
  for (const option_descriptor& option : option_table) {
    check_new("name ", option.name);
    check_new("key ", option.json.key);
    check_new("--", option.flag.name);
    check_new("--", option.flag.alias);
    if (option.flag.letter != 0) check_new("-", {&option.flag.letter, 1});
    if (option.field.index() != 0)
      CHECK(std::ranges::count(option_table, option.field, &option_descriptor::field) == 1);
  }
}

TEST_CASE("each option reaches the server, or not, as its owner says") {
  for (const option_descriptor& option : option_table) {
    if (option.field == option_field(&options::dscp)) continue;  // It has the next case.
    INFO(option.name);
    const options own = only(option, 1);
    const options client = only(option, 2);
    detail::wire::bytes request;
    detail::wire::put(request, client);
    const auto received = detail::wire::decode<options>(request);
    CHECK(option.is_set(received) == option.sharing.wire_slot.has_value());

    const option_owner owner = option.sharing.owner;
    CHECK(same_value(option, merged({}, received).opts,
                     owner == option_owner::local ? options{} : client));
    CHECK(same_value(option, merged(own, received).opts,
                     owner == option_owner::client ? client : own));
    const merge_result unset_by_client = merged(own, {});
    CHECK(
        same_value(option, unset_by_client.opts, owner == option_owner::client ? options{} : own));
    CHECK(unset_by_client.notices.size() == (owner == option_owner::client ? 1 : 0));
    CHECK(merged(own, own).notices.empty());
  }
}

TEST_CASE("a DSCP travels as its traffic class, and a server's own class wins in any spelling") {
  const options client{.dscp = 26};
  detail::wire::bytes request;
  detail::wire::put(request, client);
  const auto received = detail::wire::decode<options>(request);
  CHECK(received.traffic_class == 104U);
  CHECK(detail::needed_features({}, client).empty());
  CHECK(merged({}, received).opts.traffic_class == 104U);
  CHECK(!merged({.dscp = 24}, received).opts.traffic_class);
  CHECK(!merged({.type_of_service = 96}, received).opts.traffic_class);
  CHECK(!merged({.traffic_class = 96}, {.type_of_service = 8}).opts.type_of_service);
}

TEST_CASE("the client decides the test, and the notice names both values") {
  const merge_result done =
      merged({.size = 128, .iterations = 5, .bidirectional = true, .rate_limit = rate_cap{1}},
             {.size = 64, .rate_limit = rate_cap{2}});
  CHECK(done.opts.size == 64U);
  CHECK(done.notices ==
        std::vector<std::string>{
            "the client's choice (`size` 64) replaces `size` 128 given here",
            "the client's choice (no `iterations`) replaces `iterations` 5 given here",
            "the client's choice (no `bidirectional`) replaces `bidirectional` given here",
            "the client's choice (another `rate_limit`) replaces `rate_limit` given here"});
}

TEST_CASE("a server keeps its own tuning, its token and its local options") {
  const merge_result done =
      merged({.rx_depth = 40, .inline_size = 0, .token = "server"}, {.tx_depth = 24,
                                                                     .rx_depth = 11,
                                                                     .inline_size = 64,
                                                                     .outstanding_reads = 4,
                                                                     .token = "other"});
  CHECK(done.opts.tx_depth == 24U);
  CHECK(done.opts.rx_depth == 40U);
  CHECK(done.opts.inline_size == 0U);
  CHECK_FALSE(done.opts.outstanding_reads);
  CHECK(done.opts.token == "server");
  CHECK(done.notices.empty());
}

TEST_CASE("a post list that does not suit the server's depth or signal interval is not taken") {
  const options client{.post_list = 16, .signal_interval = 4};
  CHECK(merged({.tx_depth = 16}, client).opts.post_list == 16U);
  for (const options& own : {options{.tx_depth = 15}, options{.signal_interval = 5}}) {
    const merge_result done = merged(own, client);
    CHECK_FALSE(done.opts.post_list);
    CHECK(done.opts.signal_interval == own.signal_interval);
    CHECK(done.notices.size() == 1);
  }
  // A request that is illegal by itself stays as it is, so that the server refuses it.
  CHECK(merged({}, {.tx_depth = 8, .post_list = 16}).opts.post_list == 16U);
}

TEST_CASE("a compiled-in knob fills its option, and refuses another value") {
  CHECK(detail::with_knobs({}, {.post_list = 8}).post_list == 8U);
  CHECK(detail::with_knobs({.tx_depth = 5}, {.post_list = 4}).tx_depth == 5U);
  CHECK_THROWS_WITH(detail::with_knobs({.tx_depth = 5}, {.depth = 4}),
                    "`tx_depth` 5 differs from the 4 that is compiled in");
  CHECK_THROWS_AS(detail::with_knobs({.all_sizes = true}, {.size = 8}), error);
}

TEST_CASE("a request names the requested options from a wire slot on as features") {
  using names = std::vector<std::string>;
  const options opts{.size = 1, .taper_bytes = 5};
  CHECK(detail::options_from_slot(39, &opts) == names{"taper_bytes"});
  CHECK(detail::options_from_slot(39).front() == "rounds");
}

TEST_CASE("the library's errors name fields, and a neutral value passes anywhere") {
  using support::has;
  const variant_id write_lat{test_kind::latency, verb_kind::write, connection_kind::uc};
  CHECK(refusal_of(write_lat, {.queue_pairs = 1, .rx_depth = 1, .ack_timeout = 14}).empty());
  CHECK(refusal_of(write_lat, {.size = 0}) == has("`size` 0 is out of range"));
  CHECK(refusal_of(write_lat, {.post_list = 2}) ==
        has("`post_list` above 1 applies only to bandwidth tests"));
  CHECK(refusal_of(write_lat, {.outstanding_reads = 2}) == has("only to reads and atomics"));
  CHECK(refusal_of(write_lat, {.ack_timeout = 10}) ==
        has("`ack_timeout` applies only to RC, XRC and DC"));
  const variant_id raw_lat{test_kind::latency, verb_kind::send, connection_kind::raw, false, true};
  CHECK(refusal_of(write_lat, {.reply_every = 2}) == has("needs a latency test over raw Ethernet"));
  CHECK(refusal_of(raw_lat, {.post_list = 2, .reply_every = 2}).empty());
  CHECK(refusal_of(raw_lat, {.duration_s = 1, .reply_every = 2}) ==
        has("`duration_s` cannot go with a burst test"));
  CHECK(unsupported_option(&protocol_set::perftest, {.threads = 2})->name == "threads");
  CHECK(unsupported_option(&protocol_set::perftest, {.size = 2}) == nullptr);
}
