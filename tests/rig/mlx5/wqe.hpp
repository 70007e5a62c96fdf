#pragma once
// Reads and checks a send WQE. Every field is big-endian.

#include <endian.h>
#include <infiniband/mlx5dv.h>
#include <rdma/mlx5-abi.h>

#include "../model/dma.hpp"

namespace rig::mlx5 {

inline constexpr u32 segment_size = 16;
inline constexpr u32 block_size = 64;

/// The first 8 bytes of a control segment, which are also what a doorbell writes.
struct wqe_header {
  u8 modifier = 0;
  u16 index = 0;
  u8 opcode = 0;
  u32 qp_number = 0;
  u8 segments = 0;

  static wqe_header of(byte_view wqe) {
    const u64 word = be64toh(load<u64>(wqe));
    return {static_cast<u8>(word >> 56), static_cast<u16>(word >> 40), static_cast<u8>(word >> 32),
            static_cast<u32>(word) >> 8, static_cast<u8>(word)};
  }

  /// Even a WQE whose size is malformed takes a block.
  [[nodiscard]] u32 blocks() const { return std::max(1U, ((segments & 0x3fU) + 3) / 4); }
};

struct work_request {
  u8 opcode = 0;
  bool signalled = false;
  bool solicited = false;
  u32 immediate = 0;  ///< Still big-endian.
  u16 lid = 0;
  u32 qp_number = 0;
  u64 key = 0;  ///< UD's Q_Key, or DC's access key.
  u32 srq_number = 0;
  sge remote;
  u64 swap_or_add = 0;
  u64 compare = 0;
  sge_list local;
  byte_vector inline_data;

  [[nodiscard]] bool is_send() const {
    return opcode == MLX5_OPCODE_SEND || opcode == MLX5_OPCODE_SEND_IMM;
  }
  [[nodiscard]] bool is_write() const {
    return opcode == MLX5_OPCODE_RDMA_WRITE || opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
  }
  [[nodiscard]] bool is_atomic() const {
    return opcode == MLX5_OPCODE_ATOMIC_FA || opcode == MLX5_OPCODE_ATOMIC_CS;
  }
  [[nodiscard]] bool fetches() const { return opcode == MLX5_OPCODE_RDMA_READ || is_atomic(); }
  [[nodiscard]] bool takes_receive() const {
    return is_send() || opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
  }
  [[nodiscard]] u64 length() const { return inline_data.size() + total_length(local); }
};

inline sge to_sge(const mlx5_wqe_data_seg& segment) {
  return {be64toh(segment.addr), be32toh(segment.byte_count), be32toh(segment.lkey)};
}

struct malformed_wqe {
  const char* problem;
};

class wqe_parser {
 public:
  /// Throws malformed_wqe. `wqe` is whole blocks, from this producer index.
  static work_request parse(const queue_pair& qp, byte_view wqe, u16 index) {
    wqe_parser parser(qp, wqe);
    parser.read_control(index);
    if (parser.request_.opcode == MLX5_OPCODE_NOP) return parser.request_;
    parser.check_opcode();
    parser.read_destination();
    parser.read_remote_operands();
    parser.read_data();
    return parser.request_;
  }

 private:
  wqe_parser(const queue_pair& qp, byte_view wqe) : qp_(qp), rest_(wqe) {}

  static void check(bool holds, const char* problem) {
    if (!holds) throw malformed_wqe{problem};
  }

  byte_view take(std::size_t bytes) {
    check(bytes <= rest_.size(), "its size leaves out a segment that it needs");
    const byte_view taken = rest_.first(bytes);
    rest_ = rest_.subspan(bytes);
    return taken;
  }

  template <class Segment>
  Segment take() {
    return load<Segment>(take(sizeof(Segment)));
  }

  void read_control(u16 index) {
    const wqe_header header = wqe_header::of(rest_);
    check(header.index == index, "its index is not the producer index");
    check(header.qp_number == qp_.number(), "its QP number is another QP's");
    check(header.segments >= 1 && header.segments <= 0x3f, "its size is not 1 to 63 segments");
    check(header.modifier == 0, "its opcode modifier is not zero");
    rest_ = rest_.first(std::size_t{header.segments} * segment_size);

    const auto control = take<mlx5_wqe_ctrl_seg>();
    constexpr u32 known_flags = MLX5_WQE_CTRL_CQ_UPDATE | MLX5_WQE_CTRL_SOLICITED |
                                MLX5_WQE_CTRL_FENCE | MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE;
    check((control.fm_ce_se & ~known_flags) == 0, "a reserved flag is set");
    check(control.signature == 0 || (qp_.flags & MLX5_QP_FLAG_SIGNATURE) != 0,
          "its signature is not zero");
    // perftest 4.5 counts streams up on a DCI that has none, so such a DCI must ignore the field.
    const bool ignores_stream =
        qp_.type == transport::dci && (qp_.flags & MLX5_QP_FLAG_DCI_STREAM) == 0;
    check(ignores_stream || be16toh(control.dci_stream_channel_id) < qp_.dci_streams,
          "the QP has no such stream");
    request_.opcode = header.opcode;
    request_.signalled = control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
    request_.solicited = control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
    request_.immediate = control.imm;
  }

  void check_opcode() const {
    check(request_.is_send() || (request_.is_write() && qp_.type != transport::ud) ||
              (request_.fetches() && qp_.is_reliable()),
          "the QP's transport has no such opcode");
  }

  void read_destination() {
    request_.lid = qp_.attributes.ah_attr.dlid;
    request_.qp_number = qp_.attributes.dest_qp_num;
    if (qp_.type == transport::xrc_send)
      request_.srq_number = be32toh(load<u32>(take(segment_size)));
    if (qp_.type != transport::ud && qp_.type != transport::dci) return;
    const auto address = take<mlx5_wqe_av>();
    check((be32toh(address.dqp_dct) & 0xff000000) == MLX5_EXTENDED_UD_AV,
          "its address vector is not marked as extended");
    request_.lid = be16toh(address.rlid);
    request_.qp_number = be32toh(address.dqp_dct) & 0xffffff;
    request_.key =
        qp_.type == transport::dci ? be64toh(address.key.dc_key) : be32toh(address.key.qkey.qkey);
  }

  void read_remote_operands() {
    if (request_.is_send()) return;
    const auto remote = take<mlx5_wqe_raddr_seg>();
    check(remote.reserved == 0, "the reserved bytes after its rkey are not zero");
    request_.remote = {.address = be64toh(remote.raddr), .key = be32toh(remote.rkey)};
    if (!request_.is_atomic()) return;
    const auto operands = take<mlx5_wqe_atomic_seg>();
    request_.swap_or_add = be64toh(operands.swap_add);
    request_.compare = be64toh(operands.compare);
  }

  void read_data() {
    const u32 first_word = be32toh(load<u32>(rest_));
    if (first_word & MLX5_INLINE_SEG) {
      check(!request_.fetches(), "a read or an atomic has inline data");
      take(sizeof first_word);
      const byte_view data = take(first_word & ~u32{MLX5_INLINE_SEG});
      check(rest_.size() < segment_size, "its size goes beyond its inline data");
      request_.inline_data.assign(data.begin(), data.end());
      rest_ = {};
    }
    while (!rest_.empty()) {
      const sge entry = request_.local.emplace_back(to_sge(take<mlx5_wqe_data_seg>()));
      check(entry.length != 0, "a data segment has length 0, which means 2 GiB");
    }
    check(!request_.is_atomic() || request_.length() == 8, "an atomic's data is not 8 bytes");
    request_.remote.length = static_cast<u32>(request_.length());
  }

  const queue_pair& qp_;
  byte_view rest_;
  work_request request_;
};

}  // namespace rig::mlx5
