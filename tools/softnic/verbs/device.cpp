// Listing, querying, opening and closing devices.

#include "softnic/verbs/device.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <string>

#include "common/launcher.hpp"
#include "softnic/model/parse_setup.hpp"
#include "softnic/verbs/cq.hpp"
#include "softnic/verbs/flow.hpp"
#include "softnic/verbs/null.hpp"
#include "softnic/verbs/port.hpp"
#include "softnic/verbs/qp.hpp"
#include "softnic/verbs/srq.hpp"
#include "softnic/verbs/thread_domain.hpp"
#include "softnic/verbs/xrc.hpp"

namespace softnic {
namespace {

struct registry {
  std::recursive_mutex mutex;
  std::list<device> devices;
  std::map<std::pair<std::string, int>, std::vector<device*>> by_setup_and_rank;
  std::set<context*> contexts;
  std::map<const device*, counter_totals> closed_totals;
  bool has_flapped = false;
};

device make_device(const setup& config, const nic_model& nic) {
  device made{
      {},
      nic,
      config,
      config.nic->has_rails ? std::vector{rail_port_of(nic)} : ports_of(nic.hardware, nic.index)};
  if (config.foreign_gids == 1U) std::ranges::for_each(made.ports, add_foreign_gids);
  made.node_type = made.iwarp() ? IBV_NODE_RNIC : IBV_NODE_CA;
  made.transport_type = made.iwarp() ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
  const std::string name = "soft" + std::to_string(nic.index);
  name.copy(made.name, sizeof made.name - 1);
  name.copy(made.dev_name, sizeof made.dev_name - 1);
  ("/sys/class/infiniband/" + name).copy(made.ibdev_path, sizeof made.ibdev_path - 1);
  return made;
}

int query_device(ibv_context* base, const ibv_query_device_ex_input* /*input*/,
                 ibv_device_attr_ex* attributes, std::size_t size) {
  const profile& nic = context::of(base).nic();
  ibv_device_attr_ex limits{};
  ibv_query_device(base, &limits.orig_attr);
  limits.device_cap_flags_ex = limits.orig_attr.device_cap_flags;
  limits.phys_port_cnt_ex = limits.orig_attr.phys_port_cnt;
  if (nic.has_on_demand_paging) {
    constexpr std::uint32_t ud =
        IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
    constexpr std::uint32_t uc =
        IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE;
    constexpr std::uint32_t rc = ud | uc | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
    limits.odp_caps = {IBV_ODP_SUPPORT, {rc, uc, ud}};
    limits.xrc_odp_caps = rc;
  }
  if (nic.has_raw_packets)
    limits.packet_pacing_caps = {min_rate_kbps, max_rate_kbps, 1U << IBV_QPT_RAW_PACKET};
  std::memset(attributes, 0, size);
  std::memcpy(attributes, &limits, std::min(size, sizeof limits));
  return 0;
}

void install_operations(context& ctx) {
  ctx.sz = sizeof(verbs_context);
  ctx.query_port = query_port;
  ctx.query_device_ex = query_device;
  ctx.create_qp_ex = create_qp;
  ctx.ibv_create_flow = create_flow;
  ctx.ibv_destroy_flow = destroy_flow;
  ctx.modify_qp_rate_limit = modify_rate_limit;
  ctx.open_xrcd = open_xrc_domain;
  ctx.close_xrcd = close_xrc_domain;
  ctx.create_srq_ex = create_xrc_srq;
  ctx.get_srq_num = get_srq_number;
  if (ctx.nic().has_extended_cqs) ctx.create_cq_ex = create_extended_cq;
  if (ctx.nic().has_thread_domains) {
    ctx.alloc_td = alloc_thread_domain;
    ctx.dealloc_td = dealloc_thread_domain;
    ctx.alloc_parent_domain = alloc_parent_domain;
  }
  ctx.base().abi_compat = __VERBS_ABI_IS_EXTENDED;
  ibv_context_ops& ops = ctx.base().ops;
  ops.post_send = post_send;
  ops.post_recv = post_recv;
  ops.post_srq_recv = post_srq_recv;
  ops.poll_cq = poll_cq;
  ops.req_notify_cq = req_notify_cq;
  if (ctx.nic().moves_nothing) null::install(ops);
}

/// No data arrives on the null profile, so verbench must not look for it. Another profile in the
/// same process gets the check back. Call this with the registry's mutex held.
void set_data_check(const std::vector<device*>& devices) {
  static bool skipping = false;
  const bool skip = !devices.empty() && devices.front()->nic().moves_nothing;
  if (std::exchange(skipping, skip) != skip)
    ::setenv("VERBENCH_SKIP_DATA_CHECK", skip ? "1" : "0", 1);
}

}  // namespace

const std::vector<device*>& current_devices() {
  const char* text = std::getenv(setup_variable);
  auto& known = singleton<registry>();
  const std::scoped_lock lock(known.mutex);
  const int rank = verbench::tools::rank_from_launcher().value_or(0);
  const auto [entry, is_new] =
      known.by_setup_and_rank.try_emplace({text != nullptr ? text : "", rank});
  if (!is_new) {
    set_data_check(entry->second);
    return entry->second;
  }
  try {
    const setup config = parse_setup(entry->first.first);
    for (const nic_model& nic : nics_of_host(config, host_of_rank(config, rank)))
      entry->second.push_back(&known.devices.emplace_back(make_device(config, nic)));
  } catch (const std::invalid_argument& problem) {
    warn_once(std::string(setup_variable) + ": " + problem.what());
  }
  set_data_check(entry->second);
  return entry->second;
}

void for_each_context(const std::function<void(context&)>& visit) {
  auto& known = singleton<registry>();
  const std::scoped_lock lock(known.mutex);
  for (context* each : known.contexts) visit(*each);
}

counter_totals totals_of(const device& model, std::uint32_t port) {
  auto& known = singleton<registry>();
  const std::scoped_lock lock(known.mutex);
  counter_totals totals = known.closed_totals[&model];
  for (const context* each : known.contexts) {
    if (each->model == &model) add_to(totals, each->self->header().port(port).counters);
  }
  return totals;
}

std::shared_ptr<node> context::find_node(std::uint32_t number) {
  if (number == self->number()) return self;
  const std::scoped_lock lock(mutex);
  if (const auto known = peers.find(number); known != peers.end() && known->second->alive())
    return known->second;
  // Drop dead peers, because a long-lived device, such as rdma_cm's, would collect them forever.
  std::erase_if(peers, [](const auto& peer) { return !peer.second->alive(); });
  self->close_dead_connections();
  std::shared_ptr<node> found = node::attach(number);
  if (found) peers[number] = found;
  return found;
}

}  // namespace softnic

using softnic::context;

softnic::posted_wrs* softnic_posted_wrs() {
  static constinit softnic::posted_wrs posted{};
  return &posted;
}

ibv_device** ibv_get_device_list(int* num_devices) {
  const auto& devices = softnic::current_devices();
  auto** list = new ibv_device* [devices.size() + 1] {};
  std::ranges::copy(devices, list);
  if (num_devices != nullptr) *num_devices = static_cast<int>(devices.size());
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

int ibv_get_device_index(ibv_device* device) {
  return static_cast<softnic::device*>(device)->index;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  const softnic::device& model = *softnic::context::of(context).model;
  const softnic::profile& nic = model.nic();
  ibv_device_attr& limits = *device_attr = {};
  model.firmware.copy(limits.fw_ver, sizeof limits.fw_ver - 1);
  limits.node_guid = limits.sys_image_guid = ibv_get_device_guid(context->device);
  limits.max_mr_size = ~std::uint64_t{0};
  limits.page_size_cap = ~std::uint64_t{0xfff};
  limits.vendor_id = nic.vendor_id;
  limits.vendor_part_id = model.part_id;
  limits.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN;
  if (nic.has_xrc) limits.device_cap_flags |= IBV_DEVICE_XRC;
  if (nic.has_raw_packets) limits.device_cap_flags |= IBV_DEVICE_MANAGED_FLOW_STEERING;
  limits.max_qp = softnic::max_queue_pairs;
  limits.max_qp_wr = softnic::max_queue_depth;
  limits.max_sge = softnic::max_sges;
  limits.max_sge_rd = nic.read_sges;
  limits.max_cq = limits.max_pd = limits.max_ah = 1 << 16;
  limits.max_cqe = nic.max_cqe;
  limits.max_mr = softnic::max_mrs;
  limits.max_qp_rd_atom = nic.responder_reads;
  limits.max_qp_init_rd_atom = nic.initiator_reads;
  limits.max_res_rd_atom = limits.max_qp * nic.responder_reads;
  limits.atomic_cap = nic.has_atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE;
  if (nic.has_srq) {
    limits.max_srq = 1 << 16;
    limits.max_srq_wr = softnic::max_queue_depth;
    limits.max_srq_sge = softnic::max_sges;
  }
  if (nic.has_ud) {
    limits.max_mcast_grp = limits.max_mcast_qp_attach = limits.max_total_mcast_qp_attach =
        softnic::max_attachments;
  }
  limits.max_pkeys = softnic::partition_keys.size();
  limits.phys_port_cnt = static_cast<std::uint8_t>(model.ports.size());
  return 0;
}

ibv_context* ibv_open_device(ibv_device* device) {
  auto ctx = std::make_unique<context>();
  ctx->model = static_cast<softnic::device*>(device);
  ctx->self = softnic::node::create();
  if (!ctx->self || !ctx->events.open()) return nullptr;
  ctx->random.seed(ctx->model->config.seed.value_or(1));
  ctx->base().device = device;
  ctx->base().cmd_fd = -1;
  ctx->base().async_fd = ctx->events.read_end.get();
  ctx->base().num_comp_vectors = 4;
  softnic::install_operations(*ctx);

  softnic::node_header& shared = ctx->self->header();
  shared.event_fd = ctx->events.write_end.get();
  for (std::uint32_t number = 1; ctx->model->has_port(number); ++number) {
    shared.port(number).identity = ctx->model->port(number);
    shared.port(number).link = ctx->model->link;
    shared.port(number).active = ctx->model->hardware.active;
  }
  shared.mpi_rank = static_cast<std::uint64_t>(verbench::tools::rank_from_launcher().value_or(0));
  shared.gpu_writes_left =
      static_cast<std::int64_t>(ctx->model->config.drop_gpu_writes_after.value_or(0));
  shared.has_atomics = ctx->nic().has_atomics;
  shared.places_last_byte_last = ctx->nic().places_last_byte_last;

  if (ctx->model->link.flaps.ever()) softnic::report_flaps(*ctx);

  softnic::trace("open", {{"device", std::string_view(device->name)}});

  auto& known = softnic::singleton<softnic::registry>();
  const std::scoped_lock lock(known.mutex);
  known.contexts.insert(ctx.get());
  if (ctx->model->config.flap == 1U && !std::exchange(known.has_flapped, true))
    softnic::raise_event(*ctx->self,
                         {.element = {.port_num = 1}, .event_type = IBV_EVENT_PORT_ERR});
  return &ctx.release()->base();
}

int ibv_close_device(ibv_context* context) {
  const std::unique_ptr<softnic::context> closing(&context::of(context));
  for (softnic::shared_port& port : closing->self->header().ports) port.active = false;
  auto& known = softnic::singleton<softnic::registry>();
  const std::scoped_lock lock(known.mutex);
  known.contexts.erase(closing.get());
  if (closing->nic().has_rails)
    add_to(known.closed_totals[closing->model], closing->self->header().port(1).counters);
  return 0;
}
