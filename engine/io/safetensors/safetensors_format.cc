#include "stillgraph/engine/io/safetensors/safetensors_format.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/safetensors/header.h"
#include "stillgraph/engine/io/side_path.h"

namespace stillgraph::internal {
namespace {

using safetensors::Entry;
using safetensors::kMaxHeaderBytes;

static_assert(std::endian::native == std::endian::little, "the bytes are used as they are");

constexpr int64_t kLengthBytes = sizeof(uint64_t);

absl::Status CheckHeaderLength(uint64_t length) {
  if (length <= kMaxHeaderBytes) return absl::OkStatus();
  return Invalid("the safetensors header of ", length, " bytes is longer than the limit of ",
                 kMaxHeaderBytes);
}

absl::Status CheckNamesDiffer(absl::Span<const Entry> entries) {
  absl::flat_hash_set<std::string_view> names(entries.size());
  for (const Entry& entry : entries) {
    if (!names.insert(entry.name).second) {
      return Invalid("two tensors are named ", Quoted(entry.name));
    }
  }
  return absl::OkStatus();
}

// Reads the header's text, and leaves the data in `file`.
absl::StatusOr<FileBytes> TakeHeader(FileBytes& file) {
  if (file.bytes.empty()) return Invalid("the file is empty");
  SG_ASSIGN_OR_RETURN(const FileBytes start, ReadStart(file, kCacheLine));
  SG_RETURN_IF_ERROR(RefuseLfsPointer(start.bytes));
  if (!IsSafetensors(start.bytes)) return Invalid("not a safetensors file");
  uint64_t length;
  std::memcpy(&length, start.bytes.data(), kLengthBytes);
  file.bytes.remove_prefix(kLengthBytes);
  SG_RETURN_IF_ERROR(CheckHeaderLength(length));
  if (length > file.bytes.size()) {
    return Invalid("the file is truncated within its safetensors header");
  }
  SG_ASSIGN_OR_RETURN(FileBytes header, ReadStart(file, length));
  file.bytes.remove_prefix(length);
  return header;
}

// Each byte of the data must belong to exactly one tensor.
absl::Status CheckLayout(absl::Span<const Entry> entries, int64_t data_bytes) {
  std::vector<const Entry*> in_order;
  for (const Entry& entry : entries) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const Entry* e) { return std::tuple(e->begin, e->end, e); });
  const Entry* last = nullptr;
  int64_t end = 0;
  for (const Entry* entry : in_order) {
    if (last && entry->begin < end) {
      return Invalid("tensors ", Quoted(last->name), " and ", Quoted(entry->name), " overlap");
    }
    if (entry->begin > end) {
      return Invalid("there is a gap of ", Counted(entry->begin - end, "byte"), " before tensor ",
                     Quoted(entry->name));
    }
    last = entry;
    end = entry->end;
  }
  if (end == data_bytes) return absl::OkStatus();
  return Invalid(data_bytes < end ? "the file is truncated" : "the file is too long",
                 ": its tensors take ", Counted(end, "byte"), ", and it has ", data_bytes);
}

absl::StatusOr<Tensor> TensorIn(FileBytes data, const Entry& entry) {
  if (entry.dtype == DType::kBool) {
    SG_ASSIGN_OR_RETURN(data, ReadStart(data));
    if (std::ranges::any_of(data.bytes, [](uint8_t byte) { return byte > 1; })) {
      return Invalid("tensor ", Quoted(entry.name), ": each byte of a bool must be 0 or 1");
    }
  }
  if (reinterpret_cast<uintptr_t>(data.bytes.data()) % ByteSize(entry.dtype) != 0) {
    SG_ASSIGN_OR_RETURN(data, CopyBytes(data));
  }
  return Tensor::Wrap(entry.dtype, data.bytes.data(), entry.sizes, {}, std::move(data.owner));
}

int64_t ByteCount(const Tensor& tensor) {
  return tensor.element_count() * ByteSize(tensor.dtype());
}

// The format has no padding between tensors. So those with the roundest lengths go first, which
// leaves each as well aligned as its own length, up to a cache line.
std::vector<size_t> OrderInFile(const NamedTensors& tensors) {
  std::vector<size_t> order;
  for (int64_t alignment = kCacheLine; alignment > 0; alignment /= 2) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (std::gcd(ByteCount(tensors.begin()[i].second), kCacheLine) == alignment)
        order.push_back(i);
    }
  }
  return order;
}

// With its length, and padded so that the data begin on a cache line.
absl::StatusOr<std::string> HeaderFor(const NamedTensors& tensors, absl::Span<const size_t> order) {
  std::vector<Entry> entries;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.is_null())
      return Invalid("cannot save the null tensor as ", Quoted(name),
                     TensorAccess::WhyNull(tensor));
    if (!IsUtf8(name)) return Invalid("the name ", Quoted(name), " is not UTF-8");
    if (name == safetensors::kMetadataKey) {
      return Invalid("the format reserves the name ", Quoted(name));
    }
    entries.push_back({name, tensor.dtype(), tensor.sizes()});
  }
  SG_RETURN_IF_ERROR(CheckNamesDiffer(entries));
  int64_t end = 0;
  for (const size_t i : order) {
    entries[i].begin = end;
    entries[i].end = end = CappedSum(end, ByteCount(tensors.begin()[i].second));
  }
  std::string json = safetensors::FormatHeader(entries);
  const uint64_t length = RoundUp(kLengthBytes + json.size(), kCacheLine) - kLengthBytes;
  SG_RETURN_IF_ERROR(CheckHeaderLength(length));
  json.resize(length, ' ');
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + json;
}

absl::StatusOr<Tensor> ContiguousOnHost(const Tensor& given) {
  SG_ASSIGN_OR_RETURN(const Tensor tensor, InMemory(given));
  return tensor.on_host() && !tensor.is_dense() ? tensor.Copy() : tensor.ToHost();
}

}  // namespace

bool IsSafetensors(std::string_view bytes) {
  // The top bytes of any length below a terabyte, and then the start of the header.
  constexpr std::string_view kMark("\0\0\0{", 4);
  return bytes.size() > kLengthBytes && bytes.substr(5, kMark.size()) == kMark;
}

absl::StatusOr<NamedTensors> DecodeSafetensors(const FileBytes& file) {
  FileBytes rest = file;
  SG_ASSIGN_OR_RETURN(const FileBytes json, TakeHeader(rest));
  const std::string_view data = rest.bytes;
  SG_ASSIGN_OR_RETURN(std::vector<Entry> entries, safetensors::ParseHeader(json.bytes));
  SG_RETURN_IF_ERROR(CheckNamesDiffer(entries));
  SG_RETURN_IF_ERROR(CheckLayout(entries, static_cast<int64_t>(data.size())));
  NamedTensors tensors;
  for (Entry& entry : entries) {
    const std::string_view bytes = data.substr(entry.begin, entry.end - entry.begin);
    SG_ASSIGN_OR_RETURN(Tensor tensor, TensorIn({bytes, file.owner}, entry));
    tensors.Add(std::move(entry.name), std::move(tensor));
  }
  return tensors;
}

absl::Status WriteSafetensors(const NamedTensors& tensors, std::string_view path, NewFile& file) {
  const std::vector<size_t> order = OrderInFile(tensors);
  SG_ASSIGN_OR_RETURN(const std::string header, Within(path, HeaderFor(tensors, order)));
  SG_RETURN_IF_ERROR(file.Append(header));
  for (const size_t i : order) {
    SG_ASSIGN_OR_RETURN(const Tensor dense,
                        Within(path, ContiguousOnHost(tensors.begin()[i].second)));
    SG_RETURN_IF_ERROR(file.Append(
        {static_cast<const char*>(dense.data()), static_cast<size_t>(ByteCount(dense))}));
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
