#pragma once
// The protocol, which is most of the library's compile time and the same for every variant.

#include <functional>
#include <memory>
#include <utility>

#include <verbench/session/entry.hpp>
#include <verbench/session/loopback.hpp>
#include <verbench/session/standalone.hpp>
#include <verbench/session/user_qp_run.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see entry.hpp
namespace verbench::detail::entry {

VERBENCH_DETAIL_ENTRY result client(const compiled_variant& variant, const options& given,
                                    const std::function<std::unique_ptr<channel>()>& connect) {
  result run;
  station here(role::client, variant, given, run);
  greet_and_act_as_client(here, connect());
  return run;
}

VERBENCH_DETAIL_ENTRY result listen(const compiled_variant& variant, const options& given,
                                    const std::function<doorway()>& open) {
  result run;
  station here(role::server, variant, given, run);
  act_as_server(here, await_client(open(), given, welcome::verbench), {&variant, 1});
  return run;
}

VERBENCH_DETAIL_ENTRY result server(const compiled_variant& variant, const options& given,
                                    std::unique_ptr<channel> link) {
  result run;
  station here(role::server, variant, given, run);
  act_as_server(here, hear_out(std::move(link), given), {&variant, 1});
  return run;
}

VERBENCH_DETAIL_ENTRY result loopback(const compiled_variant& variant, const options& given) {
  result run;
  run_loopback(variant, given, run);
  return run;
}

VERBENCH_DETAIL_ENTRY result alone(const compiled_variant& variant, const options& given,
                                   role side) {
  result run;
  run_alone(side, variant, given, run);
  return run;
}

}  // namespace verbench::detail::entry
// NOLINTEND(misc-definitions-in-headers)
