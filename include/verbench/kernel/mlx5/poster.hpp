#pragma once
// Posting to an mlx5 QP by writing its WQEs and ringing its doorbell.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <verbench/kernel/mlx5/queues.hpp>
#include <verbench/kernel/poster.hpp>

namespace verbench::detail {
namespace mlx5 {

inline constexpr std::uint32_t segment_bytes = 16;

constexpr std::uint8_t wqe_opcode_of(verb_kind verb) {
  switch (verb) {
    case verb_kind::mix:
    case verb_kind::send: break;
    case verb_kind::send_imm: return MLX5_OPCODE_SEND_IMM;
    case verb_kind::write: return MLX5_OPCODE_RDMA_WRITE;
    case verb_kind::write_imm: return MLX5_OPCODE_RDMA_WRITE_IMM;
    case verb_kind::read: return MLX5_OPCODE_RDMA_READ;
    case verb_kind::fetch_add: return MLX5_OPCODE_ATOMIC_FA;
    case verb_kind::compare_swap: return MLX5_OPCODE_ATOMIC_CS;
  }
  return MLX5_OPCODE_SEND;
}

/// Where the parts of a WQE start, in bytes. The control segment comes first, and a WQE leaves out
/// the segments that it does not need.
struct wqe_layout {
  static constexpr std::uint32_t index = 1;
  static constexpr std::uint32_t opcode = 3;
  static constexpr std::uint32_t qpn_and_segments = 4;
  static constexpr std::uint32_t stream = 9;
  static constexpr std::uint32_t flags = 11;
  static constexpr std::uint32_t immediate = 12;
  static constexpr std::uint32_t address_vector = segment_bytes;
  std::uint32_t remote;  ///< The remote address, then the rkey.
  std::uint32_t atomic;  ///< The value to add or swap in, then the value to compare.
  std::uint32_t data;    ///< The length. Then the lkey and the address, or the inline bytes.

  constexpr wqe_layout(verb_kind verb, bool has_address_vector)
      : remote(address_vector + (has_address_vector ? sizeof(mlx5_wqe_av) : 0)),
        atomic(remote + (is_send(verb) ? 0 : segment_bytes)),
        data(atomic + (is_atomic(verb) ? segment_bytes : 0)) {}

  [[nodiscard]] constexpr std::uint32_t local_address() const { return data + 8; }
  [[nodiscard]] constexpr std::uint32_t inline_bytes() const { return data + 4; }
  [[nodiscard]] constexpr std::uint32_t header_bytes() const { return data + segment_bytes; }
};

constexpr std::uint32_t blocks_in(std::uint32_t bytes) {
  return (bytes + block_bytes - 1) / block_bytes;
}

/// The fields that all of a loop's WQEs on one QP have in common.
///
/// WQEs that point to their data take one or two blocks, so each pass round the ring puts them in
/// the same places. The ring is then filled with this header in advance. WQEs with inline data can
/// have any size, so each gets a copy of the header as it is posted.
struct wqe_template {
  [[gnu::noinline]] wqe_template(qp_context& context, std::uint32_t /*qp_index*/,
                                 const loop_args& args, verb_kind verb)
      : to(&context), size(args.size) {
    if (!args.sends) return;
    queue = &rings_of(context.qp).sends;
    const wqe_layout layout(verb, queue->address_vector != nullptr);
    const bool is_inline = sends_inline(verb, args);
    const std::uint32_t bytes = is_inline ? layout.inline_bytes() + size : layout.header_bytes();
    write_header(layout, verb, (bytes + segment_bytes - 1) / segment_bytes);
    put(&header[layout.data], size | (is_inline ? std::uint32_t{MLX5_INLINE_SEG} : 0));
    queue->set_wqe_blocks(blocks_in(bytes));
    if (is_inline) {
      queue->filled_with = {};
    } else if (queue->filled_with != header) {
      fill_ring();
    }
  }

  alignas(block_bytes) wqe_header header{};
  qp_context* to;
  send_queue* queue = nullptr;
  std::uint32_t size;

 private:
  void write_header(wqe_layout layout, verb_kind verb, std::uint32_t segments) noexcept {
    put(&header[wqe_layout::opcode], wqe_opcode_of(verb));
    put(&header[wqe_layout::qpn_and_segments], (to->qp->qp_num << 8) | segments);
    if (has_immediate(verb)) put(&header[wqe_layout::immediate], be32toh(immediate_word));
    if (queue->address_vector != nullptr) {
      mlx5_wqe_av vector = *queue->address_vector;
      if (to->qp->qp_type == IBV_QPT_DRIVER) {  // A DCI.
        vector.key.dc_key = htobe64(dc_key);
      } else {
        vector.key.qkey.qkey = htobe32(to->remote_qkey);
      }
      vector.dqp_dct = htobe32(to->remote_qpn | MLX5_EXTENDED_UD_AV);
      std::memcpy(&header[wqe_layout::address_vector], &vector, sizeof vector);
    }
    if (!is_send(verb)) put(&header[layout.remote + 8], to->remote.key);
    if (verb == verb_kind::fetch_add) put(&header[layout.atomic], std::uint64_t{1});
    put(&header[layout.data + 4], to->lkey);  // Inline data overwrites it.
  }

  void fill_ring() const noexcept {
    for (std::uint32_t block = 0; block <= queue->mask; ++block) {
      std::memcpy(queue->block(queue->produced + block),
                  &header[std::size_t{block % queue->wqe_blocks} * block_bytes], block_bytes);
    }
    queue->filled_with = header;
  }
};

}  // namespace mlx5

/// Writes only the fields of each WQE that vary. Nothing checks for room, so the loop must keep
/// within the depth that the QP was created for.
///
/// As in libmlx5, a lone WQE is copied to the NIC with BlueFlame if it fits, which saves the NIC a
/// read across PCIe, and a list gets one doorbell.
template <verb_kind Verb, bool Inline, bool AddressVector, std::uint32_t Size = run_time>
class direct_poster {
 public:
  static constexpr verb_kind verb = Verb;
  static constexpr bool keeps_list = false;
  using state = mlx5::wqe_template;
  using message = message_address;

  explicit direct_poster(const state& from) noexcept
      : from_(from),
        ring_(from.queue->ring),
        end_(from.queue->block(from.queue->mask) + block_bytes),
        next_wqe_(from.queue->block(from.queue->produced)),
        produced_(from.queue->produced),
        record_(from.queue->record),
        blueflame_(*from.queue->blueflame),
        to_peer_(distance_to_peer(from.to->send_buffer, *from.to)),
        size_(from.size),
        inline_blocks_(from.queue->wqe_blocks) {}
  direct_poster(const direct_poster&) = delete;
  direct_poster& operator=(const direct_poster&) = delete;

  ~direct_poster() {
    from_.queue->produced = produced_;
    from_.queue->blueflame->next_half = blueflame_.next_half;
  }

  /// The poller works out from a CQE's index how many WQEs it stands for, so a WQE has no wr_id.
  void signal(std::uint32_t /*slot*/, std::uint64_t /*wr_id*/) noexcept {
    flags_ = MLX5_WQE_CTRL_CQ_UPDATE;
  }

  void unsignal(std::uint32_t /*slot*/) noexcept { flags_ = 0; }

  void start() const noexcept {}

  [[gnu::always_inline]] void add(std::uint32_t /*slot*/, message_address at) noexcept {
    // A WQE's second block is at the start of the ring if its first is at the end.
    std::byte* const first_block = next_wqe_;
    std::byte* const second_block = layout.data < block_bytes ? nullptr : after(first_block, 1);
    const auto field = [&](std::uint32_t offset) {
      return offset < block_bytes ? first_block + offset : second_block + (offset - block_bytes);
    };
    if constexpr (Inline) {
      std::memcpy(first_block, from_.header.data(), std::min(layout.header_bytes(), block_bytes));
      if constexpr (layout.data >= block_bytes)
        std::memcpy(second_block, &from_.header[block_bytes], layout.header_bytes() - block_bytes);
      copy_inline(field(layout.inline_bytes()), at.address);
    } else {
      mlx5::put(field(layout.local_address()), at.address);
    }
    mlx5::put(field(mlx5::wqe_layout::index), static_cast<std::uint16_t>(produced_));
    mlx5::put(field(mlx5::wqe_layout::flags), flags_);
    if constexpr (AddressVector) {
      // UD has only stream 0, so it shares these loops with DC.
      const std::uint16_t stream = from_.to->next_stream++ & from_.to->stream_mask;
      mlx5::put(field(mlx5::wqe_layout::stream), stream);
    }
    if constexpr (!is_send(Verb)) mlx5::put(field(layout.remote), at.address + to_peer_);
    if constexpr (Verb == verb_kind::compare_swap) {
      mlx5::put(field(layout.atomic), at.wraps + 1);
      mlx5::put(field(layout.atomic + 8), at.wraps);
    }
    last_wqe_ = first_block;
    next_wqe_ = after(first_block, wqe_blocks());
    produced_ += wqe_blocks();
  }

  [[nodiscard, gnu::always_inline]] int submit(std::uint32_t /*first_slot*/,
                                               std::uint32_t wqes) noexcept {
    record_.set_produced(produced_);
    mlx5::flush_stores();  // The NIC may read the record as soon as the register is written.
    if (wqes == 1 && wqe_blocks() * block_bytes <= blueflame_.half_bytes) [[likely]] {
      mlx5::copy_block_to_device(blueflame_.next_half, last_wqe_);
      for (std::size_t i = 1; i != wqe_blocks(); ++i)
        mlx5::copy_block_to_device(blueflame_.next_half + (i * block_bytes), after(last_wqe_, i));
    } else {
      blueflame_.write_doorbell(last_wqe_);
    }
    mlx5::flush_stores();  // Otherwise the stores could linger in a write-combining buffer.
    blueflame_.next_half ^= blueflame_.flip;
    return 0;
  }

  void send_from(const std::byte* buffer, const qp_context& to) noexcept {
    to_peer_ = distance_to_peer(buffer, to);
  }
  [[nodiscard]] std::uint32_t size() const noexcept { return knob<Size>(size_); }

 private:
  static constexpr std::uint32_t block_bytes = mlx5::block_bytes;
  static constexpr mlx5::wqe_layout layout{Verb, AddressVector};

  [[nodiscard]] std::uint32_t wqe_blocks() const noexcept {
    if constexpr (!Inline) return mlx5::blocks_in(layout.header_bytes());
    return Size == run_time ? inline_blocks_ : mlx5::blocks_in(layout.inline_bytes() + Size);
  }

  [[nodiscard]] std::byte* after(std::byte* block, std::size_t blocks) const noexcept {
    block += blocks * block_bytes;
    if (block >= end_) [[unlikely]] {
      asm volatile("");  // Keeps this a branch, as in `ring_offset`.
      block = ring_ + (block - end_);
    }
    return block;
  }

  /// The bytes that do not fit before the end of the ring go to its start.
  [[gnu::always_inline]] void copy_inline(std::byte* to, std::uint64_t address) const noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address came from a pointer
    const auto* const bytes = reinterpret_cast<const std::byte*>(address);
    const auto room = static_cast<std::size_t>(end_ - to);
    if (size() <= room) [[likely]] {
      std::memcpy(to, bytes, size());
    } else {
      std::memcpy(to, bytes, room);
      std::memcpy(ring_, bytes + room, size() - room);
    }
  }

  const state& from_;
  std::byte* ring_;
  std::byte* end_;
  std::byte* next_wqe_;
  std::uint32_t produced_;
  mlx5::doorbell_record record_;
  mlx5::blueflame_register blueflame_;
  std::uint64_t to_peer_;
  std::uint32_t size_;
  std::uint32_t inline_blocks_;
  std::byte* last_wqe_ = nullptr;
  std::uint8_t flags_ = 0;
};

}  // namespace verbench::detail
