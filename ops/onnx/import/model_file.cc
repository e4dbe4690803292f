#include "stillgraph/ops/onnx/import/model_file.h"

#include <algorithm>
#include <limits>

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/onnx/import/importer.h"

namespace stillgraph::importer {
namespace {

using internal::Invalid;

// Reads a mapped file a piece at a time, so that its weights are never in memory twice.
class Pieces : public google::protobuf::io::CopyingInputStream {
 public:
  explicit Pieces(const internal::FileBytes& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const std::string_view piece = file_.bytes.substr(done_, size);
    status_.Update(internal::ReadBytes(file_.owner, piece.data(), piece.size(), buffer));
    done_ += piece.size();
    return status_.ok() ? static_cast<int>(piece.size()) : -1;
  }

  const absl::Status& status() const { return status_; }

 private:
  const internal::FileBytes& file_;
  size_t done_ = 0;
  absl::Status status_;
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
  const auto model = std::make_shared<proto::onnx::ModelProto>();
  Pieces pieces(file);
  google::protobuf::io::CopyingInputStreamAdaptor stream(&pieces,
                                                         std::min<size_t>(bytes.size(), 1 << 20));
  const bool parsed = model->ParseFromZeroCopyStream(&stream);
  SG_RETURN_IF_ERROR(pieces.status());
  if (!parsed || !model->has_graph()) {
    return Invalid(source, ": not a readable ONNX model: the file is truncated, damaged or of ",
                   "another kind");
  }
  return Import(model, source, options);
}

}  // namespace stillgraph::importer
