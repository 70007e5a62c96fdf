// Registration flags: on-demand paging and relaxed ordering.

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>

#include "rig.hpp"
#include "support/text.hpp"

using namespace rig;

namespace {

/// Registers the end's memory a second time, with `access`. Returns 0, or errno if that fails.
int try_registering(const end& owner, unsigned access) {
  const owned<ibv_mr> region(ibv_reg_mr(owner.pd.get(), owner.memory.data(), memory_bytes, access));
  return region ? 0 : errno;
}

/// Like try_registering, but with a memlock limit of 0 and no capabilities. It drops the
/// capabilities on a new thread, so that the calling thread keeps them.
int try_registering_without_memlock(const end& owner, unsigned access) {
  rlimit before{};
  ::getrlimit(RLIMIT_MEMLOCK, &before);
  const rlimit nothing{0, before.rlim_max};
  ::setrlimit(RLIMIT_MEMLOCK, &nothing);
  auto attempt = std::async(std::launch::async, [&] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    const std::array<__user_cap_data_struct, 2> no_capabilities{};
    ::syscall(SYS_capset, &header, no_capabilities.data());
    return try_registering(owner, access);
  });
  const int code = attempt.get();
  ::setrlimit(RLIMIT_MEMLOCK, &before);
  return code;
}

}  // namespace

TEST_CASE("a device takes on-demand regions exactly if it says so") {
  for (const std::string name : {"default", "mlx5-ib", "mlx5-roce", "mlx4", "bnxt"}) {
    INFO(name);
    const bool expected = name == "default" || name.starts_with("mlx5");
    const end owner({.setup = "profile=" + name});
    ibv_device_attr_ex limits{};
    REQUIRE(ibv_query_device_ex(owner.pd->context, nullptr, &limits) == 0);
    CHECK(((limits.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0) == expected);
    CHECK(((limits.odp_caps.per_transport_caps.rc_odp_caps & IBV_ODP_SUPPORT_READ) != 0) ==
          expected);
    CHECK(try_registering(owner, IBV_ACCESS_ON_DEMAND) == (expected ? 0 : EOPNOTSUPP));
  }
}

TEST_CASE("an on-demand region is not counted against memlock") {
  const end owner({.setup = "profile=mlx5-ib"});
  CHECK(try_registering_without_memlock(owner, 0) == ENOMEM);
  CHECK(try_registering_without_memlock(owner, IBV_ACCESS_ON_DEMAND) == 0);
}

TEST_CASE("relaxed ordering is accepted, and shows in the trace") {
  const end owner;
  const trace_file trace;
  CHECK(try_registering(owner, IBV_ACCESS_RELAXED_ORDERING) == 0);
  CHECK(trace["reg_mr"].at(0) == support::has(" access=1048576"));
}
