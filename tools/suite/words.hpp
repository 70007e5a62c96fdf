#pragma once
// The small languages of a suite file: placeholders, and near misses.

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace verbench::tools::suites {

/// Replaces each {word} by `value_of` it. {{word}} stands for {word} itself, and neither the
/// shell's ${word} nor braces around anything but a word are touched.
std::string fill_in(std::string_view text,
                    const std::function<std::string(const std::string&)>& value_of);

/// The one of `known` that the fewest edits make of `typed`.
std::string nearest(std::string_view typed, std::span<const std::string> known);

/// UTF-8 that is safe on one line of a terminal, and in XML.
std::string one_line(std::string_view text);

}  // namespace verbench::tools::suites
