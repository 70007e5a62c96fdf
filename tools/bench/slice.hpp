#pragma once

#include <concepts>
#include <vector>

#include <verbench/any_benchmark.hpp>
#include <verbench/variant/matrix.hpp>

namespace verbench::tools {

/// No loop depends on which exchange it is.
struct any_exchange {};

/// The legal variants of one test with the given verbs, the default one first.
template <class Exchange, class Test, class... Verbs>
std::vector<compiled_variant> slice() {
  std::vector<compiled_variant> variants;
  for_each_variant<Exchange>([&]<class Variant>(Variant) {
    if constexpr (std::same_as<typename Variant::test, Test> &&
                  (std::same_as<typename Variant::verb, Verbs> || ...)) {
      variants.push_back(compiled_variant_of<Variant>());
    }
  });
  return variants;
}

}  // namespace verbench::tools
