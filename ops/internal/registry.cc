#include "stillgraph/ops/internal/registry.h"

#include <vector>

#include "stillgraph/engine/core/internal/made_once.h"

namespace stillgraph::internal {

absl::Span<const OpFamily> OpFamilies() {
  static constexpr OpFamily kFamilies[] = {
      {"Arithmetic", "arithmetic.h", ArithmeticOps, "For every dtype but bool. Integers wrap."},
      {"Functions of real numbers", "math.h", MathOps,
       "Floats keep their dtype; 8- and 16-bit integers give f32, and wider ones f64. "
       "[numerics.md](numerics.md#transcendental-functions) states their errors."},
      {"Comparisons and choices", "comparison.h", ComparisonOps,
       "For every dtype. Comparisons and tests give bool."},
      {"Logic and bits", "logic.h", LogicOps, "The result keeps the dtype."},
      {"Casts", "cast.h", CastOps, "Nothing is ever promoted without one."},
      {"Reductions", "reduction.h", ReductionOps,
       "Absent `axes` mean all, and empty ones none. `keepdims` leaves each reduced axis with size "
       "1."},
      {"Layers", "layers.h", LayerOps, "The result keeps the dtype."},
      {"Normalisation", "normalisation.h", NormalisationOps,
       "For floats. `epsilon` (1e-5) is added under the root. The result is multiplied by scale, "
       "and bias is added."},
      {"Convolution", "convolution.h", ConvolutionOps,
       "x is [batch, channels, ...], with any number of [axes that slide](op-rules.md#windows)."},
      {"Pooling", "pooling.h", PoolingOps, "Over [sliding windows](op-rules.md#windows)."},
      {"Quantization", "quantization.h", QuantizationOps,
       "A real number is (integer - zero point) * scale. [quantization.md](quantization.md) is the "
       "guide."},
      {"Fourier transforms", "fourier.h", FourierOps,
       "For floats. The last axis has size 1 for real numbers, or 2 for real and imaginary parts."},
      {"Random numbers", "random.h", RandomOps,
       "Floats of `dtype` (f32). With [a seed](op-rules.md#random-numbers) they are the same in "
       "every run, and without one fresh."},
      {"Resizing", "resize.h", ResizeOps, "[Samples](op-rules.md#resizing) between the elements."},
      {"Boxes", "boxes.h", BoxOps, "A box is two opposite corners, in four floats."},
      {"Control", "control.h", ControlOps, "For every dtype. A condition is bool."},
      {"Shapes", "shape.h", ShapeOps,
       "For every dtype. Where strides can express the result, nothing is copied."},
      {"Pieces", "pieces.h", PieceOps, "For every dtype. Slices are not copied."},
      {"Indexing", "indexing.h", IndexingOps,
       "Indices are of any integer dtype. A negative position counts from the end, and one out of "
       "range is an error."},
      {"Sorting", "sorting.h", SortingOps,
       "For every dtype. NaN is largest and the zeros tie. In either direction, ties keep their "
       "order."},
      {"Search", "search.h", SearchOps,
       "`right` also counts equal elements. The result is i64, or with `out_int32` i32."},
      {"Ids and lists", "ranking.h", RankingOps,
       "Ragged lists lie end to end, and [their offsets](op-rules.md#ids-and-lists) say where each "
       "begins and the last ends."},
      {"Trees", "trees.h", TreeOps, "The tables are constants."},
      {"Sparse tensors", "sparse.h", SparseOps,
       "In coordinate form: a row of indices for each entry."},
      {"Image reductions", "image.h", ImageOps,
       "[An image](op-rules.md#image-reductions) is u8, u16, f16 or f32, with 1 to 4 channels "
       "last."},
      {"Image filters", "filters.h", FilterOps,
       "With [OpenCV's meaning](op-rules.md#image-processing), for u8, u16, i16, f16 and f32. A "
       "`size` or an `anchor` (the middle) is a height and a width, or one number for both. value "
       "(0) fills a constant `border`."},
      {"Morphology", "morphology.h", MorphologyOps,
       "As the image filters, and for bool too. NaN propagates."},
      {"Warps", "warps.h", WarpOps,
       "For the images that the filters take. A place counts from the centre of the first pixel."},
      {"Image measures", "measures.h", MeasureOps, "For the images that the filters take."},
  };
  return kFamilies;
}

OpRegistry StandardOps() {
  return MadeOnce([] {
    std::vector<const OpDef*> ops;
    for (const OpFamily& family : OpFamilies()) {
      ops.insert(ops.end(), family.ops().begin(), family.ops().end());
    }
    return ops;
  });
}

}  // namespace stillgraph::internal
