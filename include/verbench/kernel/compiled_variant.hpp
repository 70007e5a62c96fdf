#pragma once

#include <span>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench {

/// One variant's compiled loops, from `benchmark<>::compiled()`, for a choice at run time.
struct compiled_variant {
  variant_id id;
  knobs fixed;
  detail::loop run = nullptr;  ///< Internal.
};

/// The variants that a server offers to its client.
using variant_list = std::span<const compiled_variant>;

}  // namespace verbench
