// Devices with two ports, partitions, and completion vectors.

#include <endian.h>

#include <verbench/verbs/rdma_cm.hpp>

#include "rig.hpp"

using namespace rig;

TEST_CASE("either port reaches either, at an address of its own") {
  for (const std::string name : {"default", "mlx4", "dual-roce"}) {
    INFO(name);
    const shape first{.setup = "profile=" + name};
    const shape second{.setup = "profile=" + name, .port_number = 2};
    strangers s(first, second);
    s.a.make_ready();
    s.b.make_ready();
    CHECK(s.a.carry_out(s.a.make(IBV_WR_RDMA_WRITE, 400)) == IBV_WC_SUCCESS);
    CHECK(s.b.carry_out(s.b.make(IBV_WR_RDMA_WRITE, 40)) == IBV_WC_SUCCESS);
    CHECK(read_sysfs_number<int>(s.a.device.sysfs(), "ports/1/counters/port_xmit_data") == 100);
    CHECK(read_sysfs_number<int>(s.a.device.sysfs(), "ports/2/counters/port_xmit_data") == 10);

    strangers astray(first, second);
    astray.a.make_ready([&](auto& v) {
      v.ah_attr = astray.b.attributes().ah_attr;
      v.ah_attr.port_num = 1;
    });
    astray.b.make_ready();
    CHECK(astray.a.carry_out(astray.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);
  }
  CHECK(end({.setup = "profile=mlx5-ib"}).device.limits.phys_port_cnt == 1);
}

TEST_CASE("route: an address names its queue pair's port") {
  const strangers s({.port_number = 2});
  ibv_qp_attr values = s.a.attributes();
  REQUIRE(s.a.move_to(IBV_QPS_INIT, values) == 0);
  values.ah_attr.port_num = 1;
  CHECK_BREAKS("route", s.a.move_to(IBV_QPS_RTR, values) == EINVAL);

  const connected ud({.type = IBV_QPT_UD}, [](auto& v) { v.ah_attr.port_num = 2; });
  CHECK_BREAKS("route", ud.a.post(ud.a.make(IBV_WR_SEND)) == EINVAL);
}

TEST_CASE("a fault takes down only the port in use") {
  const connected c({.setup = "port-down-after=0", .port_number = 2});
  CHECK(c.a.carry_out(c.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);
  ibv_port_attr link{};
  REQUIRE(ibv_query_port(c.a.pd->context, 1, &link) == 0);
  CHECK(link.state == IBV_PORT_ACTIVE);
  REQUIRE(ibv_query_port(c.a.pd->context, 2, &link) == 0);
  CHECK(link.state == IBV_PORT_DOWN);
}

TEST_CASE("rdma_cm takes its port from the source address") {
  use_device("");
  const cm_events events;
  const owned<rdma_cm_id> id = events.create_id(RDMA_PS_TCP);
  socket_address destination = resolve_host("127.0.0.1", 1).front();
  socket_address other_family = resolve_host("::1", 0).front();
  CHECK(rdma_resolve_addr(id.get(), other_family.get(), destination.get(), 0) == -1);
  socket_address source = resolve_host("127.0.0.2", 0).front();
  REQUIRE(rdma_resolve_addr(id.get(), source.get(), destination.get(), 0) == 0);
  CHECK(id->port_num == 2);
  CHECK(socket_address(*rdma_get_local_addr(id.get())).ip() == source.ip());
}

TEST_CASE("pkey: both ends are in one of the two partitions") {
  const auto second_partition = [](ibv_qp_attr& v) { v.pkey_index = 1; };
  const connected together({}, second_partition, second_partition);
  CHECK(together.a.device.link.pkey_tbl_len == 2);
  CHECK(ibv_get_pkey_index(together.a.pd->context, 1, htobe16(0x8001)) == 1);
  CHECK(together.a.carry_out(together.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_SUCCESS);
  const connected apart({}, second_partition);
  CHECK_BREAKS("pkey", apart.a.carry_out(apart.a.make(IBV_WR_RDMA_WRITE)) == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE("cq-vector: a queue takes one of four completion vectors") {
  const trace_file trace;
  const end owner;
  ibv_context* const context = owner.pd->context;
  CHECK(context->num_comp_vectors == 4);
  CHECK(owned<ibv_cq>(ibv_create_cq(context, 1, nullptr, nullptr, 3)) != nullptr);
  CHECK(trace["create_cq"].back() == "cqe=1 vector=3 channel=0 single_threaded=0 td=0");
  CHECK_BREAKS("cq-vector", ibv_create_cq(context, 1, nullptr, nullptr, 4) == nullptr);
}
