#include "stillgraph/engine/io/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

constexpr uint32_t kLongestHeader = 1 << 20;

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Sizes> shape;
};

// Reads a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Header> Parse() {
    absl::Status malformed = Invalid("the npy header is malformed");
    Header header;
    if (!Take("{")) return malformed;
    while (!Take("}")) {
      const std::optional<std::string_view> key = TakeString();
      if (!key || !Take(":")) return malformed;
      if (key == "descr") {
        if (Take("[")) return Invalid("structured arrays are not supported; save each field apart");
        header.descr = TakeString();
      } else if (key == "fortran_order") {
        if (Take("True")) header.fortran_order = true;
        if (Take("False")) header.fortran_order = false;
      } else if (key == "shape") {
        header.shape = TakeTuple();
      }
      if (!Take(",") && !rest_.starts_with("}")) return malformed;
    }
    if (!header.descr || !header.fortran_order || !header.shape) return malformed;
    return header;
  }

 private:
  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  std::optional<std::string_view> TakeString() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!Take(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      return Take(quote) ? std::optional(text) : std::nullopt;
    }
    return std::nullopt;
  }

  std::optional<Sizes> TakeTuple() {
    if (!Take("(")) return std::nullopt;
    Sizes sizes;
    while (!Take(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      if (error != std::errc()) return std::nullopt;
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's long.
      if (!Take(",") && !rest_.starts_with(")")) return std::nullopt;
    }
    return sizes;
  }

  std::string_view rest_;
};

// Without the mark of byte order: "f4".
std::string DescrOf(DType dtype) {
  const char* kind = IsFloat(dtype) ? "f" : IsSigned(dtype) ? "i" : IsUnsigned(dtype) ? "u" : "b";
  return absl::StrCat(kind, ByteSize(dtype));
}

absl::StatusOr<DType> DTypeFor(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const DType dtype : kAllDTypes) {
    if (dtype != DType::kBF16 && DescrOf(dtype) == code) return dtype;
  }
  constexpr std::pair<char, std::string_view> kRefused[] = {
      {'O', "object"},  {'U', "string"},   {'S', "string"},    {'V', "void"},
      {'c', "complex"}, {'M', "datetime"}, {'m', "timedelta"}, {'f', "long double"},
  };
  for (const auto& [kind, name] : kRefused) {
    if (code.starts_with(kind)) {
      return Invalid(name, " arrays are not supported (dtype ", Quoted(descr), ")");
    }
  }
  return Invalid("unknown dtype ", Quoted(descr));
}

// Splits off the header's text, and leaves the data in `bytes`.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& bytes) {
  absl::Status truncated = Invalid("the file is truncated within its npy header");
  if (!absl::ConsumePrefix(&bytes, kNpyMagic)) return Invalid("not an npy file");
  if (bytes.size() < 6) return truncated;
  const int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3) return Invalid("unknown npy version ", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 2, length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  if (length > kLongestHeader)
    return Invalid("the npy header claims ", length, " bytes; the limit is ", kLongestHeader);
  if (length > bytes.size()) return truncated;
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return header;
}

// A whole row at a time would read each element from a different page, which slows as arrays grow.
absl::StatusOr<Tensor> CopyInStrips(const Tensor& transposed) {
  if (transposed.rank() < 2 || transposed.element_count() == 0) return transposed.Copy();
  SG_ASSIGN_OR_RETURN(Tensor dense, Tensor::Empty(transposed.dtype(), transposed.sizes()));
  const int64_t columns = dense.sizes().back(), rows = dense.element_count() / columns;
  const int64_t width = std::max<int64_t>(64, 4096 / rows);
  for (int64_t begin = 0; begin < columns; begin += width) {
    const int64_t end = std::min(begin + width, columns);
    SG_ASSIGN_OR_RETURN(const Tensor from, transposed.Slice(dense.rank() - 1, begin, end));
    SG_ASSIGN_OR_RETURN(const Tensor to, dense.Slice(dense.rank() - 1, begin, end));
    CopyElements(from, to);
  }
  return dense;
}

}  // namespace

absl::StatusOr<Tensor> DecodeNpy(const FileBytes& file) {
  std::string_view data = file.bytes;
  SG_ASSIGN_OR_RETURN(const std::string_view text, TakeHeader(data));
  SG_ASSIGN_OR_RETURN(const Header header, HeaderParser(text).Parse());
  SG_ASSIGN_OR_RETURN(const DType dtype, DTypeFor(*header.descr));
  const Sizes& sizes = *header.shape;
  if (sizes.size() > kMaxRank)
    return Invalid("the array has ", sizes.size(), " axes; the limit is ", kMaxRank);
  SG_RETURN_IF_ERROR(CheckSizes(dtype, sizes));
  const int width = ByteSize(dtype);
  const TensorType type{dtype, Shape(sizes.begin(), sizes.end())};
  const int64_t bytes = *ElementCount(type.shape).size() * width;
  if (data.size() != bytes) {
    return Invalid(data.size() < bytes ? "the file is truncated: " : "the file is too long: ", type,
                   " takes ", Counted(bytes, "byte"), ", and it has ", data.size());
  }

  std::shared_ptr<const void> owner = file.owner;
  char* first = const_cast<char*>(data.data());
  const bool big_endian = header.descr->starts_with(">");
  const bool odd_bools =
      dtype == DType::kBool && std::ranges::any_of(data, [](uint8_t byte) { return byte > 1; });
  if (big_endian || odd_bools || reinterpret_cast<uintptr_t>(first) % width != 0) {
    SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, Allocate(bytes));
    owner = memory;
    first = reinterpret_cast<char*>(memory.get());
    std::ranges::transform(data, first, [&](char byte) { return odd_bools ? byte != 0 : byte; });
    for (int64_t i = 0; big_endian && i < bytes; i += width)
      std::reverse(first + i, first + i + width);
  }
  if (!*header.fortran_order) return Tensor::Wrap(dtype, first, sizes, {}, owner);
  Sizes strides = ContiguousStrides(Sizes(sizes.rbegin(), sizes.rend()));
  std::ranges::reverse(strides);
  SG_ASSIGN_OR_RETURN(const Tensor transposed, Tensor::Wrap(dtype, first, sizes, strides));
  return CopyInStrips(transposed);
}

absl::StatusOr<NpyFile> EncodeNpy(const Tensor& tensor) {
  if (tensor.is_null())
    return Invalid("cannot save the null tensor", TensorAccess::WhyNull(tensor));
  if (!tensor.on_host()) {
    SG_ASSIGN_OR_RETURN(const Tensor here, tensor.ToHost());
    return EncodeNpy(here);
  }
  NpyFile file;
  if (tensor.dtype() == DType::kBF16) {
    const auto number_at = [&](int64_t i) { return ScalarAt(tensor, i); };
    SG_ASSIGN_OR_RETURN(file.dense, TensorFrom(number_at, DType::kF32, tensor.sizes()));
  } else {
    SG_ASSIGN_OR_RETURN(file.dense, tensor.is_dense() ? tensor : tensor.Copy());
  }
  const DType dtype = file.dense.dtype();
  std::string text = absl::StrCat("{'descr': '", ByteSize(dtype) == 1 ? "|" : "<", DescrOf(dtype),
                                  "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : tensor.sizes()) absl::StrAppend(&text, size, ",");
  text += ")}";
  // Padded so that the data begin on a cache line.
  constexpr int64_t kPreamble = 10;
  const int64_t length = RoundUp(kPreamble + text.size() + 1, kCacheLine) - kPreamble;
  text.resize(length - 1, ' ');
  const char version_and_length[] = {1, 0, static_cast<char>(length),
                                     static_cast<char>(length >> 8)};
  file.header = absl::StrCat(kNpyMagic, std::string_view(version_and_length, 4), text, "\n");
  return file;
}

}  // namespace stillgraph::internal
