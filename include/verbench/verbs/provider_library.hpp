#pragma once
// Finds functions of a vendor's library at run time, so that no program has to link with it.

#include <dlfcn.h>

namespace verbench::detail {

/// A function of the provider that libibverbs has loaded, or null if either is missing. Another
/// copy of the library would not recognise the device, so this never loads one.
template <class Function>
Function* provider_function(const char* library, const char* name, const char* version) noexcept {
  void* const loaded = ::dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (loaded == nullptr) return nullptr;
  void* const function = ::dlvsym(loaded, name, version);
  ::dlclose(loaded);  // libibverbs still holds the library.
  return reinterpret_cast<Function*>(function);
}

}  // namespace verbench::detail
