#pragma once

#include <boost/hana/cartesian_product.hpp>
#include <boost/hana/filter.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/fuse.hpp>
#include <boost/hana/transform.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/type.hpp>

#include <verbench/variant/rule.hpp>

namespace verbench {

/// Every legal `variant` over the given exchanges, as a Hana tuple of types. A test holds its
/// lists of tags to `legal_variants`.
template <class... Exchanges>
constexpr auto matrix() {
  namespace hana = boost::hana;
  constexpr auto axes = hana::make_tuple(
      hana::tuple_t<test::latency, test::bandwidth>,
      hana::tuple_t<verb::send, verb::send_imm, verb::write, verb::write_imm, verb::read,
                    verb::fetch_add, verb::compare_swap>,
      hana::tuple_t<connection::rc, connection::uc, connection::ud, connection::xrc,
                    connection::raw, connection::dc, connection::srd>,
      hana::tuple_t<Exchanges...>);
  constexpr auto as_variant = []<class... Axes>(Axes...) {
    return hana::type_c<variant<typename Axes::type...>>;
  };
  constexpr auto legal = []<class Cell>(Cell) { return hana::bool_c<is_legal(Cell::type::id)>; };
  return hana::filter(hana::transform(hana::cartesian_product(axes), hana::fuse(as_variant)),
                      legal);
}

/// Calls `visit` with a value of each legal `variant` type.
template <class... Exchanges, class Visitor>
constexpr void for_each_variant(Visitor visit) {
  boost::hana::for_each(matrix<Exchanges...>(),
                        [&]<class Cell>(Cell) { visit(typename Cell::type{}); });
}

}  // namespace verbench
