#include "common/preload.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools {
namespace {

constexpr std::string_view library_name = "libverbench-softnic.so";

std::string preloaded() {
  const char* libraries = std::getenv("LD_PRELOAD");
  return libraries != nullptr ? libraries : "";
}

std::string find_library() {
  const std::filesystem::path here = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path installed =
      (here / SOFTNIC_INSTALL_DIR / library_name).lexically_normal();
  const std::filesystem::path built = here.parent_path() / "softnic" / library_name;
  std::string found = std::filesystem::exists(built) ? built : installed;
  if (!std::filesystem::exists(found))
    throw_failure("the embedded device is missing from " + found, "install verbench again");
  if (found.find_first_of(" :") == std::string::npos) return found;
  // LD_PRELOAD cannot hold a path with a space, but LD_LIBRARY_PATH can.
  const char* searched = std::getenv("LD_LIBRARY_PATH");
  const std::string folder = std::filesystem::path(found).parent_path();
  ::setenv("LD_LIBRARY_PATH", (searched != nullptr ? folder + ':' + searched : folder).c_str(), 1);
  return std::string(library_name);
}

bool on_embedded_device() { return preloaded().find(library_name) != std::string::npos; }

bool names_embedded_device(const std::string& device) {
  return device.size() == 5 && device.starts_with("soft") && device.back() >= '0' &&
         device.back() <= '9';
}

}  // namespace

void restart_if_embedded(const std::string& device, char* const* argv) {
  if (!names_embedded_device(device) || on_embedded_device()) return;
  exec_on_embedded_device(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
}

void exec_on_embedded_device(const char* program, char* const* argv) {
  if (!on_embedded_device()) {
    // Append, because a sanitizer's runtime must stay first.
    const std::string before = preloaded();
    ::setenv("LD_PRELOAD",
             (before.empty() ? find_library() : before + ':' + find_library()).c_str(), 1);
  }
  ::execvp(program, argv);
  const std::string reason = detail::describe_errno(errno);
  throw_usage(fmt::format("cannot run '{}': {}", program, reason));
}

}  // namespace verbench::tools
