// The rig's entry points: the calls of libc through which libibverbs reaches the kernel.

#undef _FORTIFY_SOURCE    // It would define open() inline.
#undef _FILE_OFFSET_BITS  // It would rename these functions to their 64-bit twins.

#include <dlfcn.h>
#include <linux/netlink.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <atomic>
#include <charconv>
#include <cstdarg>

#include "efa/driver.hpp"
#include "mlx5/driver.hpp"
#include "model/kernel.hpp"

namespace rig {
namespace {

struct provider {
  std::string_view name;
  pci_function pci;
  std::unique_ptr<driver> (*make_driver)();
};

template <class Driver>
std::unique_ptr<driver> make() {
  return std::make_unique<Driver>();
}

const provider& provider_named(const std::string& name) {
  static constexpr std::array known{provider{"mlx5", mlx5::pci, make<mlx5::driver>},
                                    provider{"efa", efa::pci, make<efa::driver>}};
  const auto* const found = std::ranges::find(known, name, &provider::name);
  if (found == known.end()) give_up("there is no model of the provider '" + name + "'");
  return *found;
}

/// By descriptor. Every write() and close() of the program looks here, without the lock.
constinit std::array<std::atomic<open_device*>, 4096> open_devices{};

open_device* device_at(int fd) {
  const auto index = static_cast<std::size_t>(fd);
  return index < open_devices.size() ? open_devices.at(index).load() : nullptr;
}

std::optional<u32> device_with_path(std::string_view path) {
  constexpr std::string_view prefix = "/dev/infiniband/uverbs";
  if (!path.starts_with(prefix)) return std::nullopt;
  u32 device = 0;
  std::from_chars(path.data() + prefix.size(), path.data() + path.size(), device);
  return device < providers().size() ? std::optional(device) : std::nullopt;
}

// NOLINTBEGIN(misc-no-recursion): see map_shared_state.
int open_node(u32 device) {
  // Under Yama, the peer's process could not otherwise reach this one's memory.
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const int fd = ::memfd_create("uverbs", MFD_CLOEXEC);
  if (fd < 0) return fd;
  const fabric_lock lock;
  settings = process_settings::from_environment();
  wqes_read = 0;
  open_devices.at(static_cast<std::size_t>(fd)) =
      new open_device(device, fd, provider_named(providers().at(device)).make_driver());
  return fd;
}

void close_node(int fd) {
  // A forked child has the descriptor too, but the objects are its parent's.
  if (device_at(fd) == nullptr || device_at(fd)->owner() != ::getpid()) return;
  const fabric_lock lock;
  delete open_devices.at(static_cast<std::size_t>(fd)).exchange(nullptr);
}

int describe_node(u32 device, struct stat* status) {
  *status = {};
  status->st_mode = S_IFCHR | 0666;
  status->st_rdev = makedev(uverbs_major, first_uverbs_minor + device);
  return 0;
}

/// False, with errno set, if the kernel's model refuses.
bool system_call(const std::function<void()>& work) {
  try {
    const fabric_lock lock;
    work();
    return true;
  } catch (const refusal& refused) {
    errno = refused.error;
    return false;
  }
}
// NOLINTEND(misc-no-recursion)

void create_sysfs(const std::string& root) {
  // Another process may be doing the same, so the tree appears whole.
  const std::string draft = fmt::format("{}-{}", root, ::getpid());
  std::map<std::string, u32> counts;
  for (u32 device = 0; const std::string& name : providers())
    describe_in_sysfs(draft, device++, fmt::format("{}_{}", name, counts[name]++),
                      provider_named(name).pci);
  write_sysfs_file(draft + "/module/peer_memory/version", "1.0");
  std::error_code lost_the_race;
  std::filesystem::rename(draft, root, lost_the_race);
}

[[gnu::constructor]] void announce_devices() {
  if (folder().empty()) give_up("VERBENCH_RIG_FOLDER must name a folder");
  const std::string root = folder() + "/sys";
  if (!std::filesystem::exists(root)) create_sysfs(root);
  const std::string gpus = gpu_setup().gpus != 0 ? gpu_setup_text() : "";
  const std::string trace_file = folder() + "/trace";
  // These come last, because bash has its own setenv, and then getenv finds nothing until main.
  ::setenv("SYSFS_PATH", root.c_str(), 1);
  if (gpus.empty()) return;
  ::setenv(softnic::setup_variable, gpus.c_str(), 1);
  ::setenv(softnic::trace_variable, trace_file.c_str(), 1);
}

/// The path to open in place of a peer-memory module's version file.
std::string peer_memory_file() {
  const bool is_loaded = softnic::has_peer_memory_module(gpu_setup());
  return folder() + (is_loaded ? "/sys/module/peer_memory/version" : "/sys/module/none");
}

[[gnu::destructor]] void close_all_nodes() {
  for (int fd = 0; fd < std::ssize(open_devices); ++fd) close_node(fd);
}

}  // namespace
}  // namespace rig

/// The definition that this library hides.
#define NEXT(function)                                                          \
  [] {                                                                          \
    static auto* const next =                                                   \
        reinterpret_cast<decltype(&(function))>(::dlsym(RTLD_NEXT, #function)); \
    return next;                                                                \
  }()

// NOLINTBEGIN(cert-dcl50-cpp, *-variadic-functions, *-parameter-name, misc-no-recursion)
extern "C" {

/// libibverbs reads SYSFS_PATH only if it cannot use netlink.
int socket(int family, int type, int protocol) noexcept {
  if (family != AF_NETLINK || protocol != NETLINK_RDMA) return NEXT(socket)(family, type, protocol);
  errno = EPROTONOSUPPORT;
  return -1;
}

int stat(const char* path, struct stat* status) noexcept {
  const auto device = rig::device_with_path(path);
  return device ? rig::describe_node(*device, status) : NEXT(stat)(path, status);
}

int fstat(int fd, struct stat* status) noexcept {
  const rig::open_device* const device = rig::device_at(fd);
  return device != nullptr ? rig::describe_node(device->device(), status) : NEXT(fstat)(fd, status);
}

// A library that was built against glibc 2.32 or older, as conda-forge's are, calls these instead.
// NOLINTBEGIN(bugprone-reserved-identifier)
int __xstat(int /*version*/, const char* path, struct stat* status) { return stat(path, status); }
int __fxstat(int /*version*/, int fd, struct stat* status) { return fstat(fd, status); }
// NOLINTEND(bugprone-reserved-identifier)

int open(const char* path, int flags, ...) {
  if (const auto device = rig::device_with_path(path)) return rig::open_node(*device);
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return NEXT(open)(path, flags, mode);
}

/// ibv_read_sysfs_file uses this.
int openat(int folder, const char* path, int flags, ...) {
  if (softnic::is_peer_memory_file(path)) return open(rig::peer_memory_file().c_str(), flags);
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return NEXT(openat)(folder, path, flags, mode);
}

int close(int fd) {
  rig::close_node(fd);
  return NEXT(close)(fd);
}

ssize_t write(int fd, const void* data, size_t size) {
  rig::open_device* const device = rig::device_at(fd);
  if (device == nullptr) return NEXT(write)(fd, data, size);
  const rig::byte_view bytes(static_cast<const rig::u8*>(data), size);
  return rig::system_call([&] { device->write(rig::write_command(bytes)); }) ? std::ssize(bytes)
                                                                             : -1;
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  std::va_list rest;
  va_start(rest, request);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  rig::open_device* const device = rig::device_at(fd);
  if (device == nullptr || request != RDMA_VERBS_IOCTL) return NEXT(ioctl)(fd, request, argument);
  const rig::ioctl_command command(*static_cast<ib_uverbs_ioctl_hdr*>(argument));
  return rig::system_call([&] { device->ioctl(command); }) ? 0 : -1;
}

void* mmap(void* address, size_t length, int protection, int flags, int fd, off_t offset) noexcept {
  rig::open_device* const device = rig::device_at(fd);
  if (device == nullptr) return NEXT(mmap)(address, length, protection, flags, fd, offset);
  void* mapped = MAP_FAILED;
  rig::system_call([&] { mapped = device->map(static_cast<rig::u64>(offset)); });
  return mapped;
}

}  // extern "C"
// NOLINTEND(cert-dcl50-cpp, *-variadic-functions, *-parameter-name, misc-no-recursion)
