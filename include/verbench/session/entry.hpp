#pragma once
// Declares the functions through which the public classes reach the rest of the library.
//
// They are inline, unless the program defines VERBENCH_SEPARATE_PROTOCOL. Then they are compiled
// once, in the library libverbench or in a source file that includes implementation.hpp.

#include <functional>
#include <memory>

#include <fmt/format.h>

#include <verbench/config/options.hpp>
#include <verbench/control/connect.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/setup/transport/transport_setup.hpp>

#ifdef VERBENCH_SEPARATE_PROTOCOL
#define VERBENCH_DETAIL_ENTRY
#else
#define VERBENCH_DETAIL_ENTRY inline
#endif

namespace verbench::detail {

/// What one side brings to a run.
struct session_args {
  compiled_variant variant;
  const options& opts;
  setup_lookup find_setup;
  variant_list offered{};  ///< What a server's client may ask for. If empty, only `variant`.

  [[nodiscard]] session_args with(const options& other) const {
    return {variant, other, find_setup, offered};
  }
  [[nodiscard]] variant_list variants() const {
    return offered.empty() ? variant_list(&variant, 1) : offered;
  }
};

inline compiled_variant find_variant(variant_list known, variant_id wanted) {
  for (compiled_variant each : known) {
    each.id.rdma_cm = wanted.rdma_cm;
    if ((wanted.mixed & ~each.id.mixed) == 0) each.id.mixed = wanted.mixed;
    if (each.id == wanted) return each;
  }
  const variant_id own = known.front().id;
  if (wanted.is_mix() && (!own.is_mix() || own.connection == wanted.connection)) {
    throw_usage(own.is_mix() ? "the client's mix has a verb that the server's verb::mix<...> lacks"
                             : "the client asks for a mix, which this server does not run",
                "start verbench mix or verbench serve there");
  }
  throw_usage(fmt::format("the client asks for {} {} over {}, and the server runs {} {}{}",
                          name(wanted.verb), name(wanted.test), name(wanted.connection),
                          name(own.verb), name(own.test),
                          known.size() == 1 ? fmt::format(" over {}", name(own.connection)) : ""),
              "run the same program on both sides");
}

using connector = std::function<std::unique_ptr<channel>(const options&)>;

namespace entry {

// `connect` and `open` are called only after this side's options and device have passed their
// checks.
VERBENCH_DETAIL_ENTRY void client(const session_args& args, const connector& connect, result& run);
VERBENCH_DETAIL_ENTRY void listen(const session_args& args,
                                  const std::function<any_listener()>& open, result& run);

VERBENCH_DETAIL_ENTRY void server(const session_args& args, std::unique_ptr<channel> link,
                                  result& run);
VERBENCH_DETAIL_ENTRY void loopback(const session_args& args, result& run);
VERBENCH_DETAIL_ENTRY void standalone(const session_args& args, role side, result& run);

/// Uses the set-up of every connection type, so a program that calls it compiles them all.
VERBENCH_DETAIL_ENTRY transport_setup any_setup(connection_kind kind);

}  // namespace entry
}  // namespace verbench::detail
