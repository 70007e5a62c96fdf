#pragma once
// The one rule that says which variants exist, and why the others do not.

#include <string_view>

#include <verbench/variant/tags.hpp>

// A macro, because static_assert takes its sentence only as a literal.
#define VERBENCH_DETAIL_ILLEGAL(WHEN)                                          \
  WHEN(v.connection == connection_kind::ud && !is_send(v.verb),                \
       "UD carries only sends, so use RC for this verb")                       \
  WHEN(v.connection == connection_kind::uc && is_read_or_atomic(v.verb),       \
       "UC carries only sends and writes, so use RC for reads and atomics")    \
  WHEN(v.connection == connection_kind::raw && v.verb != verb_kind::send,      \
       "raw Ethernet carries only plain sends, so use RC for this verb")       \
  WHEN(v.connection == connection_kind::uc && v.rdma_cm,                       \
       "rdma_cm cannot connect UC queue pairs, so use RC or the tcp exchange") \
  WHEN(v.connection == connection_kind::xrc && v.rdma_cm,                      \
       "XRC queue pairs are connected by hand, so use RC or the tcp exchange") \
  WHEN((v.connection == connection_kind::raw) != v.alone,                      \
       "raw Ethernet, and nothing else, runs with no control connection")

namespace verbench {

/// Why `v` cannot exist, in one sentence. Empty for a legal variant.
constexpr std::string_view why_illegal(variant_id v) {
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

/// One cell of the matrix, as a type.
template <test_tag Test, verb_tag Verb, connection_tag Connection, class Exchange>
struct variant {
  using test = Test;
  using verb = Verb;
  using connection = Connection;
  using exchange = Exchange;

  static constexpr variant_id id{Test::kind, Verb::kind, Connection::kind,
                                 detail::asks_for_rdma_cm<Exchange>,
                                 std::same_as<Exchange, verbench::exchange::none>};
};

namespace detail {

/// Deriving from this fails to compile, with the objection, unless the variant is legal.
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
