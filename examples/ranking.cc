// Ranks the rows of a table: cleans and scales the features, puts each in a bucket of its column,
// looks up an embedding for that, scores the row with a small network, and picks the best.
// fit_ranking.py makes a model and a table; ranking.txtpb is the graph that this saves for them.
//
//   ranking MODEL.npz TABLE.npy GRAPH_TO_SAVE
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/examples/example_main.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;

namespace {

absl::StatusOr<sg::Graph> BuildRanking(const sg::NamedTensors& model) {
  sg::Builder b;
  const auto parameter = [&](const char* name) { return b.Name(name, b.Constant(model[name])); };
  const sg::Value edges = parameter("edges");  // [columns, buckets - 1]
  if (!edges.ok() || edges.shape().size() != 2)
    return absl::InvalidArgumentError("the model needs a matrix of edges");
  const sg::Dim columns = edges.shape()[0], buckets = edges.shape()[1] + 1;

  const sg::Value table = b.Placeholder("table", sg::DType::kF32, {"rows", columns});
  const sg::Value mean = parameter("mean");
  const sg::Value centred = sg::Where(sg::IsFinite(table), table, mean) - mean;
  const sg::Value scaled = centred / parameter("deviation");

  // A row of `edges` goes with a row of values, so each column is searched as a row.
  const sg::Value bucket = sg::Transpose(sg::SearchSorted(edges, sg::Transpose(scaled)));
  const sg::Value first_of_column = sg::Arange(b, {.stop = columns}) * *buckets.size();
  const sg::Value ids = bucket + first_of_column;
  const sg::Value embedded = sg::Gather(parameter("embeddings"), ids);

  sg::Value layer = sg::Reshape(embedded, {"rows", columns * embedded.shape()[2]});
  layer = sg::MatMul(layer, parameter("hidden_weights"));
  layer = sg::Relu(layer + parameter("hidden_bias"));
  layer = sg::MatMul(layer, parameter("score_weights"));
  const sg::Value scores = b.Name("scores", sg::Sigmoid(layer + parameter("score_bias")));

  const auto [best_scores, best_rows] = sg::TopK(scores, 5, {.at_most = true});
  b.Fetch("best_rows", best_rows);
  b.Fetch("best_scores", best_scores);
  return b.Build();
}

absl::StatusOr<sg::NamedTensors> Run(const example::Paths& paths) {
  const absl::StatusOr<sg::NamedTensors> model = sg::LoadTensors(paths[0]);
  if (!model.ok()) return model.status();
  const absl::StatusOr<sg::Tensor> table = sg::LoadTensor(paths[1]);
  if (!table.ok()) return table.status();
  return example::SaveAndRun(BuildRanking(*model), paths[2], {{"table", *table}});
}

}  // namespace

int main(int argc, char** argv) {
  return example::Main(argc, argv, {"MODEL.npz", "TABLE.npy", "GRAPH_TO_SAVE"}, Run);
}
