#pragma once
// The text of a suite file: its placeholders, and what is safe to show.

#include <functional>
#include <string>
#include <string_view>

namespace verbench::tools::suite {

/// Replaces each {word} by `value_of` it. {{word}} stands for {word} itself, and neither the
/// shell's ${word} nor braces around anything but a word are touched.
std::string fill_in(std::string_view text,
                    const std::function<std::string(const std::string&)>& value_of);

/// Printable ASCII that bash reads back as `word`.
std::string shell_word(std::string_view word);

/// UTF-8 that is safe on one line of a terminal, and in XML.
std::string one_line(std::string_view text);

}  // namespace verbench::tools::suite
