#include "asm/assembly.hpp"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "asm/text.hpp"

namespace verbench::tools::assembly {
namespace {

/// On AArch64 a # with no space after it begins a number.
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#')) return {};
  return trimmed(line.substr(0, std::min(line.find("//"), line.find("# "))));
}

std::string_view take_word(std::string_view& text) {
  text = trimmed(text);
  return take_until(text, " \t,");
}

std::size_t take_number(std::string_view& text) {
  const std::string_view word = take_word(text);
  std::size_t number = 0;
  std::from_chars(word.data(), word.data() + word.size(), number);
  return number;
}

std::string_view take_quoted(std::string_view& text) {
  take_until(text, "\"");
  return take_until(text, "\"");
}

/// Compilers write the bytes of a name that are not ASCII as three octal digits.
std::string unescaped(std::string_view text) {
  std::string plain(take_until(text, "\\"));
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, 3);
    unsigned char byte = '\\';
    const char* const end = std::from_chars(digits.begin(), digits.end(), byte, 8).ptr;
    text.remove_prefix(static_cast<std::size_t>(end - digits.begin()));
    plain.append(1, static_cast<char>(byte)).append(take_until(text, "\\"));
  }
  return plain;
}

flow flow_of(std::string_view mnemonic, std::string_view last_operand) {
  if (mnemonic.starts_with("call") || mnemonic == "bl" || mnemonic == "blr") return flow::call;
  if (mnemonic.starts_with("jmp") || mnemonic == "b" || mnemonic == "br") return flow::jump;
  if (mnemonic.starts_with("ret") || mnemonic == "ud2" || mnemonic == "brk") return flow::stop;
  // b.ne or bne, cbz and tbz, but not bic, bsr or tbl.
  const bool like_an_arm_branch =
      mnemonic.starts_with('b') || mnemonic.starts_with("cb") || mnemonic.starts_with("tb");
  if (mnemonic.starts_with('j') || (like_an_arm_branch && last_operand.starts_with(".L")))
    return flow::branch;
  return flow::next;
}

std::string_view target_of(std::string_view mnemonic, std::string_view operands) {
  // malloc@PLT, or with -fno-plt, *malloc@GOTPCREL(%rip).
  if (contains(operands, "@")) return after_last(take_until(operands, "@"), " *[");
  const bool intel_register = operands.starts_with('r') && operands.size() <= 3;
  const bool indirect = mnemonic == "blr" || mnemonic == "br" || operands.starts_with('*') ||
                        contains(operands, "[") || intel_register;
  return indirect ? "" : after_last(operands, " ,");
}

instruction decode(std::string_view statement, const source_line& from) {
  std::string_view mnemonic = take_word(statement);
  if (mnemonic == "notrack") mnemonic = take_word(statement);
  const std::string_view operands = trimmed(statement);
  const flow goes = flow_of(mnemonic, after_last(operands, " ,"));
  const bool has_target = goes != flow::next && goes != flow::stop;
  return {std::string(mnemonic), std::string(operands), goes,
          std::string(has_target ? target_of(mnemonic, operands) : ""), from};
}

class assembly_reader {
 public:
  translation_unit read(std::string_view text) && {
    while (!text.empty()) read_line(trimmed(take_until(text, "\n")));
    return std::move(unit_);
  }

 private:
  void read_line(std::string_view line) {
    std::string_view code = without_comment(line);
    if (code.starts_with('.') && !code.ends_with(':')) {
      const std::string_view directive = take_word(line);
      return read_directive(directive, line);
    }
    if (current_ == nullptr) return;
    if (code.ends_with(':')) {
      current_->labels.emplace(take_until(code, ":"), current_->code.size());
      return;
    }
    // Inline assembly may put several on a line.
    while (!code.empty()) current_->code.push_back(decode(take_until(code, ";"), place_));
  }

  void read_directive(std::string_view directive, std::string_view rest) {
    if (directive == ".loc") {
      const std::string& file = files_[take_number(rest)];
      const std::size_t line = take_number(rest);
      if (line != 0 && !contains(file, "/c++/")) place_ = {file, line};
    } else if (directive == ".file") {
      read_file(rest);
    } else if (directive == ".type" && rest.ends_with("function") && current_ == nullptr) {
      // GCC's NAME.cold begins before NAME ends, and so stays a part of it.
      current_ = &unit_.functions[std::string(take_word(rest))];
      place_ = {};
    } else if (directive == ".size") {
      current_ = nullptr;
    } else if (directive == ".set") {
      const std::string_view alias = take_word(rest);
      unit_.aliases.emplace(alias, take_word(rest));
    } else if (directive == ".ident") {
      unit_.compiler = take_quoted(rest);
    }
  }

  /// NUMBER "PATH", or NUMBER "FOLDER" "PATH". Paths are normalised, so that compilers agree.
  void read_file(std::string_view rest) {
    const std::size_t number = take_number(rest);
    std::filesystem::path path = std::filesystem::current_path();
    while (contains(rest, "\"")) path /= unescaped(take_quoted(rest));
    files_[number] = path.lexically_normal();
  }

  translation_unit unit_;
  function* current_ = nullptr;
  std::map<std::size_t, std::string> files_;
  source_line place_;
};

}  // namespace

translation_unit read_assembly(std::string_view text) { return assembly_reader().read(text); }

std::string short_name(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!symbol.starts_with("_Z") || !demangled) return symbol;
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(demangled.get())) {
    if (c == '<' || c == '(') ++depth;
    if (depth == 0) name += c;
    if (c == '>' || c == ')') --depth;
  }
  constexpr std::string_view ours = "verbench::detail::";
  const std::size_t start = name.find(ours);
  return start == std::string::npos ? name : name.substr(start + ours.size());
}

}  // namespace verbench::tools::assembly
