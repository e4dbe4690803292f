// Not with iconv: glibc's loads modules that a small container lacks, and GNU's is a megabyte.
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/io/csv/read.h"
#include "stillgraph/engine/io/csv/rows.h"

namespace stillgraph::internal::csv {
namespace {

constexpr uint32_t kMalformed = 0xFFFFFFFF;

uint32_t TakeUnit(std::string_view& bytes, size_t width, bool little_endian) {
  if (bytes.size() < width) return kMalformed;
  uint32_t unit = 0;
  for (size_t i = 0; i < width; ++i)
    unit = unit << 8 | static_cast<uint8_t>(bytes[little_endian ? width - 1 - i : i]);
  bytes.remove_prefix(width);
  return unit;
}

uint32_t TakeCodePoint(std::string_view& bytes, size_t width, bool little_endian) {
  const uint32_t first = TakeUnit(bytes, width, little_endian);
  if (first < 0xD800 || (first > 0xDFFF && first <= 0x10FFFF)) return first;
  if (width == 4 || first > 0xDBFF) return kMalformed;
  const uint32_t second = TakeUnit(bytes, width, little_endian);
  if (second < 0xDC00 || second > 0xDFFF) return kMalformed;
  return 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00);
}

void AppendUtf8(uint32_t point, std::string& out) {
  constexpr uint8_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  out += static_cast<char>(kLeads[following] | point >> 6 * following);
  while (following-- > 0) out += static_cast<char>(0x80 | (point >> 6 * following & 0x3F));
}

}  // namespace

absl::StatusOr<std::string_view> DecodeText(std::string_view bytes, std::string& storage) {
  using namespace std::string_view_literals;
  const bool utf32 = bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv);
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  if (!utf32 && !little_endian && !bytes.starts_with("\xFE\xFF"))
    return absl::StripPrefix(bytes, "\xEF\xBB\xBF");

  const size_t width = utf32 ? 4 : 2;
  storage.clear();
  storage.reserve(bytes.size() / width);
  for (bytes.remove_prefix(width); !bytes.empty();) {
    const uint32_t point = TakeCodePoint(bytes, width, little_endian);
    if (point == kMalformed)
      return Invalid("row ", CountLineEnds(storage) + 1, ": malformed UTF-", 8 * width);
    AppendUtf8(point, storage);
  }
  return storage;
}

}  // namespace stillgraph::internal::csv
