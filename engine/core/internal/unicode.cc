#include "stillgraph/engine/core/internal/unicode.h"

#include <algorithm>

#include "simdutf.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// `convert` is simdutf's function for this width in the host's byte order.
template <class Unit>
absl::StatusOr<std::string_view> Transcode(std::string_view bytes, bool big_endian,
                                           simdutf::result (*convert)(const Unit*, size_t, char*),
                                           std::string& storage) {
  // The copy also aligns the units.
  std::basic_string<Unit> units(bytes.size() / sizeof(Unit), 0);
  auto* const raw = reinterpret_cast<char*>(units.data());
  bytes.copy(raw, units.size() * sizeof(Unit));
  for (size_t i = 0; big_endian && i < units.size(); ++i)
    std::reverse(raw + i * sizeof(Unit), raw + (i + 1) * sizeof(Unit));

  storage.resize(units.size() * 4);
  const simdutf::result result = convert(units.data(), units.size(), storage.data());
  if (result.error == simdutf::SUCCESS && bytes.size() % sizeof(Unit) == 0) {
    storage.resize(result.count);
    return storage;
  }
  if (result.error != simdutf::SUCCESS) units.resize(result.count);
  const auto line = 1 + std::max(std::ranges::count(units, '\n'), std::ranges::count(units, '\r'));
  return Invalid("line ", line, ": malformed UTF-", 8 * sizeof(Unit));
}

}  // namespace

bool IsUtf8(std::string_view text) { return simdutf::validate_utf8(text.data(), text.size()); }

bool HasByteOrderMark(std::string_view bytes) {
  return simdutf::BOM::check_bom(bytes.data(), bytes.size()) != simdutf::unspecified;
}

absl::StatusOr<std::string_view> DecodeText(std::string_view bytes, std::string& storage) {
  const simdutf::encoding_type encoding = simdutf::BOM::check_bom(bytes.data(), bytes.size());
  bytes.remove_prefix(simdutf::BOM::bom_byte_size(encoding));
  switch (encoding) {
    case simdutf::UTF16_LE:
    case simdutf::UTF16_BE:
      return Transcode<char16_t>(bytes, encoding == simdutf::UTF16_BE,
                                 simdutf::convert_utf16le_to_utf8_with_errors, storage);
    case simdutf::UTF32_LE:
    case simdutf::UTF32_BE:
      return Transcode<char32_t>(bytes, encoding == simdutf::UTF32_BE,
                                 simdutf::convert_utf32_to_utf8_with_errors, storage);
    default:
      return bytes;
  }
}

}  // namespace stillgraph::internal
