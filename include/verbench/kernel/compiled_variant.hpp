#pragma once

#include <span>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

/// All that the protocol needs to know of a variant, which is why it needs no templates.
struct compiled_variant {
  variant_id id;
  knobs fixed;
  loop run = nullptr;
};

/// The variants that a server can run. They differ in connection type and in kind of atomic.
using variant_list = std::span<const compiled_variant>;

}  // namespace verbench::detail
