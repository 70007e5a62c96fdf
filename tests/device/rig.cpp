#include "rig.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "softnic/model/setup.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace rig {
namespace {

port open_port(const shape& wanted) {
  use_host(wanted);
  return active_ports(wanted.device, wanted.port_number).front();
}

}  // namespace

std::string rule_broken_by(const std::function<void()>& action) {
  const descriptor captured(::memfd_create("stderr", MFD_CLOEXEC));
  const descriptor original(::dup(STDERR_FILENO));
  ::dup2(captured.get(), STDERR_FILENO);
  // Use a new thread, because the device does not print the same line twice in a row on one thread.
  std::thread(action).join();
  ::dup2(original.get(), STDERR_FILENO);

  std::string text(4096, '\0');
  text.resize(static_cast<std::size_t>(::pread(captured.get(), text.data(), text.size(), 0)));
  const std::string start = "softnic: rule ";
  if (!text.starts_with(start) || text.find("ERROR") != std::string::npos) return text;
  return text.substr(start.size(), text.find(':', start.size()) - start.size());
}

void use_device(const std::string& setup) { ::setenv(softnic::setup_variable, setup.c_str(), 1); }

void use_host(const shape& wanted) {
  use_device(wanted.setup);
  if (wanted.rank) {
    ::setenv("PMI_RANK", std::to_string(*wanted.rank).c_str(), 1);
  } else {
    ::unsetenv("PMI_RANK");
  }
}

device_file::device_file(const char* variable) : variable_(variable) {
  ::setenv(variable_, path_.c_str(), 1);
}

device_file::~device_file() { ::unsetenv(variable_); }

std::string device_file::contents() const {
  std::ostringstream text;
  text << std::ifstream(path_).rdbuf();
  return text.str();
}

trace_file::trace_file() : device_file(softnic::trace_variable) {}

std::vector<std::string> trace_file::operator[](const std::string& event) const {
  const std::string start = event + " pid=" + std::to_string(::getpid()) + ' ';
  std::vector<std::string> found;
  for (const std::string& line : support::lines(contents())) {
    if (line.starts_with(start)) found.push_back(line.substr(start.size()));
  }
  return found;
}

end::end(const shape& wanted)
    : device(open_port(wanted)),
      pd(own(ibv_alloc_pd(device.context.get()), "allocate a PD")),
      memory(pd.get(), memory_bytes, wanted.rights),
      channel(own(ibv_create_comp_channel(pd->context), "create a channel")),
      cq(own(ibv_create_cq(pd->context, wanted.cq_entries, this, channel.get(), 0), "create a CQ")),
      qp(try_create_qp({pd.get(), cq.get(), cq.get(), wanted.type, wanted.depth, wanted.depth, 64,
                        wanted.extended_operations})) {
  if (!qp) fail_to("create a QP");
  make_nonblocking(channel->fd);
  make_nonblocking(pd->context->async_fd);
}

ibv_qp_attr end::attributes() const {
  ibv_qp_attr values{};
  values.port_num = values.ah_attr.port_num = device.number;
  values.qkey = datagram_qkey;
  values.qp_access_flags = all_rights;
  values.path_mtu = IBV_MTU_1024;
  values.dest_qp_num = peer->qp->qp_num;
  values.ah_attr.dlid = peer->device.link.lid;
  if (device.ethernet()) {
    values.ah_attr.is_global = 1;
    values.ah_attr.grh.sgid_index = 5;
    ibv_query_gid(peer->pd->context, peer->device.number, 5, &values.ah_attr.grh.dgid);
  }
  values.max_rd_atomic = values.max_dest_rd_atomic = 4;
  values.min_rnr_timer = 1;
  values.timeout = 8;
  values.retry_cnt = values.rnr_retry = 7;
  return values;
}

int end::mask_for(ibv_qp_state state) const {
  constexpr int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  constexpr int responder = path | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  constexpr int timed = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT;
  constexpr int requester = timed | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  constexpr int identity = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  const std::map<ibv_qp_type, std::array<int, 3>> steps{
      {IBV_QPT_RC, {identity, responder, requester}},
      {IBV_QPT_UC, {identity, path, IBV_QP_SQ_PSN}},
      {IBV_QPT_UD, {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN}},
      {IBV_QPT_RAW_PACKET, {IBV_QP_PORT, 0, 0}},
      {IBV_QPT_XRC_SEND, {identity, path, requester}},
      {IBV_QPT_XRC_RECV, {identity, responder, timed}},
  };
  if (state < IBV_QPS_INIT || state > IBV_QPS_RTS) return IBV_QP_STATE;
  return IBV_QP_STATE | steps.at(qp->qp_type).at(state - IBV_QPS_INIT);
}

int end::move_to(ibv_qp_state state, ibv_qp_attr values, std::optional<int> mask) const {
  values.qp_state = state;
  return ibv_modify_qp(qp.get(), &values, mask.value_or(mask_for(state)));
}

void end::make_ready(const std::function<void(ibv_qp_attr&)>& change) {
  ibv_qp_attr values = attributes();
  if (change) change(values);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
    check_code(move_to(state, values), "connect");
  if (qp->qp_type == IBV_QPT_UD)
    peer_handle = own(ibv_create_ah(pd.get(), &values.ah_attr), "create an AH");
}

ibv_sge end::segment(std::uint32_t length, std::uint32_t offset) const {
  return {reinterpret_cast<std::uintptr_t>(memory.data()) + offset, length, memory.lkey()};
}

request end::make(ibv_wr_opcode opcode, std::uint32_t length) const {
  request work{};
  work.wr_id = 42;
  work.opcode = opcode;
  work.send_flags = IBV_SEND_SIGNALED;
  work.num_sge = 1;
  work.segment = segment(length);
  if (qp->qp_type == IBV_QPT_UD) {
    work.wr.ud = {peer_handle.get(), peer->qp->qp_num, datagram_qkey};
  } else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
    work.wr.atomic = {peer->segment(0).addr, 0, 0, peer->memory.rkey()};
  } else {
    work.wr.rdma = {peer->segment(0).addr, peer->memory.rkey()};
  }
  return work;
}

int end::post(request work) const {
  if (work.sg_list == nullptr) work.sg_list = &work.segment;
  ibv_send_wr* rejected = nullptr;
  return ibv_post_send(qp.get(), &work, &rejected);
}

int end::post_receive(ibv_sge into) const {
  ibv_recv_wr work{7, nullptr, &into, 1};
  ibv_recv_wr* rejected = nullptr;
  return ibv_post_recv(qp.get(), &work, &rejected);
}

std::optional<ibv_wc> end::poll() const {
  ibv_wc completion{};
  return ibv_poll_cq(cq.get(), 1, &completion) == 1 ? std::optional(completion) : std::nullopt;
}

ibv_wc end::await() const {
  std::optional<ibv_wc> completion;
  support::eventually([&] { return (completion = poll()).has_value(); }, std::chrono::seconds(5));
  ibv_wc none{};
  none.status = IBV_WC_RESP_TIMEOUT_ERR;
  return completion.value_or(none);
}

ibv_wc_status end::carry_out(const request& work) const {
  return post(work) == 0 ? await().status : IBV_WC_FATAL_ERR;
}

std::optional<ibv_event_type> end::next_event() const {
  ibv_async_event event{};
  if (ibv_get_async_event(pd->context, &event) != 0) return std::nullopt;
  ibv_ack_async_event(&event);
  return event.event_type;
}

}  // namespace rig
