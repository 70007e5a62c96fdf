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
  // In a cross-build, Meson names the emulator that this program needs.
  const std::string script = R"(SKIP_TAP_SAMPLE=1 exec $MESON_EXE_WRAPPER "$@")";
  return support::run({"bash", "-c", script, "bash", self, filter}).out;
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
