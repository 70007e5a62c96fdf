#pragma once
// Loads a GPU vendor's library and finds its functions, so that no build needs the vendor's
// toolkit.

#include <dlfcn.h>

#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::detail::gpu {

/// The vendor's library is not installed, which is normal on a host with none of its GPUs.
struct no_driver : error {
  no_driver(const std::string& cause, const std::string& remedy)
      : error(failure::unsupported, cause, remedy) {}
};

/// The library works, and finds no GPU.
struct no_gpu : error {
  no_gpu(const std::string& cause, const std::string& remedy)
      : error(failure::unsupported, cause, remedy) {}
};

/// A library is never unloaded, because a GPU's driver leaves threads and exit handlers behind.
struct library {
  void* handle = nullptr;
  const char* name = "";
  const char* first_missing = nullptr;  ///< Of the functions that are not optional.
};

/// The first of `names` that loads. `what` says whose library it is.
inline library load_library(std::initializer_list<const char*> names, std::string_view what,
                            const std::string& remedy) {
  std::string broken;
  for (const char* const name : names) {
    if (void* const handle = ::dlopen(name, RTLD_NOW | RTLD_LOCAL)) return {handle, name};
    // The reason starts with another name if the file exists: its full path, or a library it needs.
    const std::string reason = ::dlerror();
    ::dlerror();  // Frees the message. The process may exit before this thread would free it.
    if (broken.empty() && !reason.starts_with(name)) broken = to_printable(reason);
  }
  if (!broken.empty()) throw_unsupported(fmt::format("{} does not load: {}", what, broken), remedy);
  throw no_driver(fmt::format("{} is not installed: {} was not found", what, *names.begin()),
                  remedy);
}

/// What a call returned. Every vendor's code for success is 0.
struct status {
  const char* call;
  int code;

  [[nodiscard]] bool ok() const { return code == 0; }
  [[nodiscard]] std::string text() const { return fmt::format("{} returned {}", call, code); }
};

enum class need : bool { optional, required };

template <class Signature>
struct function;

template <class Result, class... Arguments>
struct function<Result(Arguments...)> {
  function(library& from, const char* symbol, need needed = need::required) : name(symbol) {
    if (from.handle != nullptr)
      address = reinterpret_cast<Result (*)(Arguments...)>(::dlsym(from.handle, symbol));
    if (address == nullptr && needed == need::required && from.first_missing == nullptr)
      from.first_missing = symbol;
  }

  status operator()(Arguments... arguments) const { return {name, address(arguments...)}; }
  explicit operator bool() const { return address != nullptr; }

  const char* name;
  Result (*address)(Arguments...) = nullptr;
};

/// Such as " (CUDA_VISIBLE_DEVICES is '2,3')", for each of `variables` that is set.
inline std::string describe_variables(std::initializer_list<const char*> variables) {
  std::string text;
  for (const char* const variable : variables) {
    if (const char* const value = std::getenv(variable))
      text += fmt::format(" ({} is '{}')", variable, to_printable(value));
  }
  return text;
}

/// A driver's PCI address as sysfs spells it: in lower case, with a domain of at least four digits.
inline std::string as_sysfs_address(std::string_view address) {
  constexpr std::string_view shortest = "0000:3b:00.0";
  while (address.size() > shortest.size() && address.front() == '0') address.remove_prefix(1);
  std::string text = to_printable(address);
  for (char& c : text) {
    if (c >= 'A' && c <= 'F') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

}  // namespace verbench::detail::gpu
