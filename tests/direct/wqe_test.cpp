// libmlx5 is the judge of the direct backend's WQEs. This program runs on the provider rig.
//
// libmlx5 builds a few WQEs in a real QP's ring, and they are then aborted. The direct poster
// builds the same WQEs, from the same index on, in a ring of plain memory. The two must be equal.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/kernel/mlx5/poster.hpp>
#include <verbench/setup/direct_queues.hpp>
#include <verbench/setup/transport/dc.hpp>

namespace {

using namespace verbench;
using namespace verbench::detail;

constexpr std::uint32_t most_inline = 300;
constexpr std::uint32_t depth = 16;
constexpr std::uint32_t wqes_compared = 6;
constexpr std::uint16_t streams = 4;
constexpr std::array verbs{verb_kind::send,        verb_kind::send_imm, verb_kind::write,
                           verb_kind::write_imm,   verb_kind::read,     verb_kind::fetch_add,
                           verb_kind::compare_swap};

struct request {
  verb_kind verb;
  std::uint32_t size;
  bool is_inline;
};

owned<ibv_context> open_first_device() {
  ibv_device** const devices = ibv_get_device_list(nullptr);
  REQUIRE((devices != nullptr && devices[0] != nullptr));
  owned<ibv_context> context = own(ibv_open_device(devices[0]), "open a device");
  ibv_free_device_list(devices);
  REQUIRE(mlx5::drives(context.get()));
  return context;
}

/// A QP that sends to itself through libmlx5.
class judge {
 public:
  explicit judge(connection_kind type) : type_(type) {
    std::iota(bytes_.begin(), bytes_.end(), std::uint8_t{1});
    ibv_port_attr port{};
    REQUIRE(ibv_query_port(context_.get(), 1, &port) == 0);
    ibv_ah_attr route{};
    route.dlid = port.lid;
    route.sl = 3;
    route.port_num = 1;

    qp_init init = qp_init{pd_.get(), cq_.get(), cq_.get()}.smallest(type);
    init.send_slots = depth;
    init.inline_size = most_inline;
    for (const verb_kind verb : verbs)
      init.extended_operations |= traits_of(type).carries(verb) ? extended_operation_of(verb) : 0;
    const qp_attributes attrs{.access = IBV_ACCESS_REMOTE_WRITE};
    if (type == connection_kind::dc) {
      init.log_dci_streams = 2;
      srq_ = create_srq(pd_.get(), 1);
      init.srq = srq_.get();
      dct_ = try_create_dct(init, dc_key);
      connect_qp(dct_.get(), attrs, route, {}, {}, dc::target_masks);
      to.stream_mask = streams - 1;
    }
    qp_ = try_create_qp(init);
    REQUIRE(qp_ != nullptr);
    connect_qp(qp_.get(), attrs, route, {}, {.number = qp_->qp_num},
               dct_ ? std::optional(dc::initiator_masks) : std::nullopt);
    if (traits_of(type).addressing != addressed_by::qp)
      ah_ = own(ibv_create_ah(pd_.get(), &route), "create an address handle");

    to.qp = qp_.get();
    to.send_buffer = reinterpret_cast<std::byte*>(bytes_.data());
    to.lkey = mr_->lkey;
    to.remote = {address_of(&bytes_[2048]), mr_->rkey};
    to.remote_ah = ah_.get();
    to.remote_qpn = (dct_ ? dct_ : qp_)->qp_num;
    to.remote_qkey = datagram_qkey;
    share = {.qps = {&to, 1}, .send_cq = cq_.get(), .receive_cq = cq_.get()};
  }

  /// The Nth of some WQEs, which differ in their addresses, flags, operands and streams.
  void build(request what, std::uint32_t nth, bool signalled) const {
    ibv_qp_ex* const qp = ibv_qp_to_qp_ex(qp_.get());
    const std::uint64_t remote = to.remote.address + (nth * 64UL);
    const std::uint32_t rkey = to.remote.key;
    qp->wr_flags = signalled ? IBV_SEND_SIGNALED : 0;
    switch (what.verb) {
      case verb_kind::mix:
      case verb_kind::send: ibv_wr_send(qp); break;
      case verb_kind::send_imm: ibv_wr_send_imm(qp, immediate_word); break;
      case verb_kind::write: ibv_wr_rdma_write(qp, rkey, remote); break;
      case verb_kind::write_imm: ibv_wr_rdma_write_imm(qp, rkey, remote, immediate_word); break;
      case verb_kind::read: ibv_wr_rdma_read(qp, rkey, remote); break;
      case verb_kind::fetch_add: ibv_wr_atomic_fetch_add(qp, rkey, remote, 1); break;
      case verb_kind::compare_swap: ibv_wr_atomic_cmp_swp(qp, rkey, remote, nth, nth + 1); break;
    }
    if (type_ == connection_kind::ud)
      ibv_wr_set_ud_addr(qp, to.remote_ah, to.remote_qpn, to.remote_qkey);
    if (type_ == connection_kind::dc) {
      mlx5dv_wr_set_dc_addr_stream(mlx5::setters_of(qp), to.remote_ah, to.remote_qpn, dc_key,
                                   static_cast<std::uint16_t>(nth % streams));
    }
    std::byte* const message = to.send_buffer + (nth * 64UL);
    if (what.is_inline) {
      ibv_wr_set_inline_data(qp, message, what.size);
    } else {
      ibv_wr_set_sge(qp, to.lkey, address_of(message), what.size);
    }
  }

  /// Really posts WQEs of three blocks. So each pass round the ring starts at another offset.
  void advance(std::uint32_t wqes) const {
    const bool ud = type_ == connection_kind::ud;
    const request filler{ud ? verb_kind::send : verb_kind::write, 100, true};
    ibv_qp_ex* const qp = ibv_qp_to_qp_ex(qp_.get());
    ibv_wr_start(qp);
    for (std::uint32_t i = 1; i <= wqes; ++i) build(filler, 0, i == wqes);
    REQUIRE(ibv_wr_complete(qp) == 0);
    ibv_wc completion{};
    REQUIRE(ibv_poll_cq(cq_.get(), 1, &completion) == 1);
    REQUIRE(completion.status == IBV_WC_SUCCESS);
  }

  qp_context to;
  thread_share share;

 private:
  connection_kind type_;
  std::vector<std::uint8_t> bytes_ = std::vector<std::uint8_t>(4096);
  owned<ibv_context> context_ = open_first_device();
  owned<ibv_pd> pd_ = own(ibv_alloc_pd(context_.get()), "allocate a PD");
  owned<ibv_mr> mr_ = own(ibv_reg_mr(pd_.get(), bytes_.data(), bytes_.size(),
                                     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
                          "register memory");
  owned<ibv_cq> cq_ = own(ibv_create_cq(context_.get(), depth, nullptr, nullptr, 0), "create a CQ");
  owned<ibv_srq> srq_;
  owned<ibv_ah> ah_;
  owned<ibv_qp> dct_;
  owned<ibv_qp> qp_;
};

template <verb_kind Verb, bool Inline, bool AddressVector>
void build_directly(const mlx5::wqe_template& state) {
  direct_poster<Verb, Inline, AddressVector> posting(state);
  posting.start();
  for (std::uint32_t nth = 0; nth < wqes_compared; ++nth) {
    nth % 3 == 1 ? posting.signal(nth, 0) : posting.unsignal(nth);
    posting.add(nth, {address_of(state.to->send_buffer) + (nth * 64UL), nth});
  }
}

template <std::size_t Index = 0>
void build_directly(request what, const mlx5::wqe_template& state) {
  constexpr verb_kind verb = verbs[Index];
  if constexpr (Index + 1 < verbs.size()) {
    if (what.verb != verb) return build_directly<Index + 1>(what, state);
  }
  const bool addressed = state.to->remote_ah != nullptr;
  if constexpr (!is_read_or_atomic(verb)) {
    if (what.is_inline && addressed) return build_directly<verb, true, true>(state);
    if (what.is_inline) return build_directly<verb, true, false>(state);
  }
  addressed ? build_directly<verb, false, true>(state) : build_directly<verb, false, false>(state);
}

class comparison {
 public:
  explicit comparison(connection_kind type) : type_(type), libmlx5_(type) {
    theirs_ = {queue_.ring, (queue_.mask + 1) * std::size_t{mlx5::block_bytes}};
    // Ours is never cleared, so a field that is left from an earlier WQE shows as a difference.
    ours_.assign(theirs_.size(), std::byte{0xee});
    queue_.ring = ours_.data();
  }

  [[nodiscard]] std::uint32_t ring_blocks() const { return queue_.mask + 1; }

  /// Moves libmlx5's index up to within two blocks of `goal`.
  void advance_to(std::uint32_t goal) {
    while (const std::uint32_t wqes = std::min((goal - index_) / 3, depth)) {
      libmlx5_.advance(wqes);
      index_ += 3 * wqes;
    }
  }

  /// Returns how many requests it compared.
  std::size_t compare_every_request() {
    std::vector<request> requests;
    for (const verb_kind verb : verbs) {
      if (!traits_of(type_).carries(verb)) continue;
      const request by_pointer{verb, is_atomic(verb) ? 8U : 1000U, false};
      requests.insert(requests.end(), 2, by_pointer);  // The second finds the ring filled.
      for (std::uint32_t size = 1; size <= most_inline && !is_read_or_atomic(verb); ++size)
        requests.push_back({verb, size, true});
      requests.push_back(by_pointer);  // Inline WQEs have overwritten the ring since.
    }
    for (const request what : requests) compare(what);
    return requests.size();
  }

 private:
  void compare(request what) {
    std::ranges::fill(theirs_, std::byte{0});  // libmlx5 skips the fields that a verb ignores.
    ibv_qp_ex* const qp = ibv_qp_to_qp_ex(libmlx5_.to.qp);
    ibv_wr_start(qp);
    for (std::uint32_t nth = 0; nth < wqes_compared; ++nth) libmlx5_.build(what, nth, nth % 3 == 1);
    ibv_wr_abort(qp);

    loop_args args;
    args.sends = true;
    args.size = what.size;
    args.inline_size = what.is_inline ? most_inline : 0;
    queue_.produced = index_;
    libmlx5_.to.next_stream = 0;
    build_directly(what, mlx5::wqe_template(libmlx5_.to, 0, args, what.verb));

    std::uint32_t index = index_;
    for (std::uint32_t nth = 0; nth < wqes_compared; ++nth) {
      const std::size_t start = std::size_t{index} * 64;
      const auto segments = std::to_integer<std::uint32_t>(theirs_[(start + 7) % theirs_.size()]);
      REQUIRE(segments >= 2);
      // The bytes that pad inline data to a whole segment mean nothing.
      const std::uint32_t padding = what.is_inline ? (16 - ((4 + what.size) % 16)) % 16 : 0;
      for (std::size_t offset = 0; offset < (segments * 16) - padding; ++offset) {
        const std::size_t at = (start + offset) % theirs_.size();
        if (ours_[at] == theirs_[at]) continue;
        FAIL(fmt::format("{} {}, {} bytes, inline {}: byte {} at index {} is {:#x}, not {:#x}",
                         name(type_), name(what.verb), what.size, what.is_inline, offset, index,
                         unsigned(ours_[at]), unsigned(theirs_[at])));
      }
      index += (segments + 3) / 4;
    }
    REQUIRE(queue_.produced == index);
  }

  connection_kind type_;
  judge libmlx5_;
  direct_queues taken_over_{{&libmlx5_.share, 1}};
  mlx5::send_queue& queue_ = mlx5::rings_of(libmlx5_.to.qp).sends;
  std::span<std::byte> theirs_;
  std::vector<std::byte> ours_;
  std::uint32_t index_ = 0;
};

void check_wqes_of(connection_kind type, std::size_t requests) {
  comparison wqes(type);
  CHECK(wqes.compare_every_request() == requests);
  // Three passes start at each of the ring's last three blocks.
  for (const std::uint32_t wrap :
       {wqes.ring_blocks(), 2 * wqes.ring_blocks(), 3 * wqes.ring_blocks(), 1U << 16}) {
    wqes.advance_to(wrap - 1);
    wqes.compare_every_request();
  }
}

constexpr std::size_t with_data = 3 + most_inline;

}  // namespace

TEST_CASE("RC WQEs equal libmlx5's") { check_wqes_of(connection_kind::rc, (4 * with_data) + 9); }
TEST_CASE("UC WQEs equal libmlx5's") { check_wqes_of(connection_kind::uc, 4 * with_data); }
TEST_CASE("UD WQEs equal libmlx5's") { check_wqes_of(connection_kind::ud, 2 * with_data); }
TEST_CASE("DC WQEs equal libmlx5's") { check_wqes_of(connection_kind::dc, (4 * with_data) + 9); }
