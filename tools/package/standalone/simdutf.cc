// The few functions of simdutf that the engine calls and that are not in its headers. The C library
// uses these since it loads no shared library, and a cross build since it has no simdutf for Arm.
#include "simdutf.h"

#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): these are the library's names.
namespace simdutf {
namespace {

struct Mark {
  std::string_view bytes;
  encoding_type encoding;
};

// UTF-32's little-endian mark begins with UTF-16's, and so comes first.
constexpr Mark kMarks[] = {{{"\xFF\xFE\0\0", 4}, UTF32_LE},
                           {{"\0\0\xFE\xFF", 4}, UTF32_BE},
                           {"\xFF\xFE", UTF16_LE},
                           {"\xFE\xFF", UTF16_BE},
                           {"\xEF\xBB\xBF", UTF8}};

}  // namespace

encoding_type BOM::check_bom(const char* byte, size_t length) {
  for (const Mark& mark : kMarks) {
    if (std::string_view(byte, length).starts_with(mark.bytes)) return mark.encoding;
  }
  return unspecified;
}

size_t BOM::bom_byte_size(encoding_type bom) {
  for (const Mark& mark : kMarks) {
    if (mark.encoding == bom) return mark.bytes.size();
  }
  return 0;
}

bool validate_utf8(const char* buf, size_t len) noexcept {
  return scalar::utf8::validate(buf, len);
}

size_t convert_utf16_to_utf8(const char16_t* input, size_t length, char* utf8_buffer) noexcept {
  return scalar::utf16_to_utf8::convert<NATIVE>(input, length, utf8_buffer);
}

result convert_utf16le_to_utf8_with_errors(const char16_t* input, size_t length,
                                           char* utf8_buffer) noexcept {
  return scalar::utf16_to_utf8::convert_with_errors<LITTLE>(input, length, utf8_buffer);
}

result convert_utf32_to_utf8_with_errors(const char32_t* input, size_t length,
                                         char* utf8_buffer) noexcept {
  return scalar::utf32_to_utf8::convert_with_errors(input, length, utf8_buffer);
}

}  // namespace simdutf
// NOLINTEND(readability-identifier-naming)
