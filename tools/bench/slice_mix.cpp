// The loops of verbench mix: for each connection type, the mix of all the verbs that it carries.

#include <verbench/any_benchmark.hpp>
#include <verbench/exchange/tcp.hpp>

#include "bench/program.hpp"

namespace verbench::tools {
namespace {

template <class Connection, class... Verbs>
constexpr compiled_variant mix_of() {
  return compiled_variant_of<
      variant<test::bandwidth, verb::mix<Verbs...>, Connection, exchange::tcp>>();
}

template <class Connection, class... More>
constexpr compiled_variant sends_and_writes() {
  return mix_of<Connection, verb::send, verb::send_imm, verb::write, verb::write_imm, More...>();
}

template <class Connection>
constexpr compiled_variant all_verbs() {
  return sends_and_writes<Connection, verb::read, verb::fetch_add, verb::compare_swap>();
}

}  // namespace

std::vector<compiled_variant> mix_slice() {
  return {all_verbs<connection::rc>(),
          sends_and_writes<connection::uc>(),
          mix_of<connection::ud, verb::send, verb::send_imm>(),
          all_verbs<connection::xrc>(),
          all_verbs<connection::dc>(),
          sends_and_writes<connection::srd, verb::read>()};
}

}  // namespace verbench::tools
