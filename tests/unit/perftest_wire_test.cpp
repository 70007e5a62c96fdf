#include <string>

#include <doctest/doctest.h>

#include <verbench/session/perftest/messages.hpp>

namespace perftest = verbench::detail::perftest;

namespace {

const perftest::dest sample_key{0x12,
                                16,
                                0xabc,
                                0x5c1a2b,
                                0x2f1,
                                0x7f3a1c010000,
                                {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9},
                                0x77,
                                3};

std::string encoded(perftest::dest_form form) {
  const auto bytes = encode(sample_key, form);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

TEST_CASE("a key has perftest's widths and separators") {
  using enum perftest::dest_form;
  const std::string start = "0012:0010:000abc:5c1a2b:000002f1:00007f3a1c010000:";
  CHECK(encoded(text) == start + "00000077" + '\0');
  CHECK(encoded(text_with_gid) ==
        start + "fe:80:00:00:00:00:00:00:00:00:00:00:00:00:00:09:00000077:" + '\0');
}

TEST_CASE("6.29's binary key has 8 more bytes before the GID") {
  using enum perftest::dest_form;
  CHECK(encoded(binary).substr(24, 10) == std::string("\0\0\x7f\x3a\x1c\x01\0\0\xfe\x80", 10));
  CHECK(encoded(long_binary) == encoded(binary).insert(32, 8, '\0'));
  for (const perftest::dest_form form : {binary, long_binary}) {
    CHECK(encoded(form).size() == static_cast<std::size_t>(form));
    CHECK(decode(encode(sample_key, form), form) == sample_key);
  }
}

TEST_CASE("text that is no key is refused") {
  const verbench::detail::wire::bytes letters(59, std::byte{'z'});
  const verbench::detail::wire::bytes digits(59, std::byte{'0'});
  CHECK_THROWS_AS(decode(letters, perftest::dest_form::text), verbench::error);
  CHECK_THROWS_AS(decode(digits, perftest::dest_form::text), verbench::error);
}
