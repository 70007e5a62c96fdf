#pragma once
// The text of a suite file: its placeholders, and how it is shown.

#include <functional>
#include <string>
#include <string_view>

namespace verbench::tools::suite {

/// Replaces each {word} with `value_of(word)`. {{word}} gives a literal {word}. The shell's
/// ${word}, and braces around anything but a word, are left as they are.
std::string fill_in(std::string_view text,
                    const std::function<std::string(const std::string&)>& value_of);

/// UTF-8 that is safe on one line of a terminal, and in XML.
std::string one_line(std::string_view text);

}  // namespace verbench::tools::suite
