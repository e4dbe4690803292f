#include "stillgraph/engine/io/npz.h"

#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/claims.h"
#include "stillgraph/engine/io/npy.h"

namespace stillgraph::internal {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

absl::Status Damaged(zip_error_t* error) {
  return Invalid("the npz archive is truncated or damaged: ", zip_error_strerror(error));
}

absl::StatusOr<Archive> Open(std::string_view bytes) {
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup finish = [&] { zip_error_fini(&error); };
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  if (source == nullptr) return Damaged(&error);
  if (zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, &error)) {
    return Archive(archive, zip_discard);
  }
  zip_source_free(source);
  return Damaged(&error);
}

std::string Subject(const zip_stat_t& member) { return "member " + Quoted(member.name); }

// Lists the members, without the folders and the attribute files that zipping a folder adds.
absl::StatusOr<std::vector<zip_stat_t>> MembersOf(zip_t* archive) {
  constexpr int64_t kMaxMembers = 500'000;
  const int64_t count = zip_get_num_entries(archive, 0);
  if (count > kMaxMembers)
    return Invalid("the archive has ", count, " members; the limit is ", kMaxMembers);
  std::vector<zip_stat_t> members;
  for (int64_t i = 0; i < count; ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive, i, 0, &member) != 0) return Damaged(zip_get_error(archive));
    const std::string_view name = member.name;
    if (!name.ends_with('/') && !name.starts_with("__MACOSX/")) members.push_back(member);
  }
  return members;
}

// Many other formats are zip archives too.
absl::Status CheckIsNpz(const std::vector<zip_stat_t>& members) {
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(
        members, [&](std::string_view name) { return name.ends_with(ending); }, &zip_stat_t::name);
  };
  if (members.empty() || has(".npy")) return absl::OkStatus();
  if (has("data.pkl")) return Invalid("the file is a PyTorch checkpoint; save it as safetensors");
  if (has("xl/workbook.xml")) return Invalid("the file is an Excel workbook; save it as CSV");
  return Invalid("the file is a zip archive with no npy file in it; unpack it first");
}

absl::Status CheckMember(const zip_stat_t& member, uint64_t archive_bytes) {
  if (member.encryption_method != ZIP_EM_NONE) return Invalid("is encrypted");
  const bool stored = member.comp_method == ZIP_CM_STORE;
  if (!stored && member.comp_method != ZIP_CM_DEFLATE)
    return Invalid("is packed by zip method ", member.comp_method, "; only deflate is read");
  const uint64_t packed = std::min<uint64_t>(member.comp_size, archive_bytes);
  if (member.size <= packed * (stored ? 1 : kMaxDeflation)) return absl::OkStatus();
  return Invalid("claims ", member.size, " bytes, which its ", packed, " cannot hold");
}

// Checks the sizes in the zip directory, so that a zip bomb is refused before any of it is
// unpacked.
absl::Status CheckClaims(const std::vector<zip_stat_t>& members, uint64_t archive_bytes) {
  uint64_t room = archive_bytes, unpacked = 0;
  for (const zip_stat_t& member : members) {
    if (const absl::Status status = CheckMember(member, archive_bytes); !status.ok())
      return Within(Subject(member), status);
    if (member.comp_size > room)
      return Invalid("the npz archive is damaged: its members overlap, or run past its end");
    room -= member.comp_size;
    unpacked += member.size;
  }
  const uint64_t memory = sysconf(_SC_PHYS_PAGES) * getpagesize();
  const uint64_t limit = std::min(uint64_t{64} << 30, memory);
  if (unpacked <= limit) return absl::OkStatus();
  return Invalid("the archive unpacks to ", unpacked, " bytes; the limit is ", limit,
                 limit == memory ? ", this machine's memory" : "");
}

// Unpacks into `buffer`, wrapping around if it is too small. The checksum is checked only by a read
// at the end, so a buffer that is to keep the member needs a byte to spare.
absl::Status Unpack(zip_t* archive, const zip_stat_t& member, absl::Span<std::byte> buffer) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (file == nullptr) return Damaged(zip_get_error(archive));
  uint64_t size = 0;
  while (size <= member.size) {
    const absl::Span<std::byte> rest = buffer.subspan(size % buffer.size());
    const zip_int64_t count = zip_fread(file.get(), rest.data(), rest.size());
    if (count < 0) return Damaged(zip_file_get_error(file.get()));
    if (count == 0) break;
    size += count;
  }
  if (size == member.size) return absl::OkStatus();
  return Invalid("the npz archive is truncated or damaged: not the ", member.size,
                 " bytes claimed");
}

absl::StatusOr<Tensor> ReadMember(zip_t* archive, const zip_stat_t& member) {
  if (NeedsProof(member.size, member.comp_size)) {
    std::vector<std::byte> scratch(1 << 18);
    SG_RETURN_IF_ERROR(Unpack(archive, member, absl::MakeSpan(scratch)));
  }
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, Allocate(member.size + 1));
  SG_RETURN_IF_ERROR(Unpack(archive, member, {memory.get(), member.size + 1}));
  return DecodeNpy({{reinterpret_cast<const char*>(memory.get()), member.size}, memory});
}

}  // namespace

absl::StatusOr<NamedTensors> DecodeNpz(const FileBytes& file) {
  SG_ASSIGN_OR_RETURN(const Archive archive, Open(file.bytes));
  SG_ASSIGN_OR_RETURN(const std::vector<zip_stat_t> members, MembersOf(archive.get()));
  SG_RETURN_IF_ERROR(CheckIsNpz(members));
  SG_RETURN_IF_ERROR(CheckClaims(members, file.bytes.size()));
  NamedTensors tensors;
  absl::flat_hash_set<std::string_view> names;
  for (const zip_stat_t& member : members) {
    const std::string_view name = absl::StripSuffix(member.name, ".npy");
    if (!names.insert(name).second) return Invalid(Subject(member), " is in the archive twice");
    SG_ASSIGN_OR_RETURN(Tensor tensor, Within(Subject(member), ReadMember(archive.get(), member)));
    tensors.Add(std::string(name), std::move(tensor));
  }
  return tensors;
}

}  // namespace stillgraph::internal
