// Prints the name of every legal variant. Meson runs this to check the names in -Dvariants.

#include <cstdio>

#include <verbench/variant/names.hpp>

int main() {
  for (const verbench::variant_id variant : verbench::detail::legal_variants())
    std::puts(verbench::detail::variant_name(variant).c_str());
}
