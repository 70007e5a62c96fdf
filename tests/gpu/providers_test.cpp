// Each way to register GPU memory, through the real libraries.

#include <algorithm>
#include <cstdlib>

#include "programs/pair.hpp"
#include "rig/provider_rig.hpp"

using namespace programs;

TEST_SUITE_BEGIN("gpu_providers" * doctest::skip(no_provider_rig));

TEST_CASE("both providers fall back from dma-buf to peer memory") {
  for (const std::string provider : {"mlx5", "efa"}) {
    const provider_rig rig("--gpus 1 --gpu-faults dmabuf-errno=93 --provider " + provider);
    const side done = loopback("ib_send_bw -c UD -s 8 -n 20 --use_cuda=0", rig.prefix());
    CHECK(done.err == has("registered as peer memory"));
    const std::vector<rig_event> regions = rig.events("reg_mr");
    CHECK(std::ranges::any_of(regions,
                              [](const rig_event& mr) { return mr.fields.contains("gpu"); }));
  }
}

// Debian 12's libmlx5 has no Data Direct, so this waits for tests/run --all.
TEST_CASE(
    "--use_data_direct registers through the NIC's second function, or says that it has none" *
    doctest::skip(no_provider_rig || std::getenv("VERBENCH_RIG_LIBRARIES") == nullptr)) {
  const std::string line = "ib_send_bw -n 20 --use_cuda=0 --use_cuda_dmabuf --use_data_direct";
  const provider_rig rig("--gpus 1");
  check_refused(line + " --loopback", "no Data Direct function", "drop --use_data_direct", 77,
                rig.prefix());
  CHECK(loopback(line, rig.prefix("--data-direct 1")).err == has("registered as Data Direct"));
  const std::vector<rig_event> regions = rig.events("reg_dmabuf_mr");
  REQUIRE_FALSE(regions.empty());
  for (const rig_event& mr : regions) CHECK(mr["data_direct"] == 1);
}

TEST_SUITE_END();
