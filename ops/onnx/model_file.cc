#include "stillgraph/ops/onnx/model_file.h"

#include <algorithm>
#include <limits>

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "stillgraph/engine/core/mapped_pages.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/onnx/importer.h"

namespace stillgraph::importer {
namespace {

using internal::Invalid;

// Lets go of each piece of a mapped file once it is read, so the weights are never in memory twice.
class Pieces : public google::protobuf::io::CopyingInputStream {
 public:
  explicit Pieces(const internal::FileBytes& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const size_t count = file_.bytes.copy(static_cast<char*>(buffer), size, done_);
    internal::ReleaseIfMapped(file_.owner, file_.bytes.data() + done_, count);
    done_ += count;
    return static_cast<int>(count);
  }

 private:
  const internal::FileBytes& file_;
  size_t done_ = 0;
};

}  // namespace

absl::StatusOr<Graph> ImportFile(const internal::FileBytes& file, std::string_view source,
                                 const OnnxOptions& options) {
  const std::string_view bytes = file.bytes;
  if (bytes.empty()) return Invalid(source, ": the file is empty");
  SG_RETURN_IF_ERROR(internal::Within(source, internal::RefuseLfsPointer(bytes)));
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Invalid(source,
                   ": an ONNX file cannot be larger than 2 GiB; its weights can be external");
  }
  const auto model = std::make_shared<proto::onnx::Model>();
  Pieces pieces(file);
  google::protobuf::io::CopyingInputStreamAdaptor stream(&pieces,
                                                         std::min<size_t>(bytes.size(), 1 << 20));
  if (!model->ParseFromZeroCopyStream(&stream) || !model->has_graph()) {
    return Invalid(source, ": not a readable ONNX model: the file is truncated, damaged or of ",
                   "another kind");
  }
  return Import(model, source, options);
}

}  // namespace stillgraph::importer
