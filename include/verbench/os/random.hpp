#pragma once
// Random bits from the kernel.

#include <unistd.h>

#include <cstdint>

#include <verbench/error.hpp>

namespace verbench::detail {

inline std::uint64_t random_word() {
  std::uint64_t word = 0;
  if (::getentropy(&word, sizeof word) != 0) fail_to("get random bits");
  return word;
}

}  // namespace verbench::detail
