#pragma once
// Parsers for the values of the benchmarks' flags. Each throws `error` for a bad value.

#include <cstdint>
#include <string>
#include <vector>

#include <verbench/measure/request_class.hpp>
#include <verbench/verbs/ethernet.hpp>

#include "common/command_line.hpp"

namespace verbench::tools {

mac_address mac_from(const flag_value& given);
ip_address ip_from(const flag_value& given);
/// 16 bytes separated by colons, or an IP address.
gid group_from(const flag_value& given);
/// Numbers and ranges separated by commas, such as 0-3,8.
std::vector<std::uint32_t> list_from(const flag_value& given, std::uint64_t most);
/// Sizes and ranges separated by commas, such as 64,1K:8K. A range doubles, and ends at its end.
std::vector<std::uint32_t> sizes_from(const flag_value& given);
/// VERB:SIZE, and `with_weight` an optional :WEIGHT, such as read:4K:90.
request_class class_from(const flag_value& given, bool with_weight);
/// A whole number of requests per second, with an optional k, M or G for a power of 1000.
std::uint64_t rate_from(const flag_value& given);
/// Such as p99=20us or p99.9=1.5ms.
latency_slo slo_from(const flag_value& given);
/// The named file's 32-bit hexadecimal words, each with its most significant byte first.
std::vector<std::uint8_t> pattern_from(const flag_value& given);
/// The named file's one line, without the white space around it.
std::string token_from(const flag_value& given);

}  // namespace verbench::tools
