#pragma once
// Decodes the x86-64 instructions with which programs read and write a device's registers.

#include <ucontext.h>

#include <array>
#include <optional>

#include "bytes.hpp"

namespace rig::x86 {

/// A `mov` of 4, 8 or 16 bytes to or from memory.
struct move {
  u32 instruction_length = 0;
  u32 size = 0;
  std::array<u8, 16> stored{};
  greg_t* loaded = nullptr;  ///< The destination of a load. Null for a store.
};

inline const u8* next_instruction(const mcontext_t& cpu) {
  return pointer_to(static_cast<u64>(cpu.gregs[REG_RIP]));
}

/// The length of a memory operand: its ModRM byte, SIB byte and displacement.
inline u32 operand_length(const u8* modrm) {
  const int mode = modrm[0] >> 6;
  const bool has_sib = (modrm[0] & 7) == 4;
  const int base = (has_sib ? modrm[1] : modrm[0]) & 7;
  const u32 length = has_sib ? 2 : 1;
  if (mode == 1) return length + 1;
  return mode == 2 || base == 5 ? length + 4 : length;
}

/// What comes before an opcode, in either the legacy or the VEX encoding.
struct prefixes {
  u32 length = 0;
  u8 selector = 0;        ///< 0x66, 0xf2 or 0xf3, which choose among SSE instructions.
  bool escape = false;    ///< The opcode is in the table that 0x0f selects.
  bool wide = false;      ///< 8 bytes instead of 4, or with VEX 32 instead of 16.
  u32 register_base = 0;  ///< 8 for r8 to r15 and xmm8 to xmm15.
};

inline prefixes decode_prefixes(const u8* code) {
  if (code[0] == 0xc5 || (code[0] == 0xc4 && (code[1] & 0x1f) == 1)) {
    constexpr std::array<u8, 4> selectors{0, 0x66, 0xf3, 0xf2};
    const u32 length = code[0] == 0xc5 ? 2 : 3;
    const u8 last = code[length - 1];
    return {length, selectors.at(last & 3U), true, (last & 4) != 0, code[1] & 0x80 ? 0U : 8U};
  }
  prefixes found;
  if (code[0] == 0x66 || code[0] == 0xf2 || code[0] == 0xf3) found.selector = code[found.length++];
  const u8 rex = (code[found.length] & 0xf0) == 0x40 ? code[found.length++] : 0;
  found.wide = (rex & 8) != 0;
  found.register_base = rex & 4 ? 8 : 0;
  found.escape = code[found.length] == 0x0f;
  if (found.escape) ++found.length;
  return found;
}

/// movups, movaps, movdqa, movdqu or movntdq.
inline bool is_16_byte_store(const prefixes& before, u8 opcode) {
  if (!before.escape || before.wide) return false;
  if (opcode == 0x11 || opcode == 0x29) return before.selector == 0 || before.selector == 0x66;
  return (opcode == 0x7f || opcode == 0xe7) && before.selector != 0;
}

inline std::optional<move> decode_move(mcontext_t& cpu) {
  constexpr std::array registers{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
  constexpr u8 store_register = 0x89;
  constexpr u8 load_register = 0x8b;
  constexpr u8 store_constant = 0xc7;

  const u8* const code = next_instruction(cpu);
  const prefixes before = decode_prefixes(code);
  const u8 opcode = code[before.length];
  const u8* const modrm = code + before.length + 1;
  const u32 number = before.register_base + (modrm[0] >> 3 & 7U);
  move found{before.length + 1 + operand_length(modrm), before.wide ? 8U : 4U};
  if (is_16_byte_store(before, opcode)) {
    found.size = 16;
    store(found.stored, cpu.fpregs->_xmm[number]);
    return found;
  }
  if (before.escape || before.selector != 0) return std::nullopt;
  switch (opcode) {
    case store_register: store(found.stored, cpu.gregs[registers.at(number)]); return found;
    case load_register: found.loaded = &cpu.gregs[registers.at(number)]; return found;
    case store_constant:
      store(found.stored, std::int64_t{load<std::int32_t>({code + found.instruction_length, 4})});
      found.instruction_length += 4;
      return found;
    default: return std::nullopt;
  }
}

}  // namespace rig::x86
