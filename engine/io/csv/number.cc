#include "stillgraph/engine/io/csv/number.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal {
namespace {

// The exact magnitude of a finite, well-formed number: 0.digits times 10^point.
struct Decimal {
  explicit Decimal(std::string_view text) {
    constexpr int64_t kBeyondAnyText = int64_t{1} << 50;
    bool fraction = false;
    size_t at = text.starts_with('-');
    for (; at < text.size() && absl::ascii_tolower(text[at]) != 'e'; ++at) {
      if (text[at] == '.') {
        fraction = true;
      } else if (text[at] == '0' && digits.empty()) {
        point -= fraction;
      } else {
        digits += text[at];
        point += !fraction;
      }
    }
    int64_t exponent = 0;
    for (const char letter : text.substr(at)) {
      if (absl::ascii_isdigit(letter))
        exponent = std::min(exponent * 10 + (letter - '0'), kBeyondAnyText);
    }
    point += absl::StrContains(text.substr(at), '-') ? -exponent : exponent;
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.empty()) point = 0;
  }

  // Neither number may be zero.
  auto operator<=>(const Decimal&) const = default;

  int64_t point = 0;
  std::string digits;  // With no zero at either end.
};

template <class T>
Parsed ParseFloat(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (text.empty() || end != text.data() + text.size()) return Parsed::kNotANumber;
  if (error == std::errc()) return Parsed::kOk;
  if (Decimal(text).point > 0) return Parsed::kDoesNotFit;
  value = text.starts_with('-') ? -T{0} : T{0};
  return Parsed::kOk;
}

template <Half T>
Parsed ParseHalf(std::string_view text, T& value) {
  double wide = 0;
  if (const Parsed parsed = ParseFloat(text, wide); parsed != Parsed::kOk) return parsed;
  value = T(wide);
  if (!std::isfinite(wide)) return Parsed::kOk;
  // Rounding to a double may have made a tie out of a number that is to one side of it.
  if (const auto bits = std::bit_cast<uint64_t>(wide); wide != 0 && bits << 32 == 0) {
    const T smaller(std::bit_cast<double>(bits - 1)), larger(std::bit_cast<double>(bits + 1));
    if (smaller.bits != larger.bits) {
      constexpr int kAllDigitsOfATie = 120;
      char tie[kAllDigitsOfATie + 16];
      const auto written =
          std::to_chars(tie, std::end(tie), wide, std::chars_format::scientific, kAllDigitsOfATie);
      const auto order = Decimal(text) <=> Decimal({tie, written.ptr});
      if (order != 0) value = order < 0 ? smaller : larger;
    }
  }
  return std::isinf(static_cast<float>(value)) ? Parsed::kDoesNotFit : Parsed::kOk;
}

template <class T>
Parsed ParseWhole(std::string_view text, T& value) {
  if constexpr (Integer<T>) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && end == text.data() + text.size()) return Parsed::kOk;
  }
  double rounded = 0;
  if (const Parsed parsed = ParseFloat(text, rounded); parsed != Parsed::kOk) return parsed;
  if (!(std::abs(rounded) <= 0x1p64)) return Parsed::kDoesNotFit;
  const Decimal exact(text);
  if (exact.point < std::ssize(exact.digits)) return Parsed::kDoesNotFit;
  __int128 whole = 0;
  for (int64_t i = 0; i < exact.point; ++i)
    whole = whole * 10 + (i < std::ssize(exact.digits) ? exact.digits[i] - '0' : 0);
  if (text.starts_with('-')) whole = -whole;
  value = static_cast<T>(whole);
  return value == whole ? Parsed::kOk : Parsed::kDoesNotFit;
}

}  // namespace

Parsed ParseNumber(std::string_view text, DType dtype, void* element) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  } else if (!text.empty() && absl::ascii_isalpha(text.front())) {
    if (absl::EqualsIgnoreCase(text, "true")) text = "1";
    if (absl::EqualsIgnoreCase(text, "false")) text = "0";
  }
  return VisitDType(dtype, [&]<class T>() {
    T& value = *static_cast<T*>(element);
    if constexpr (Half<T>) {
      return ParseHalf(text, value);
    } else if constexpr (Float<T>) {
      return ParseFloat(text, value);
    } else {
      return ParseWhole(text, value);
    }
  });
}

bool IsNumber(std::string_view text) {
  double ignored = 0;
  return ParseNumber(text, DType::kF64, &ignored) != Parsed::kNotANumber;
}

bool RoundsInteger(std::string_view text, double value) {
  if (!(std::abs(value) >= 0x1p53) || text.find_first_of("eE") != std::string_view::npos)
    return false;
  uint64_t magnitude = 0;
  return ParseWhole(text.substr(text.starts_with('-') || text.starts_with('+')), magnitude) ==
             Parsed::kOk &&
         static_cast<__int128>(std::abs(value)) != magnitude;
}

}  // namespace stillgraph::internal
