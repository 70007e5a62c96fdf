#pragma once
// Calls the stand-in GPU libraries as any program would, with none of verbench's declarations.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdint>
#include <functional>
#include <string>

#include <doctest/doctest.h>

namespace support {

/// A symbol of CUDA, HIP or HSA, or null.
inline void* gpu_symbol(const std::string& name) {
  const char* library = name.starts_with("cu") ? "libcuda.so.1" : "libamdhip64.so.7";
  if (name.starts_with("hsa")) library = "libhsa-runtime64.so.1";
  void* const loaded = ::dlopen(library, RTLD_NOW);
  REQUIRE_MESSAGE(loaded != nullptr, "put the build's tools/softnic/gpu on LD_LIBRARY_PATH");
  // A real driver must not get these calls.
  REQUIRE(::dlsym(loaded, "softgpu_pin_address") != nullptr);
  return ::dlsym(loaded, name.c_str());
}

/// Every argument of these libraries is an integer or a pointer, and so is passed as a word.
struct gpu_argument {
  std::uint64_t word = 0;
  // NOLINTBEGIN(*-explicit-*)
  gpu_argument() = default;
  gpu_argument(int number) : word(static_cast<std::uint64_t>(number)) {}
  gpu_argument(std::uint64_t number) : word(number) {}
  template <class T>
  gpu_argument(T* pointer) : word(std::bit_cast<std::uint64_t>(pointer)) {}
  // NOLINTEND(*-explicit-*)
};

inline int gpu_call(const std::string& name, gpu_argument a = {}, gpu_argument b = {},
                    gpu_argument c = {}, gpu_argument d = {}, gpu_argument e = {}) {
  using word = std::uint64_t;
  auto* const function = reinterpret_cast<int (*)(word, word, word, word, word)>(gpu_symbol(name));
  REQUIRE((function != nullptr));
  return function(a.word, b.word, c.word, d.word, e.word);
}

/// Memory of one CUDA GPU, whose context stays current in this thread.
class cuda_memory {
 public:
  explicit cuda_memory(std::size_t size = std::size_t{1} << 20, int gpu = 0)
      : bytes(size), gpu_(gpu) {
    void* context = nullptr;
    REQUIRE(gpu_call("cuInit") == 0);
    REQUIRE(gpu_call("cuDevicePrimaryCtxRetain", &context, gpu) == 0);
    REQUIRE(gpu_call("cuCtxSetCurrent", context) == 0);
    REQUIRE(gpu_call("cuMemAlloc_v2", &address, bytes) == 0);
  }
  cuda_memory(const cuda_memory&) = delete;
  cuda_memory& operator=(const cuda_memory&) = delete;

  ~cuda_memory() {
    void* context = nullptr;
    gpu_call("cuDevicePrimaryCtxRetain", &context, gpu_);
    gpu_call("cuCtxSetCurrent", context);
    CHECK(gpu_call("cuMemFree_v2", address) == 0);
    for (int retained = 2; retained > 0; --retained) gpu_call("cuDevicePrimaryCtxRelease_v2", gpu_);
  }

  [[nodiscard]] void* pointer() const { return std::bit_cast<void*>(address); }

  void write(const std::string& text, std::size_t offset = 0) const {
    REQUIRE(gpu_call("cuMemcpyHtoD_v2", address + offset, text.data(), text.size()) == 0);
    REQUIRE(gpu_call("cuCtxSynchronize") == 0);
  }

  [[nodiscard]] std::string read(std::size_t length, std::size_t offset = 0) const {
    std::string text(length, '\0');
    REQUIRE(gpu_call("cuMemcpyDtoH_v2", text.data(), address + offset, length) == 0);
    return text;
  }

  /// The caller closes the descriptor.
  [[nodiscard]] int export_dmabuf() const {
    int fd = -1;
    REQUIRE(gpu_call("cuMemGetHandleForAddressRange", &fd, address, bytes, 1) == 0);
    return fd;
  }

  std::uint64_t address = 0;
  std::size_t bytes;

 private:
  int gpu_;
};

/// Whether `action`, run in a child process, gets a segmentation fault in the 64 bytes at
/// `address`.
inline bool crashes_at(std::uint64_t address, const std::function<void()>& action) {
  static std::uint64_t expected = 0;
  expected = address;
  const pid_t child = ::fork();
  if (child == 0) {
    struct sigaction handler{};
    handler.sa_flags = SA_SIGINFO;
    handler.sa_sigaction = [](int /*signal*/, siginfo_t* fault, void* /*registers*/) {
      ::_exit(std::bit_cast<std::uint64_t>(fault->si_addr) - expected < 64 ? 0 : 1);
    };
    ::sigaction(SIGSEGV, &handler, nullptr);
    action();
    ::_exit(1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace support
