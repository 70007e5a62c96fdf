#pragma once
// What the topology file and the pairs file share: numbered lines, host lists, and errors that
// name the line.

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace verbench::tools::mpi::fabric {

inline constexpr std::size_t max_file_mebibytes = 16;
/// For all the host lists of one file together.
inline constexpr std::size_t max_listed_names = 1'000'000;
inline constexpr std::size_t max_name_length = 255;

class text_file {
 public:
  struct line {
    std::size_t number = 0;
    std::vector<std::string> words;
  };

  /// `name` stands for the file in errors, such as "--topology 'a.conf'".
  text_file(std::string name, std::string text);
  static text_file read(std::string_view flag, const std::string& path);

  /// The lines that hold a word. Words end at blanks and at `separators`, except within quotes or
  /// brackets. `#` starts a comment, and a backslash at the end of a line continues it.
  [[nodiscard]] std::vector<line> lines(std::string_view separators = {}) const;

  /// Expands a Slurm host list, such as "gpu[001-032,040],login1".
  std::vector<std::string> expand(std::size_t line_number, std::string_view list);

  /// Throws a usage error. Line 0 stands for the whole file.
  [[noreturn]] void reject(std::size_t line_number, const std::string& cause,
                           const std::string& remedy = {}) const;

 private:
  [[nodiscard]] std::vector<std::string> words_of(std::size_t line_number, std::string_view text,
                                                  std::string_view separators) const;
  [[nodiscard]] std::vector<std::string> expand_name(std::size_t line_number,
                                                     std::string_view pattern) const;
  [[nodiscard]] std::vector<std::string> expand_ranges(std::size_t line_number,
                                                       std::string_view ranges) const;
  void check_count(std::size_t line_number, std::size_t more_names) const;

  std::string name_;
  std::string text_;
  std::size_t names_listed_ = 0;
};

std::string lower_case(std::string_view text);

/// In quotes, printable, and cut short, for a message.
std::string quoted_word(std::string_view word);

/// Finds a host whatever the case of its name, and if only one of the two names has a domain.
class host_index {
 public:
  explicit host_index(std::span<const std::string> names);

  /// Its place in `names`. Empty if no name fits, or if several fit equally well.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

 private:
  std::map<std::string, std::size_t> whole_;
  std::multimap<std::string, std::size_t> without_domain_;
};

}  // namespace verbench::tools::mpi::fabric
