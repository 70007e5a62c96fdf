#pragma once

#include <dlfcn.h>

namespace softnic {

/// The C library's own version of a function that this library replaces.
template <class Function>
Function* libc_function(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace softnic
