/* The simplest possible write bandwidth loop, as a baseline for verbench's loop. It has one QP that
 * is connected to itself, one address, one signaled WR in 64, no timeout and no statistics.
 *   minimal MESSAGES [--use_old_post_send]    prints millions of messages a second */

#include <infiniband/verbs.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { message_bytes = 8, depth = 128, signal_interval = 64 };

static void check(int holds, const char* step) {
  if (holds) return;
  perror(step);
  exit(1);
}

static void connect_to_itself(struct ibv_qp* qp) {
  struct ibv_port_attr port;
  check(ibv_query_port(qp->context, 1, &port) == 0, "query the port");
  struct ibv_qp_attr to = {.port_num = 1,
                           .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                           .path_mtu = IBV_MTU_1024,
                           .dest_qp_num = qp->qp_num,
                           .ah_attr = {.dlid = port.lid, .port_num = 1}};
  const int masks[] = {[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                       [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                       IBV_QP_MIN_RNR_TIMER,
                       [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
  for (to.qp_state = IBV_QPS_INIT; to.qp_state <= IBV_QPS_RTS; ++to.qp_state)
    check(ibv_modify_qp(qp, &to, masks[to.qp_state] | IBV_QP_STATE) == 0, "connect");
}

static long reap(struct ibv_cq* cq) {
  struct ibv_wc done[depth / signal_interval];
  const int polled = ibv_poll_cq(cq, depth / signal_interval, done);
  check(polled >= 0, "poll");
  for (int i = 0; i < polled; ++i) check(done[i].status == IBV_WC_SUCCESS, "write");
  return (long)polled * signal_interval;
}

static void loop_with_post_send(struct ibv_qp* qp, const struct ibv_mr* memory, uint64_t address,
                                long messages) {
  struct ibv_sge segment = {address, message_bytes, memory->lkey};
  struct ibv_send_wr request = {.sg_list = &segment,
                                .num_sge = 1,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .wr.rdma = {address, memory->rkey}};
  struct ibv_send_wr* rejected = NULL;
  for (long posted = 0, completed = 0; completed < messages; completed += reap(qp->send_cq)) {
    while (posted < messages && posted - completed < depth) {
      request.send_flags = ++posted % signal_interval == 0 ? IBV_SEND_SIGNALED : 0;
      check(ibv_post_send(qp, &request, &rejected) == 0, "post");
    }
  }
}

static void loop_with_wr(struct ibv_qp* qp, const struct ibv_mr* memory, uint64_t address,
                         long messages) {
  struct ibv_qp_ex* const extended = ibv_qp_to_qp_ex(qp);
  for (long posted = 0, completed = 0; completed < messages; completed += reap(qp->send_cq)) {
    while (posted < messages && posted - completed < depth) {
      ibv_wr_start(extended);
      extended->wr_flags = ++posted % signal_interval == 0 ? IBV_SEND_SIGNALED : 0;
      ibv_wr_rdma_write(extended, memory->rkey, address);
      ibv_wr_set_sge(extended, memory->lkey, address, message_bytes);
      check(ibv_wr_complete(extended) == 0, "post");
    }
  }
}

static double seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + ((double)time.tv_nsec / 1e9);
}

int main(int argc, char** argv) {
  check(argc >= 2, "usage: minimal MESSAGES [--use_old_post_send]");
  const int extended = strcmp(argv[argc - 1], "--use_old_post_send") != 0;
  const long messages = strtol(argv[1], NULL, 10) / signal_interval * signal_interval;

  struct ibv_device** const devices = ibv_get_device_list(NULL);
  check(devices != NULL && devices[0] != NULL, "find a device");
  struct ibv_context* const device = ibv_open_device(devices[0]);
  check(device != NULL, "open the device");
  struct ibv_pd* const pd = ibv_alloc_pd(device);
  struct ibv_cq* const cq = ibv_create_cq(device, depth, NULL, NULL, 0);
  check(pd != NULL && cq != NULL, "create the domain and the queue");
  static uint64_t word;
  const struct ibv_mr* const memory =
      ibv_reg_mr(pd, &word, sizeof word, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  struct ibv_qp_init_attr_ex shape = {
      .send_cq = cq,
      .recv_cq = cq,
      .cap = {depth, 1, 1, 1, 0},
      .qp_type = IBV_QPT_RC,
      .comp_mask = IBV_QP_INIT_ATTR_PD | (extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
      .pd = pd,
      .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
  struct ibv_qp* const qp = ibv_create_qp_ex(device, &shape);
  check(memory != NULL && qp != NULL, "create the region and the queue pair");
  connect_to_itself(qp);

  const double start = seconds();
  (extended ? loop_with_wr : loop_with_post_send)(qp, memory, (uintptr_t)&word, messages);
  printf("%.1f\n", (double)messages / (seconds() - start) / 1e6);
  return 0;
}
