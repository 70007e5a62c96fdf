// The lines by which these tests are counted.

#include <cstdlib>
#include <filesystem>
#include <string>

#include <doctest/doctest.h>

#include "support/process.hpp"

namespace {

/// What this program prints when it skips the first case below.
std::string tap_with(const std::string& filter) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  return support::run({"env", "SKIP_TAP_SAMPLE=1", self, filter}).out;
}

}  // namespace

TEST_CASE("a filter that matches no case is a failure" *
          doctest::skip(std::getenv("SKIP_TAP_SAMPLE") != nullptr)) {
  CHECK(tap_with("--test-case=absent") == "not ok 1 the filter matches a test\n1..1\n");
}

TEST_CASE("a skipped case is counted as a skip, unless a filter leaves it out") {
  CHECK(tap_with("--test-case=a filter that matches no case*") ==
        "ok 1 a filter that matches no case is a failure # SKIP\n1..1\n");
  CHECK(tap_with("--test-suite=absent").find("SKIP") == std::string::npos);
}
