#pragma once

#include <concepts>
#include <vector>

#include <verbench/kernel/compiled.hpp>
#include <verbench/kernel/dispatch.hpp>
#include <verbench/variant/matrix.hpp>

namespace verbench::tools {

/// The legal variants of one test with the given verbs, RC first.
template <class Test, class... Verbs>
std::vector<detail::compiled_variant> slice() {
  struct any_exchange {};  // No loop depends on it.
  std::vector<detail::compiled_variant> variants;
  for_each_variant<any_exchange>([&]<class Variant>(Variant) {
    if constexpr (std::same_as<typename Variant::test, Test> &&
                  (std::same_as<typename Variant::verb, Verbs> || ...)) {
      variants.push_back(detail::compile<Variant::id>());
    }
  });
  return variants;
}

}  // namespace verbench::tools
