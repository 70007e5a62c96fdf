// Measures latency on QPs that the application created and connected itself. This example connects
// two QPs on the same port. Between two hosts, the application would exchange the QP addresses over
// its own control channel.

#include <infiniband/verbs.h>

#include <cstddef>
#include <future>
#include <memory>
#include <stdexcept>
#include <vector>

#include <verbench/kernel.hpp>

namespace vb = verbench;
using ping_pong = vb::kernel<vb::test::latency, vb::verb::send, vb::connection::rc>;
constexpr std::size_t message_bytes = 64;

namespace {

template <class T>
std::shared_ptr<T> own(T* created, auto destroy) {
  if (created == nullptr) throw std::runtime_error("a verbs object could not be created");
  return {created, destroy};
}

/// The verbs objects that an application already has: an MR, a CQ and a QP.
struct end {
  std::vector<std::byte> memory{ping_pong::memory_needed(message_bytes)};
  std::shared_ptr<ibv_mr> region;
  std::shared_ptr<ibv_cq> cq;
  std::shared_ptr<ibv_qp> qp;

  explicit end(ibv_pd* pd)
      : region(own(ibv_reg_mr(pd, memory.data(), memory.size(), unsigned{IBV_ACCESS_LOCAL_WRITE}),
                   ibv_dereg_mr)),
        cq(own(ibv_create_cq(pd->context, 32, nullptr, nullptr, 0), ibv_destroy_cq)) {
    ibv_qp_init_attr shape{};
    shape.send_cq = shape.recv_cq = cq.get();
    shape.cap = {16, 16, 1, 1, 0};
    shape.qp_type = IBV_QPT_RC;
    qp = own(ibv_create_qp(pd, &shape), ibv_destroy_qp);
  }

  void connect_to(const end& peer) const {
    ibv_port_attr port{};
    ibv_query_port(qp->context, 1, &port);
    ibv_qp_attr to{};
    to.port_num = to.ah_attr.port_num = 1;
    to.ah_attr.dlid = port.lid;
    to.ah_attr.is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET ? 1 : 0;
    to.ah_attr.grh.hop_limit = 1;
    ibv_query_gid(qp->context, 1, 0, &to.ah_attr.grh.dgid);
    to.path_mtu = port.active_mtu;
    to.dest_qp_num = peer.qp->qp_num;
    to.timeout = 14;
    to.retry_cnt = to.rnr_retry = 7;
    const auto move_to = [&](ibv_qp_state state, int mask) {
      to.qp_state = state;
      if (ibv_modify_qp(qp.get(), &to, mask | IBV_QP_STATE) != 0)
        throw std::runtime_error("cannot connect");
    };
    move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                             IBV_QP_MAX_QP_RD_ATOMIC);
  }
};

}  // namespace

int main() try {
  const auto devices = own(ibv_get_device_list(nullptr), ibv_free_device_list);
  if (*devices == nullptr) throw std::runtime_error("there is no RDMA device");
  const auto device = own(ibv_open_device(*devices), ibv_close_device);
  const auto pd = own(ibv_alloc_pd(device.get()), ibv_dealloc_pd);
  end near(pd.get());
  end far(pd.get());
  near.connect_to(far);
  far.connect_to(near);

  // Only the rest of main() uses verbench. The constructor posts the receives, so construct both
  // sides before you run either.
  const vb::workload asked{.size = message_bytes, .iterations = 2000};
  ping_pong client(vb::role::client, {near.qp.get(), near.memory, near.region->lkey}, asked);
  ping_pong server(vb::role::server, {far.qp.get(), far.memory, far.region->lkey}, asked);
  auto served = std::async(std::launch::async, [&] { return server.run(); });
  const vb::latency_figures time = client.run().latency.value();
  served.get();
  fmt::print("median {:.2f} us of {} samples\n", time.median_us, time.samples);
} catch (const std::exception& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
