#pragma once
// EFA's WQEs and CQEs, which no installed header describes. Every field is little-endian.

#include <array>

#include "../model/dma.hpp"

namespace rig::efa {

enum class operation : u8 { send, read, write };

/// A CQE's status, which libefa passes on as `vendor_err`.
enum class status : u8 {
  ok = 0,
  flushed = 1,
  internal_error = 2,
  invalid_ah = 4,
  invalid_lkey = 5,
  too_long = 6,
  remote_bad_address = 7,
  remote_bad_qp = 9,
  remote_no_receive = 10,
  remote_too_short = 11,
  remote_bad_status = 12,
  remote_unknown_peer = 14,
  remote_feature_mismatch = 18,
};

/// The device's capabilities, as the kernel numbers them.
namespace capability {
inline constexpr u32 read = 1 << 0;
inline constexpr u32 rnr_retry = 1 << 1;
inline constexpr u32 cq_events = 1 << 2;
inline constexpr u32 write = 1 << 5;
inline constexpr u32 unsolicited_write = 1 << 6;
}  // namespace capability

/// A QP's creation flag: writes with an immediate take no receive.
inline constexpr u32 unsolicited_writes = 1 << 0;

inline constexpr u32 max_send_size = 8928;
inline constexpr u32 max_rdma_size = 1 << 30;

struct buffer_descriptor {
  u32 length;
  u32 key;
  u64 address;

  [[nodiscard]] sge to_sge() const { return {address, length, key}; }
};

struct send_wqe {
  u16 request_id;
  operation opcode : 4;
  bool has_immediate : 1;
  bool is_inline : 1;
  bool has_extension : 1;
  bool is_wqe : 1;
  bool on_odd_lap : 1;
  u8 reserved_bit : 1;
  bool is_first : 1;
  bool is_last : 1;
  bool signalled : 1;
  u8 reserved_bits : 3;
  u16 qp_number;
  u16 length;  ///< Of inline data in bytes. Otherwise the number of local buffers.
  u32 immediate;
  u16 ah;
  u16 reserved;
  u32 qkey;
  std::array<u8, 12> padding;
  /// A send's buffers or inline data. For a read or write, the remote and then the local buffer.
  std::array<buffer_descriptor, 2> buffers;
};
static_assert(sizeof(send_wqe) == 64);

/// A receive WR is one of these for each SGE.
struct receive_descriptor {
  u64 address;
  u16 request_id;
  u16 length;
  u32 key : 24;
  u32 reserved : 6;
  bool is_first : 1;
  bool is_last : 1;
};
static_assert(sizeof(receive_descriptor) == 16);

enum class queue_kind : u8 { send = 1, receive = 2 };

/// A CQ of 16-byte CQEs holds only the first half.
struct cqe {
  static constexpr std::size_t lap_byte = 3;

  u16 request_id;
  status outcome;
  bool on_even_lap : 1;
  queue_kind queue : 2;
  bool has_immediate : 1;
  operation opcode : 3;
  bool is_unsolicited : 1;
  u16 qp_number;
  u16 length;
  u16 source_ah;
  u16 source_qp;
  u32 immediate;
  u16 length_high;
  std::array<u8, 14> padding;
};
static_assert(sizeof(cqe) == 32);

}  // namespace rig::efa
