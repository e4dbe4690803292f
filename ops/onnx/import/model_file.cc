#include "stillgraph/ops/onnx/import/model_file.h"

#include <algorithm>
#include <limits>

#include "absl/strings/cord.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/onnx/import/importer.h"

namespace stillgraph::importer {
namespace {

using internal::Invalid;

// Reads a mapped file a piece at a time.
class Pieces : public google::protobuf::io::CopyingInputStream {
 public:
  explicit Pieces(const internal::FileBytes& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const char* const from = file_.bytes.data() + done_;
    const int count = Skip(size);
    status_.Update(internal::ReadBytes(file_.owner, from, count, buffer));
    return status_.ok() ? count : -1;
  }

  int Skip(int count) override {
    const size_t skipped = file_.bytes.substr(done_, count).size();
    done_ += skipped;
    return static_cast<int>(skipped);
  }

  const absl::Status& status() const { return status_; }

 private:
  const internal::FileBytes& file_;
  size_t done_ = 0;
  absl::Status status_;
};

// The parser asks for each long `raw_data` as a Cord. This gives one that points into the file, and
// reads none of it, so that the weights are never in memory twice.
class ModelStream : public google::protobuf::io::CopyingInputStreamAdaptor {
 public:
  ModelStream(Pieces& pieces, std::string_view bytes)
      : CopyingInputStreamAdaptor(&pieces, std::min<size_t>(bytes.size(), 1 << 16)),
        bytes_(bytes) {}

  bool ReadCord(absl::Cord* cord, int count) override {
    // The parser may have taken the first few bytes from its own buffer.
    const size_t taken = cord->size(), first = ByteCount() - taken;
    if (!Skip(count)) return false;
    *cord = absl::MakeCordFromExternal(bytes_.substr(first, taken + count), [] {});
    return true;
  }

 private:
  const std::string_view bytes_;
};

}  // namespace

absl::StatusOr<Graph> ImportFile(const internal::FileBytes& file, std::string_view source,
                                 const OnnxOptions& options) {
  const std::string_view bytes = file.bytes;
  if (bytes.empty()) return Invalid(source, ": the file is empty");
  SG_ASSIGN_OR_RETURN(const internal::FileBytes start, internal::ReadStart(file, 64));
  SG_RETURN_IF_ERROR(internal::Within(source, internal::RefuseLfsPointer(start.bytes)));
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Invalid(source,
                   ": an ONNX file cannot be larger than 2 GiB; its weights can be external");
  }
  proto::onnx::ModelProto model;
  Pieces pieces(file);
  ModelStream stream(pieces, bytes);
  const bool parsed = model.ParseFromZeroCopyStream(&stream);
  SG_RETURN_IF_ERROR(pieces.status());
  if (!parsed || !model.has_graph()) {
    return Invalid(source, ": not a readable ONNX model: the file is truncated, damaged or of ",
                   "another kind");
  }
  return Import(model, file, source, options);
}

}  // namespace stillgraph::importer
