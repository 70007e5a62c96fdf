// Preloaded ahead of the embedded device, this makes one verbs call hang or crash.
// FAULTY_DRIVER is such as "hang ibv_alloc_pd soft3", or "crash ibv_get_device_list".

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

namespace {

template <class Function>
Function* after_fault(const std::string& function, const ibv_device* device) {
  const char* const fault = std::getenv("FAULTY_DRIVER");
  const std::string call = device == nullptr ? function : function + ' ' + device->name;
  if (fault != nullptr && fault == "crash " + call) static_cast<void>(std::raise(SIGKILL));
  while (fault != nullptr && fault == "hang " + call) ::pause();
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, function.c_str()));
}

}  // namespace

ibv_device** ibv_get_device_list(int* num_devices) {
  return after_fault<decltype(ibv_get_device_list)>("ibv_get_device_list", nullptr)(num_devices);
}

ibv_context* ibv_open_device(ibv_device* device) {
  return after_fault<decltype(ibv_open_device)>("ibv_open_device", device)(device);
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return after_fault<decltype(ibv_alloc_pd)>("ibv_alloc_pd", context->device)(context);
}
