#pragma once
// Variants by name: VERB_TEST_CONNECTION, such as write_bw_rc.

#include <string>
#include <string_view>
#include <vector>

#include <verbench/variant/names.hpp>

namespace verbench::tools::inspect {

using detail::legal_variants;
using detail::variant_name;

/// Takes a benchmark's name too, such as ib_write_bw. Throws `error` unless the variant is legal.
variant_id variant_named(std::string_view word);

/// The legal names, as a shell would expand them: "write_{lat,bw}_{rc,uc,xrc}".
std::vector<std::string> name_patterns();

}  // namespace verbench::tools::inspect
