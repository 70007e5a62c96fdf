// Measures the latency of every verb over RC. vb::matrix() lists all legal variants, and Boost.Hana
// filters that list at compile time.

#include <boost/hana/filter.hpp>
#include <boost/hana/for_each.hpp>

#include <verbench/verbench.hpp>

namespace hana = boost::hana;
namespace vb = verbench;

constexpr auto rc_latencies =
    hana::filter(vb::matrix<vb::exchange::in_process>(), []<class Cell>(Cell) {
      constexpr vb::variant_id id = Cell::type::id;
      return hana::bool_c < id.test == vb::test_kind::latency &&
             id.connection == vb::connection_kind::rc > ;
    });

int main() {
  int status = 0;
  hana::for_each(rc_latencies, [&]<class Cell>(Cell) {
    using variant = typename Cell::type;
    using bench =
        vb::benchmark<typename variant::test, typename variant::verb, typename variant::connection,
                      typename variant::exchange, vb::knobs{.inline_size = 0, .size = 8}>;
    try {
      fmt::print("{:<14}{:8.2f} us\n", name(variant::id.verb),
                 bench::loopback().rows[0].latency->median_us);
    } catch (const vb::error& problem) {
      fmt::print("{:<14}{}\n", name(variant::id.verb), problem.cause());
      if (problem.kind() != vb::failure::unsupported) status = 1;
    }
  });
  return status;
}
