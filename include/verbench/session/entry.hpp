#pragma once
// All that `benchmark<>` asks of the protocol. entry_points.hpp defines it: inline, unless the
// program has VERBENCH_SEPARATE_PROTOCOL and includes that in one source file alone.

#include <functional>
#include <memory>

#include <verbench/config/options.hpp>
#include <verbench/control/connect.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/measure/result.hpp>

#ifdef VERBENCH_SEPARATE_PROTOCOL
#define VERBENCH_DETAIL_ENTRY
#else
#define VERBENCH_DETAIL_ENTRY inline
#endif

namespace verbench::detail::entry {

// The functions are called only once this host is known to be able to take part.
VERBENCH_DETAIL_ENTRY result client(const compiled_variant& variant, const options& opts,
                                    const std::function<std::unique_ptr<channel>()>& connect);
VERBENCH_DETAIL_ENTRY result listen(const compiled_variant& variant, const options& opts,
                                    const std::function<any_listener()>& open);

VERBENCH_DETAIL_ENTRY result server(const compiled_variant& variant, const options& opts,
                                    std::unique_ptr<channel> link);
VERBENCH_DETAIL_ENTRY result loopback(const compiled_variant& variant, const options& opts);
VERBENCH_DETAIL_ENTRY result alone(const compiled_variant& variant, const options& opts, role side);

}  // namespace verbench::detail::entry
