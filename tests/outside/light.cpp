// Needs each dependency and few of the headers, so it compiles quickly. Prints the first port, and
// then the name of every variant that the rule allows.

#include <fmt/format.h>

#include <verbench/variant/matrix.hpp>
#include <verbench/variant/names.hpp>
#include <verbench/verbs/port.hpp>

namespace vb = verbench;

namespace {

struct any_exchange {};

}  // namespace

int main() try {
  const auto events = vb::detail::own(rdma_create_event_channel(), "open rdma_cm");
  fmt::print("ran on {}\n", vb::detail::active_ports("", {}).front().device_name());
  vb::for_each_variant<any_exchange, vb::exchange::none>(
      [](auto cell) { fmt::print("{}\n", vb::detail::variant_name(cell.id)); });
} catch (const vb::error& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
