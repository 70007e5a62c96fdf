#pragma once
// The one rule that says which variants exist, and why the others do not.

#include <string_view>

#include <verbench/variant/tags.hpp>

// The transport's traits decide. This is a macro because static_assert takes its sentence only as a
// literal. The first line that matches wins, so a line that names a type precedes the general one.
#define VERBENCH_DETAIL_ILLEGAL(WHEN)                                                             \
  WHEN(v.is_mix() && v.test == test_kind::latency,                                                \
       "a mix times each request of a stream, so use test::bandwidth, with a depth of 1 for one " \
       "at a time")                                                                               \
  WHEN(v.is_mix() && v.is_raw(), "raw Ethernet has no mixes, so use UD or RC")                    \
  WHEN(lacks_verb&& v.connection == connection_kind::ud,                                          \
       "UD carries only sends, so use RC for this verb")                                          \
  WHEN(lacks_verb&& v.connection == connection_kind::uc,                                          \
       "UC carries only sends and writes, so use RC for reads and atomics")                       \
  WHEN(lacks_verb&& v.is_raw(), "raw Ethernet carries only plain sends, so use RC for this verb") \
  WHEN(lacks_verb&& v.connection == connection_kind::srd,                                         \
       "SRD carries only sends, writes and reads, and EFA has no atomics")                        \
  WHEN(lacks_verb, "this connection type does not carry this verb, so use RC")                    \
  WHEN(lacks_rdma_cm&& v.connection == connection_kind::uc,                                       \
       "rdma_cm cannot connect UC queue pairs, so use RC or the tcp exchange")                    \
  WHEN(lacks_rdma_cm&& v.connection == connection_kind::xrc,                                      \
       "XRC queue pairs are connected by hand, so use RC or the tcp exchange")                    \
  WHEN(lacks_rdma_cm&& v.connection == connection_kind::srd,                                      \
       "EFA has no rdma_cm, so use the tcp exchange")                                             \
  WHEN(v.is_raw() != v.alone,                                                                     \
       "raw Ethernet needs exchange::none, and no other connection type can use it")              \
  WHEN(lacks_rdma_cm && !v.alone,                                                                 \
       "rdma_cm cannot connect this type of QP, so use RC or the tcp exchange")

namespace verbench {

/// Why `v` cannot exist, in one sentence. Empty for a legal variant.
constexpr std::string_view why_illegal(variant_id v) {
  const bool lacks_verb = !v.every_verb(v.transport().carries);
  const bool lacks_rdma_cm = v.rdma_cm && !v.transport().by_rdma_cm;
#define VERBENCH_DETAIL_RETURN(condition, sentence) \
  if (condition) return sentence;
  VERBENCH_DETAIL_ILLEGAL(VERBENCH_DETAIL_RETURN)
#undef VERBENCH_DETAIL_RETURN
  return {};
}

constexpr bool is_legal(variant_id v) { return why_illegal(v).empty(); }

/// The first release's name for `why_illegal`.
constexpr std::string_view objection_to(variant_id v) { return why_illegal(v); }

namespace detail {
template <class Exchange>
concept asks_for_rdma_cm = Exchange::connects_queue_pairs;
}  // namespace detail

/// One combination of test, verb, connection type and exchange, as a type.
template <test_tag Test, verb_tag Verb, connection_tag Connection, class Exchange>
struct variant {
  using test = Test;
  using verb = Verb;
  using connection = Connection;
  using exchange = Exchange;

  static constexpr variant_id id{Test::kind,
                                 Verb::kind,
                                 Connection::kind,
                                 detail::asks_for_rdma_cm<Exchange>,
                                 std::same_as<Exchange, verbench::exchange::none>,
                                 detail::verbs_mixed_in<Verb>};
};

namespace detail {

/// Deriving from this fails to compile, with the reason, unless the variant is legal.
template <variant_id Variant>
struct must_be_legal {
#define VERBENCH_DETAIL_ASSERT(condition, sentence) \
  static_assert(why_illegal(Variant) != (sentence), sentence);
  VERBENCH_DETAIL_ILLEGAL(VERBENCH_DETAIL_ASSERT)
#undef VERBENCH_DETAIL_ASSERT
};

}  // namespace detail
}  // namespace verbench

#undef VERBENCH_DETAIL_ILLEGAL
