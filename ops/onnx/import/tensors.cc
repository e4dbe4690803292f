#include "stillgraph/ops/onnx/import/tensors.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "absl/strings/numbers.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/import/failure.h"
#include "stillgraph/ops/onnx/model.pb.h"
#include "stillgraph/ops/quantization.h"

namespace stillgraph::importer {
namespace {

using enum DType;
using internal::Quoted;

Tensor FromBytes(const internal::FileBytes& file, DType dtype, const Sizes& sizes) {
  const std::string_view bytes = file.bytes;
  if (internal::CanAddress(file.owner, bytes.data(), dtype) && dtype != kBool && !bytes.empty()) {
    return OrThrow(
        Tensor::Wrap(dtype, static_cast<const void*>(bytes.data()), sizes, {}, file.owner));
  }
  Tensor copy = OrThrow(Tensor::Empty(dtype, sizes));
  const absl::Span<char> elements(static_cast<char*>(copy.mutable_data()), bytes.size());
  const absl::Status status =
      internal::ReadBytes(file.owner, bytes.data(), bytes.size(), elements.data());
  if (!status.ok()) throw Failure{status};
  if (dtype == kBool) std::ranges::replace_if(elements, [](char byte) { return byte != 0; }, 1);
  return copy;
}

template <class Field>
Tensor FromNumbers(const Field& numbers, DType dtype, const Sizes& sizes) {
  if (numbers.size() != internal::CountOf(sizes)) {
    Malformed("it has ", internal::Counted(numbers.size(), "value"), " for the shape ",
              internal::FormatList(sizes));
  }
  const bool as_bits = dtype == kF16 || dtype == kBF16;
  const auto number = [&](int64_t i) -> Scalar {
    if (dtype == kBool) return numbers[i] != 0;
    return numbers[i];
  };
  Tensor values = OrThrow(internal::TensorFrom(number, as_bits ? kU16 : dtype, sizes));
  if (!as_bits) return values;
  return OrThrow(Tensor::Wrap(dtype, values.data(), sizes, {}, std::make_shared<Tensor>(values)));
}

}  // namespace

DType DTypeFromCode(int64_t code) {
  struct Entry {
    std::string_view name;
    std::optional<DType> dtype;
  };
  static constexpr Entry kByCode[] = {
      {"UNDEFINED"},       {"FLOAT", kF32},  {"UINT8", kU8},     {"INT8", kI8},
      {"UINT16", kU16},    {"INT16", kI16},  {"INT32", kI32},    {"INT64", kI64},
      {"STRING"},          {"BOOL", kBool},  {"FLOAT16", kF16},  {"DOUBLE", kF64},
      {"UINT32", kU32},    {"UINT64", kU64}, {"COMPLEX64"},      {"COMPLEX128"},
      {"BFLOAT16", kBF16}, {"FLOAT8E4M3FN"}, {"FLOAT8E4M3FNUZ"}, {"FLOAT8E5M2"},
      {"FLOAT8E5M2FNUZ"},  {"UINT4"},        {"INT4"},           {"FLOAT4E2M1"},
      {"FLOAT8E8M0"},      {"UINT2"},        {"INT2"},           {"FLOAT6E2M3"},
      {"FLOAT6E3M2"}};
  if (code <= 0) Malformed("the dtype is missing");
  if (code >= std::ssize(kByCode)) Refuse("the dtype with the number ", code);
  const auto& [name, dtype] = kByCode[code];
  if (!dtype) Refuse("the dtype ", name);
  return *dtype;
}

internal::FileBytes TensorReader::ExternalBytes(const pb::TensorProto& message, int64_t wanted) {
  std::string location;
  int64_t offset = 0, length = wanted;
  for (const pb::StringStringEntryProto& entry : message.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      Malformed("its ", entry.key(), ", ", Quoted(entry.value()), ", is not a count of bytes");
    }
  }
  if (!files_.contains(location)) {
    const std::string path = OrThrow(internal::SidePath(options_.side_folder, location));
    const auto whole = OrThrow(internal::MapFile(path, INT64_MAX, options_.map_weights));
    const absl::Status status =
        internal::RefuseLfsPointer(OrThrow(internal::ReadStart(whole, 64)).bytes);
    if (!status.ok()) throw Failure{internal::Within(Quoted(location), status)};
    files_.emplace(location, whole);
  }
  const internal::FileBytes& file = files_[location];
  if (offset > std::ssize(file.bytes) || length > std::ssize(file.bytes) - offset) {
    Malformed("it ends beyond the ", file.bytes.size(), " bytes of ", Quoted(location));
  }
  return {file.bytes.substr(offset, length), file.owner};
}

internal::FileBytes TensorReader::RawBytes(const pb::TensorProto& message) {
  const absl::Cord& raw = message.raw_data();
  const std::string_view bytes = raw.TryFlat().value_or(""), all = model_.bytes;
  // The parser copies a short field out of the file.
  if (std::less()(bytes.data(), all.data()) ||
      !std::less()(bytes.data(), all.data() + all.size())) {
    const auto copy = std::make_shared<std::string>(raw);
    return {*copy, copy};
  }
  // A graph that depends on its file fails if that changes, which only a large saving is worth.
  constexpr size_t kMaxCopiedFile = 64 << 20;
  if (all.size() > kMaxCopiedFile && internal::IsMapped(model_.owner)) return {bytes, model_.owner};
  internal::FileBytes& copy = copies_[bytes.data()];
  if (copy.owner == nullptr) copy = OrThrow(internal::CopyBytes({bytes, model_.owner}));
  return copy;
}

Tensor TensorReader::Read(const pb::TensorProto& message) {
  return ReadAs(message, DTypeFromCode(message.data_type()),
                Sizes(message.dims().begin(), message.dims().end()));
}

std::vector<int64_t> TensorReader::IdsOf(const std::vector<std::string>& texts) {
  std::vector<int64_t> ids;
  for (const std::string& text : texts) {
    const auto [entry, is_new] = ids_.try_emplace(text, std::ssize(texts_));
    if (is_new) texts_.push_back(text);
    ids.push_back(entry->second);
  }
  return ids;
}

Outcome TensorReader::ReadAny(Builder& builder, const pb::TensorProto& message) {
  if (message.data_type() != kStringCode) return {ReadInto(builder, message)};
  const std::vector<int64_t> ids =
      IdsOf({message.string_data().begin(), message.string_data().end()});
  const Sizes sizes(message.dims().begin(), message.dims().end());
  return {.value = builder.Constant(Tensor::Of<int64_t>(sizes, ids)), .text = Outcome::kOwnText};
}

Value TensorReader::ReadInto(Builder& builder, const pb::TensorProto& message) {
  constexpr int kUint4 = 21, kInt4 = 22;
  if (message.data_type() != kUint4 && message.data_type() != kInt4)
    return builder.Constant(Read(message));
  Sizes sizes(message.dims().begin(), message.dims().end());
  if (const absl::Status status = internal::CheckSizes(kU8, sizes); !status.ok())
    throw Failure{status};
  const Shape shape(sizes.begin(), sizes.end());
  // Rows of whole bytes keep their axes, so that a product or a Gather can take them as they are.
  if (sizes.empty() || sizes.back() % 2 != 0) sizes = {internal::CountOf(sizes) + 1};
  sizes.back() /= 2;
  Tensor bytes = ReadAs(message, kU8, sizes);
  if (message.data_type() == kInt4)
    bytes =
        OrThrow(Tensor::Wrap(kI8, bytes.data(), sizes, {}, internal::TensorAccess::Owner(bytes)));
  return UnpackNibbles(builder.Constant(bytes), shape);
}

Tensor TensorReader::ReadAs(const pb::TensorProto& message, DType dtype, const Sizes& sizes) {
  if (const absl::Status status = internal::CheckSizes(dtype, sizes); !status.ok())
    throw Failure{status};
  if (message.has_segment()) Refuse("a tensor in segments");
  if (message.data_location() != 0 || !message.raw_data().empty()) {
    const int64_t wanted = internal::CountOf(sizes) * ByteSize(dtype);
    const internal::FileBytes file =
        message.data_location() != 0 ? ExternalBytes(message, wanted) : RawBytes(message);
    if (std::ssize(file.bytes) != wanted) {
      Malformed("it has ", file.bytes.size(), " bytes, but ", dtype, internal::FormatList(sizes),
                " takes ", wanted);
    }
    return FromBytes(file, dtype, sizes);
  }
  if (dtype == kF32) return FromNumbers(message.float_data(), dtype, sizes);
  if (dtype == kF64) return FromNumbers(message.double_data(), dtype, sizes);
  if (dtype == kI64) return FromNumbers(message.int64_data(), dtype, sizes);
  if (dtype == kU32 || dtype == kU64) return FromNumbers(message.uint64_data(), dtype, sizes);
  return FromNumbers(message.int32_data(), dtype, sizes);
}

}  // namespace stillgraph::importer
