#pragma once
// The files in saved/ are as verbench 0.1.0 and Debian 12's perftest wrote them on the embedded
// device. They are never regenerated, since stored results must keep opening.

#include <cstddef>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <verbench/error.hpp>

#include "results/read.hpp"
#include "support/text.hpp"

namespace samples {

inline std::string path_of(const std::string& name) { return SAVED_DIR "/" + name; }
inline std::string text_of(const std::string& name) { return support::contents_of(path_of(name)); }

/// Replaces every `from`, of which there must be one at least.
inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(support::contains(text, from));
  for (std::size_t at = text.find(from); at != std::string::npos;
       at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

/// What `action` is refused with, as bad usage.
template <class Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const verbench::error& problem) {
    CHECK(problem.kind() == verbench::failure::bad_usage);
    return problem.what();
  }
  return "no refusal";
}

inline verbench::tools::results::saved_result parsed(std::string_view text) {
  return verbench::tools::results::read_text(text, "given");
}

inline std::string refusal_to_read(std::string_view text) {
  return refusal_of([&] { parsed(text); });
}

}  // namespace samples
