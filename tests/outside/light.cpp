// Needs each dependency and few of the headers, so it compiles quickly. Prints the first port, and
// then the name of every variant that the rule allows.

#include <cctype>
#include <string>

#include <fmt/format.h>

#include <verbench/variant/matrix.hpp>
#include <verbench/verbs/port.hpp>

namespace vb = verbench;

namespace {

struct any_exchange {};

std::string program_name(vb::variant_id id) {
  std::string connection(name(id.connection).substr(0, 3));
  for (char& letter : connection) letter = static_cast<char>(std::tolower(letter));
  return fmt::format("{}_{}_{}", name(id.verb), id.test == vb::test_kind::latency ? "lat" : "bw",
                     connection);
}

}  // namespace

int main() try {
  const auto events = vb::detail::own(rdma_create_event_channel(), "open rdma_cm");
  fmt::print("ran on {}\n", vb::detail::active_ports("", {}).front().device_name());
  vb::for_each_variant<any_exchange, vb::exchange::none>(
      [](auto cell) { fmt::print("{}\n", program_name(cell.id)); });
} catch (const vb::error& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
