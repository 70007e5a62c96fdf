#pragma once
// The variants of each program, the default one first.

#include <vector>

#include <verbench/kernel/compiled_variant.hpp>

namespace verbench::tools::slices {

std::vector<compiled_variant> ib_send_lat();
std::vector<compiled_variant> ib_send_bw();
std::vector<compiled_variant> ib_write_lat();
std::vector<compiled_variant> ib_write_bw();
std::vector<compiled_variant> ib_read_lat();
std::vector<compiled_variant> ib_read_bw();
std::vector<compiled_variant> ib_atomic_lat();
std::vector<compiled_variant> ib_atomic_bw();
std::vector<compiled_variant> raw_ethernet_lat();
std::vector<compiled_variant> raw_ethernet_bw();

}  // namespace verbench::tools::slices
