#pragma once
// What a device says that it can do.

#include <infiniband/verbs.h>

#include <cstddef>

namespace softnic {

int query_device(ibv_context* base, const ibv_query_device_ex_input* input,
                 ibv_device_attr_ex* attributes, std::size_t size);

}  // namespace softnic
