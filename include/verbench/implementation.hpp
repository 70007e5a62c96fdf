#pragma once
// The protocol, which is most of the library's compile time and the same for every variant.

#include <functional>
#include <memory>
#include <utility>

#include <verbench/session/client_server.hpp>
#include <verbench/session/entry.hpp>
#include <verbench/session/standalone.hpp>
#include <verbench/session/user_qp_run.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see entry.hpp
namespace verbench::detail::entry {

VERBENCH_DETAIL_ENTRY result client(const compiled_variant& variant, const options& opts,
                                    const std::function<std::unique_ptr<channel>()>& connect) {
  result run;
  run_context context(role::client, variant, opts, run);
  run_as_client_after_hello(context, connect());
  return run;
}

VERBENCH_DETAIL_ENTRY result listen(const compiled_variant& variant, const options& opts,
                                    const std::function<any_listener()>& open) {
  result run;
  run_context context(role::server, variant, opts, run);
  act_as_server(context, await_client(open(), opts, accepted_peers::verbench), {&variant, 1});
  return run;
}

VERBENCH_DETAIL_ENTRY result server(const compiled_variant& variant, const options& opts,
                                    std::unique_ptr<channel> link) {
  result run;
  run_context context(role::server, variant, opts, run);
  act_as_server(context, read_request(std::move(link), opts), {&variant, 1});
  return run;
}

VERBENCH_DETAIL_ENTRY result loopback(const compiled_variant& variant, const options& opts) {
  result run;
  run_loopback(variant, opts, run);
  return run;
}

VERBENCH_DETAIL_ENTRY result alone(const compiled_variant& variant, const options& opts,
                                   role side) {
  result run;
  run_standalone(side, variant, opts, run);
  return run;
}

}  // namespace verbench::detail::entry
// NOLINTEND(misc-definitions-in-headers)
