// What each verb does to memory, and the rules for keys, bounds and rights.

#include <algorithm>
#include <array>
#include <cstring>

#include "rig.hpp"

using namespace rig;

namespace {

std::uint64_t word_of(const end& side) {
  std::uint64_t word = 0;
  std::memcpy(&word, side.memory.data(), sizeof word);
  return word;
}

std::ptrdiff_t count_of(const end& side, int value) {
  return std::ranges::count(side.bytes(), static_cast<std::byte>(value));
}

}  // namespace

TEST_CASE("sends, writes and reads move exactly their bytes") {
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    const connected c;
    const bool read = opcode == IBV_WR_RDMA_READ;
    std::ranges::fill((read ? c.b : c.a).bytes(), std::byte{9});
    REQUIRE(c.b.post_receive() == 0);
    CHECK(c.a.carry_out(c.a.make(opcode, 5000)) == IBV_WC_SUCCESS);
    CHECK(count_of(read ? c.a : c.b, 9) == 5000);
    CHECK(c.b.poll().has_value() == (opcode == IBV_WR_SEND));
  }
}

TEST_CASE("atomics return the old value, and swap only on a match") {
  const connected c;
  request add = c.a.make(IBV_WR_ATOMIC_FETCH_AND_ADD);
  add.wr.atomic.compare_add = 5;
  request swap = c.a.make(IBV_WR_ATOMIC_CMP_AND_SWP);
  swap.wr.atomic.compare_add = 10;
  swap.wr.atomic.swap = 77;
  struct step {
    const request& work;
    std::uint64_t fetched, left;
  };
  for (const step& next : {step{add, 0, 5}, {swap, 5, 5}, {add, 5, 10}, {swap, 10, 77}}) {
    CHECK(c.a.carry_out(next.work) == IBV_WC_SUCCESS);
    CHECK(word_of(c.a) == next.fetched);
    CHECK(word_of(c.b) == next.left);
  }
}

TEST_CASE("receive-size: a datagram lands 40 bytes in, and they count") {
  const connected c({.setup = "profile=bnxt", .type = IBV_QPT_UD});
  c.a.bytes()[0] = std::byte{9};
  REQUIRE(c.b.post_receive(c.b.segment(48)) == 0);
  REQUIRE(c.a.carry_out(c.a.make(IBV_WR_SEND)) == IBV_WC_SUCCESS);
  const ibv_wc got = c.b.await();
  CHECK(got.byte_len == 48);
  CHECK(got.src_qp == c.a.qp->qp_num);
  CHECK(got.wc_flags == IBV_WC_GRH);
  CHECK(c.b.bytes()[40] == std::byte{9});

  REQUIRE(c.b.post_receive(c.b.segment(47)) == 0);
  CHECK_BREAKS("receive-size", c.a.carry_out(c.a.make(IBV_WR_SEND)) == IBV_WC_SUCCESS);
  CHECK(c.b.await().status == IBV_WC_LOC_LEN_ERR);
}

TEST_CASE("remote-access: key, bounds, and the rights of both region and queue pair") {
  const auto check = [](const connected& c, const request& work) {
    std::ranges::fill(c.a.bytes(), std::byte{9});
    CHECK_BREAKS("remote-access", c.a.carry_out(work) == IBV_WC_REM_ACCESS_ERR);
    CHECK(count_of(c.b, 9) == 0);
    CHECK(c.b.next_event() == IBV_EVENT_QP_ACCESS_ERR);
  };
  for (const auto& spoil : std::initializer_list<std::function<void(request&)>>{
           [](request& r) { ++r.wr.rdma.rkey; }, [](request& r) { r.wr.rdma.rkey += 1 << 16; },
           [](request& r) { --r.wr.rdma.remote_addr; },
           [](request& r) { r.wr.rdma.remote_addr += memory_bytes - 7; },
           [](request& r) { r.wr.rdma.remote_addr = ~std::uint64_t{3}; }}) {
    const connected c;
    request work = c.a.make(IBV_WR_RDMA_WRITE);
    spoil(work);
    check(c, work);
  }
  for (const ibv_wr_opcode opcode :
       {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    const connected region({.rights = IBV_ACCESS_LOCAL_WRITE});
    check(region, region.a.make(opcode));
    const connected queue_pair({}, {}, [](auto& v) { v.qp_access_flags = 0; });
    check(queue_pair, queue_pair.a.make(opcode));
  }
}

TEST_CASE("local-access, receive-access and local-write: local memory is checked too") {
  const connected beyond;
  CHECK_BREAKS("local-access", beyond.a.carry_out(beyond.a.make(
                                   IBV_WR_RDMA_WRITE, memory_bytes + 1)) == IBV_WC_LOC_PROT_ERR);
  const connected read_only({.rights = IBV_ACCESS_REMOTE_READ});
  CHECK_BREAKS("local-access",
               read_only.a.carry_out(read_only.a.make(IBV_WR_RDMA_READ)) == IBV_WC_LOC_PROT_ERR);

  const connected c;
  REQUIRE(c.b.post_receive(c.b.segment(memory_bytes, 1)) == 0);
  CHECK_BREAKS("receive-access", c.a.carry_out(c.a.make(IBV_WR_SEND)) == IBV_WC_REM_OP_ERR);
  CHECK(c.b.await().status == IBV_WC_LOC_PROT_ERR);
  CHECK_BREAKS("local-write", ibv_reg_mr_iova2(c.a.pd.get(), c.a.memory.data(), 8, 0,
                                               IBV_ACCESS_REMOTE_WRITE) == nullptr);
}

TEST_CASE("message-size: nothing longer than max_msg_sz") {
  const connected c;
  const std::uint32_t too_long = c.a.device.link.max_msg_sz + 1;
  const registered_buffer huge(c.a.pd.get(), too_long, IBV_ACCESS_LOCAL_WRITE);
  request work = c.a.make(IBV_WR_SEND);
  work.segment = {reinterpret_cast<std::uintptr_t>(huge.data()), too_long, huge.lkey()};
  CHECK_BREAKS("message-size", c.a.carry_out(work) == IBV_WC_LOC_LEN_ERR);
}

TEST_CASE("atomic and opcode: only what the connection and the device have") {
  const connected c;
  CHECK_BREAKS("atomic", c.a.post(c.a.make(IBV_WR_ATOMIC_FETCH_AND_ADD, 16)) == EINVAL);
  request misaligned = c.a.make(IBV_WR_ATOMIC_FETCH_AND_ADD);
  misaligned.wr.atomic.remote_addr += 4;
  CHECK_BREAKS("atomic", c.a.carry_out(misaligned) == IBV_WC_REM_INV_REQ_ERR);
  const connected uc({.type = IBV_QPT_UC});
  CHECK_BREAKS("opcode", uc.a.post(uc.a.make(IBV_WR_RDMA_READ)) == EINVAL);
  const connected ud({.type = IBV_QPT_UD});
  CHECK_BREAKS("opcode", ud.a.post(ud.a.make(IBV_WR_RDMA_WRITE)) == EINVAL);
}

TEST_CASE("inline and segments: sizes, opcodes, and each provider's error number") {
  for (const auto& [setup, code] : {std::pair{"", ENOMEM}, {"profile=qedr", -EINVAL}}) {
    const connected c({.setup = setup});
    request work = c.a.make(IBV_WR_RDMA_WRITE, 65);
    work.send_flags |= IBV_SEND_INLINE;
    CHECK_BREAKS("inline", c.a.post(work) == code);
    work.segment = {work.segment.addr, 64, 0};  // Inline data needs no valid lkey.
    CHECK(c.a.carry_out(work) == IBV_WC_SUCCESS);
    work.opcode = IBV_WR_RDMA_READ;
    CHECK_BREAKS("inline", std::abs(c.a.post(work)) == EINVAL);
  }
  const connected c;
  CHECK_BREAKS("segments", c.a.post(c.a.make(IBV_WR_RDMA_WRITE, 0)) == EINVAL);
  std::array two{c.a.segment(8), c.a.segment(8)};
  request work = c.a.make(IBV_WR_RDMA_WRITE);
  work.sg_list = two.data();
  work.num_sge = 2;
  CHECK_BREAKS("segments", c.a.post(work) == EINVAL);
  work.num_sge = 0;
  CHECK(c.a.carry_out(work) == IBV_WC_SUCCESS);
}

TEST_CASE("a seeded device reads a buffer late, but inline data at once") {
  const connected c({.setup = "seed=1"});
  for (const bool is_inline : {false, true}) {
    int late = 0;
    for (int round = 0; round < 20; ++round) {
      request work = c.a.make(IBV_WR_RDMA_WRITE);
      if (is_inline) work.send_flags |= IBV_SEND_INLINE;
      c.a.bytes()[0] = std::byte{1};
      REQUIRE(c.a.post(work) == 0);
      c.a.bytes()[0] = std::byte{2};
      REQUIRE(c.a.await().status == IBV_WC_SUCCESS);
      late += c.b.bytes()[0] == std::byte{2} ? 1 : 0;
    }
    CHECK((late > 0) == !is_inline);
  }
}

TEST_CASE("a seeded device lets a write overtake a read, unless it is fenced") {
  const connected c({.setup = "seed=1"});
  for (const bool fenced : {false, true}) {
    int overtaken = 0;
    for (int round = 0; round < 20; ++round) {
      c.b.bytes()[0] = std::byte{1};
      c.a.bytes()[64] = std::byte{2};
      request write = c.a.make(IBV_WR_RDMA_WRITE);
      write.segment.addr += 64;
      write.sg_list = &write.segment;
      if (fenced) write.send_flags |= IBV_SEND_FENCE;
      request read = c.a.make(IBV_WR_RDMA_READ);
      read.next = &write;
      REQUIRE(c.a.post(read) == 0);
      CHECK(c.a.await().opcode == IBV_WC_RDMA_READ);
      CHECK(c.a.await().opcode == IBV_WC_RDMA_WRITE);
      overtaken += c.a.bytes()[0] == std::byte{2} ? 1 : 0;
    }
    CHECK((overtaken > 0) == !fenced);
  }
}
