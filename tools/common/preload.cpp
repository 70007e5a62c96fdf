#include "common/preload.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/verbs/device_list.hpp>

namespace verbench::tools {
namespace {

constexpr std::string_view library_name = "libverbench-softnic.so";

std::string preloaded() {
  const char* libraries = std::getenv("LD_PRELOAD");
  return libraries != nullptr ? libraries : "";
}

/// `file` is relative to the embedded device's folder, in the build or the installed tree.
std::filesystem::path find_file(std::string_view file, std::string_view what) {
  const std::filesystem::path here = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path installed = (here / SOFTNIC_INSTALL_DIR / file).lexically_normal();
  const std::filesystem::path built = here.parent_path() / "softnic" / file;
  std::filesystem::path found = std::filesystem::exists(built) ? built : installed;
  if (!std::filesystem::exists(found))
    throw_failure(fmt::format("{} is missing from {}", what, found.string()),
                  "install verbench again");
  return found;
}

void search_first(const std::string& folder) {
  const char* searched = std::getenv("LD_LIBRARY_PATH");
  // An empty entry would mean the current directory.
  const bool has_others = searched != nullptr && *searched != '\0';
  ::setenv("LD_LIBRARY_PATH", (has_others ? folder + ':' + searched : folder).c_str(), 1);
}

std::string find_library() {
  const std::filesystem::path found = find_file(library_name, "the embedded device");
  if (found.string().find_first_of(" :") == std::string::npos) return found;
  // LD_PRELOAD cannot hold a path with a space, but LD_LIBRARY_PATH can.
  search_first(found.parent_path());
  return std::string(library_name);
}

bool on_embedded_device() { return preloaded().find(library_name) != std::string::npos; }

bool names_embedded_device(const std::string& devices) {
  return std::ranges::any_of(detail::device_list(devices).names, [](const detail::port_name& each) {
    const std::string& device = each.device;
    return device.size() == 5 && device.starts_with("soft") && device.back() >= '0' &&
           device.back() <= '9';
  });
}

}  // namespace

void restart_if_embedded(const std::string& device, char* const* argv) {
  if (!names_embedded_device(device) || on_embedded_device()) return;
  exec_on_embedded_device(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
}

void use_stand_in_gpus() {
  search_first(find_file("gpu/libcuda.so.1", "the stand-in GPU library").parent_path());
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
