// The composites "matmul_integer" and "conv_integer". Their operands are x, the weights, and the
// zero points of each. The kernel multiplies u8 by i8, so the top bit of any other is flipped, and
// of its zero point too. It finds each row through its address, so at most a strip of windows is
// ever written out.
#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/quantized/panel_step.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The kernel reads x where it lies if it can, and otherwise a copy in shared scratch: the source.
class IntegerStep : public PanelStep {
 public:
  IntegerStep(const KernelCall& call, const RegionCode* epilogue)
      : PanelStep(call, /*first_parameter=*/3, epilogue), x_zero_(call.inputs[2]) {}

 protected:
  // Where the weights of a panel lie. Each run of its depth has all the channels of one tap after
  // another, and is padded to whole steps.
  struct WeightSource {
    const std::byte* first;
    int64_t taps, run_taps, channels, channel_stride, column_stride;
    absl::FunctionRef<int64_t(int64_t tap)> offset_of;
    const std::byte* zero_points;
    int64_t zero_point_stride;
  };

  // Describes some rows of one matrix, but for their sums.
  virtual void List(const RunState& state, int64_t matrix, Range rows, IntegerRow* to) const = 0;

  bool SplitsRows(WeightFormat format) const {
    return kernels_.splits_rows && format == WeightFormat::kInteger;
  }
  // How much of a run's weights the kernel takes at a time.
  int64_t StepDepth(WeightFormat format) const {
    return SplitsRows(format) ? SplitTile::kDepth : 4;
  }
  PanelLayout LayoutFor(WeightFormat format, int64_t runs, int64_t run_length) const {
    return {format, 1, runs * RoundUp(run_length, StepDepth(format)) / 4, /*has_zero_points=*/true};
  }
  bool IsDepthwise() const { return form_.layout.format == WeightFormat::kDepthwise; }

  void PackFrom(const WeightSource& source, Range columns, std::byte* panel) const {
    constexpr int64_t kPiece = 128, kMaxWidth = kMaxVectorBytes;
    const bool flips = weights_[0].dtype == DType::kU8;
    const int64_t width = columns.count, used = std::min(width, form_.columns - columns.first);
    const int64_t run = source.run_taps * source.channels,
                  padded = RoundUp(run, StepDepth(form_.layout.format)),
                  depth = 4 * form_.layout.block_words;
    auto* const sums = reinterpret_cast<int32_t*>(panel);
    std::fill_n(sums, 2 * width, 0);
    for (int64_t begin = 0; begin < depth; begin += kPiece) {
      const int64_t end = std::min(begin + kPiece, depth);
      std::byte piece[kPiece * kMaxWidth];
      if (used < width || run < padded) std::memset(piece, flips ? 0x80 : 0, (end - begin) * width);
      for (int64_t k = begin, count = 0; k < end; k += count) {
        const int64_t within = k % padded, channel = within % source.channels;
        count = std::min(within < run ? source.channels - channel : padded - within, end - k);
        if (within >= run) continue;
        const int64_t tap = k / padded * source.run_taps + within / source.channels;
        bytes_.copy_plane(source.first + source.offset_of(tap) + channel * source.channel_stride,
                          piece + (k - begin) * width,
                          {count, used, {source.channel_stride, source.column_stride}, {width, 1}});
      }
      kernels_.pack_bytes(piece, (end - begin) / 4, width, flips, SplitsRows(form_.layout.format),
                          panel + (8 + begin) * width, sums);
    }
    for (int64_t i = 0; i < used; ++i) {
      const auto zero_point = static_cast<int8_t>(source.zero_points[i * source.zero_point_stride] ^
                                                  std::byte(flips ? 0x80 : 0));
      sums[width + i] = int32_t{zero_point};
      sums[i] = static_cast<int32_t>(sums[i] - source.taps * source.channels * zero_point);
    }
  }

  // `elements` are those of the source, and `padded` says that x lacks some of them.
  Rows RowsOf(Sizer& size_of, int64_t count, int64_t elements, bool padded) {
    x_zero_.Bind(size_of);
    needs_sums_ = form_.layout.has_zero_points && !IsDepthwise();
    rows_are_alike_ = !needs_sums_;
    for (size_t axis = 0; axis < x_zero_.sizes.size(); ++axis)
      rows_are_alike_ &= x_zero_.sizes[axis] == 1 || x_zero_.strides[axis] == 0;
    // The kernel reads whole steps, or whole vectors of a depthwise tap.
    const PanelLayout& layout = form_.layout;
    in_place_ = !padded && x_.dtype == DType::kU8 &&
                run_length_ % (IsDepthwise() ? kernels_.lanes : StepDepth(layout.format)) == 0;
    return {.count = count,
            .bytes = SplitsRows(layout.format)
                         ? SplitTile{layout.block_words / 2}.bytes() / SplitTile::kRows
                         : int64_t{sizeof(IntegerRow)},
            .work = layout.block_words * (IsDepthwise() ? 4 : 1) / 2,
            .source_bytes = CappedSum(elements, kMaxVectorBytes)};
  }

  const std::byte* Source(const RunState& state) const {
    return in_place_ ? x_.At(state) : state.shared_scratch;
  }
  std::byte Flipped(std::byte zero_point) const {
    return zero_point ^ std::byte(x_.dtype == DType::kI8 ? 0x80 : 0);
  }
  void Convert(const std::byte* from, int64_t count, std::byte* to) const {
    kernels_.convert_bytes(from, count, x_.dtype == DType::kI8, to);
  }

  // Describes `count` rows that are `step` bytes apart.
  void ListRows(const std::byte* first, int64_t step, int64_t count, std::byte zero_point,
                IntegerRow* rows) const {
    const auto zero = static_cast<int32_t>(Flipped(zero_point));
    for (int64_t i = 0; i < count; ++i) rows[i] = {first + i * step, 0, zero};
  }

  Runs RunsOfRow() const { return {runs_.data(), std::ssize(runs_), run_length_}; }

  void Prepare(const RunState& state, const Strip& strip) const final {
    if (!SplitsRows(form_.layout.format)) {
      auto* const rows = reinterpret_cast<IntegerRow*>(strip.prepared);
      List(state, strip.matrix, strip.rows, rows);
      for (int64_t i = 0; needs_sums_ && i < strip.rows.count; ++i)
        rows[i].sum = static_cast<int32_t>(kernels_.sum_runs(rows[i].first, RunsOfRow()));
      return;
    }
    constexpr int64_t kPiece = 8 * SplitTile::kRows;
    for (int64_t done = 0; done < strip.rows.count; done += kPiece) {
      const int64_t count = std::min(kPiece, strip.rows.count - done);
      IntegerRow rows[kPiece];
      List(state, strip.matrix, {strip.rows.first + done, count}, rows);
      kernels_.split_rows(rows, count, RunsOfRow(), strip.prepared + done * rows_.bytes);
    }
  }

  void Multiply(const RunState&, const Strip&, int64_t column, PanelProduct& product,
                std::byte*) const final {
    product.runs = RunsOfRow();
    product.channel = column;
    product.rows_are_alike = rows_are_alike_;
    kernels_.multiply(product);
  }

  BoundOperand x_zero_;
  const MoveKernels bytes_ = FindMoveKernels(1);
  // Where each contiguous run of a row begins, in bytes from the first, and the elements of each.
  std::vector<int64_t> runs_ = {0};
  int64_t run_length_ = 0;
  bool in_place_ = false, needs_sums_ = false, rows_are_alike_ = false;
};

// The weights are one matrix, or else have the batch of x. The zero points have the shapes of x
// without its last axis, and of the weights without the one before it.
class IntegerMatMulStep : public IntegerStep {
 public:
  using IntegerStep::IntegerStep;

 private:
  absl::Span<const int64_t> Batch() const {
    return absl::MakeConstSpan(weights_[0].sizes).first(weights_[0].sizes.size() - 2);
  }
  int64_t Depth() const { return weights_[0].sizes[Batch().size()]; }

  Form FormOfWeights() const override {
    return {CountOf(Batch()), weights_[0].sizes.back(),
            LayoutFor(WeightFormat::kInteger, 1, Depth())};
  }

  Rows BindRows(Sizer& size_of) override {
    run_length_ = Depth();
    return RowsOf(size_of, CountOf(result_.sizes) / form_.columns / form_.matrices,
                  CountOf(x_.sizes), /*padded=*/false);
  }

  void Pack(WeightOperands operands, int64_t matrix, Range columns,
            std::byte* panel) const override {
    const auto first = [&](const WeightOperand& operand) {
      return operand.data + OffsetOf(matrix, Batch(), operand.strides) +
             columns.first * operand.strides.back();
    };
    PackFrom({first(operands[0]), 1, 1, Depth(), operands[0].strides[Batch().size()],
              operands[0].strides.back(), [](int64_t) { return 0; }, first(operands[1]),
              operands[1].strides.back()},
             columns, panel);
  }

  void PrepareSource(const RunState& state) const override {
    const int64_t elements = CountOf(x_.sizes);
    if (in_place_ || elements == 0) return;
    state.Share(2 * elements, elements, [&](int64_t begin, int64_t end, int) {
      Convert(x_.At(state, begin), end - begin, state.shared_scratch + begin);
    });
  }

  void List(const RunState& state, int64_t matrix, Range rows, IntegerRow* to) const override {
    const int64_t each = rows_are_alike_ ? rows.count : 1;
    for (int64_t i = 0; i < rows.count; i += each) {
      const int64_t row = matrix * rows_.count + rows.first + i;
      ListRows(Source(state) + row * run_length_, run_length_, each,
               *x_zero_.At(state, OffsetOf(row, x_zero_.sizes, x_zero_.strides)), to + i);
    }
  }
};

// A row is the window of one pixel, in a source that has the margins too. Each group is a matrix,
// unless the Conv is depthwise. The zero points are for each item of the batch, and each filter.
class IntegerConvStep : public IntegerStep {
 public:
  IntegerConvStep(const KernelCall& call, const ConvForm& conv, const RegionCode* epilogue)
      : IntegerStep(call, epilogue),
        conv_(conv),
        is_depthwise_(conv.groups > 1 && conv.channels == 1 && conv.filters == 1),
        run_taps_(conv.groups == 1 && conv.dilation[2] == 1 ? conv.taps[2] : 1) {
    runs_.resize(conv.tap_count() / run_taps_);
    run_length_ = is_depthwise_ ? conv.groups : run_taps_ * conv.channels;
  }

 private:
  Form FormOfWeights() const override {
    if (is_depthwise_)
      return {1, conv_.groups, LayoutFor(WeightFormat::kDepthwise, 1, conv_.tap_count())};
    return {conv_.groups, conv_.filters,
            LayoutFor(WeightFormat::kInteger, std::ssize(runs_), run_length_)};
  }

  // In bytes from the start of an item of the source.
  int64_t OffsetAt(const Triple& place) const {
    return place[0] * steps_[0] + place[1] * steps_[1] + place[2] * steps_[2];
  }

  Rows BindRows(Sizer& size_of) override {
    sizes_ = ConvSizes(x_, result_);
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t reach = (sizes_.to[axis] - 1) * conv_.stride[axis] +
                            (conv_.taps[axis] - 1) * conv_.dilation[axis] + 1;
      padded_[axis] = std::max(reach, conv_.before[axis] + sizes_.from[axis]);
    }
    // A source too large to allocate is never run, so its steps need only not overflow.
    steps_[2] = sizes_.channels;
    steps_[1] = CappedProduct(steps_[2], padded_[2]);
    steps_[0] = CappedProduct(steps_[1], padded_[1]);
    item_bytes_ = CappedProduct(steps_[0], padded_[0]);
    for (int64_t i = 0; i < std::ssize(runs_) && item_bytes_ < kMaxBytes; ++i) {
      const Triple tap = conv_.TapAt(i * run_taps_);
      runs_[i] = OffsetAt(
          {tap[0] * conv_.dilation[0], tap[1] * conv_.dilation[1], tap[2] * conv_.dilation[2]});
    }
    Rows rows = RowsOf(size_of, CountOf(result_.sizes) / sizes_.filters,
                       CappedProduct(item_bytes_, sizes_.batch), padded_ != sizes_.from);
    rows.side_by_side = true;
    return rows;
  }

  void Pack(WeightOperands operands, int64_t matrix, Range columns,
            std::byte* panel) const override {
    const int64_t filter = matrix * form_.columns + columns.first;
    const Sizes strides(operands[0].strides.begin(), operands[0].strides.end());
    PackFrom({operands[0].data + filter * strides[0], conv_.tap_count(),
              is_depthwise_ ? conv_.tap_count() : run_taps_, conv_.channels, strides[1], strides[0],
              [&](int64_t tap) { return conv_.OffsetOfTap(tap, strides); },
              operands[1].data + filter * operands[1].strides[0], operands[1].strides[0]},
             columns, panel);
  }

  void PrepareSource(const RunState& state) const override {
    if (in_place_) return;
    const int64_t lines = sizes_.batch * padded_[0] * padded_[1], channels = sizes_.channels;
    state.Share(2 * lines * steps_[1], lines, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t y = line % padded_[1] - conv_.before[1],
                      z = line / padded_[1] % padded_[0] - conv_.before[0],
                      item = line / padded_[1] / padded_[0];
        std::byte* const to = state.shared_scratch + line * steps_[1];
        const std::byte zero_point = Flipped(*x_zero_.At(state, item * x_zero_.strides[0]));
        const auto fill = [&](int64_t first, int64_t last) {
          std::fill(to + first * channels, to + last * channels, zero_point);
        };
        const int64_t left = conv_.before[2],
                      count = sizes_.Inside(0, z) && sizes_.Inside(1, y) ? sizes_.from[2] : 0;
        fill(0, left);
        if (count > 0)
          Convert(x_.At(state, static_cast<int64_t>(sizes_.PixelAt(item, z, y, 0)) * channels),
                  count * channels, to + left * steps_[2]);
        fill(left + count, padded_[2]);
      }
    });
  }

  void List(const RunState& state, int64_t matrix, Range rows, IntegerRow* to) const override {
    const auto [depth, height, width] = sizes_.to;
    const std::byte* const source = Source(state) + matrix * conv_.channels;
    for (int64_t done = 0, count = 0; done < rows.count; done += count) {
      const int64_t pixel = rows.first + done, line = pixel / width, item = line / height / depth,
                    x = pixel % width;
      count = std::min(width - x, rows.count - done);
      const int64_t offset = OffsetAt({line / height % depth * conv_.stride[0],
                                       line % height * conv_.stride[1], x * conv_.stride[2]});
      ListRows(source + item * item_bytes_ + offset, count > 1 ? conv_.stride[2] * steps_[2] : 0,
               count, *x_zero_.At(state, item * x_zero_.strides[0]), to + done);
    }
  }

  const ConvForm conv_;
  const bool is_depthwise_;
  const int64_t run_taps_;  // Neighbouring taps are one run, if each has all the channels.
  ConvSizes sizes_;
  Triple padded_ = {}, steps_ = {};  // The source's sizes, and its strides in bytes.
  int64_t item_bytes_ = 0;
};

}  // namespace

absl::StatusOr<StepMaker> CompileIntegerMatMul(CompositeCall& use) {
  return PanelStep::Compile(use, [&call = use.call, epilogue = use.epilogue] {
    return std::make_unique<IntegerMatMulStep>(call, epilogue.get());
  });
}

absl::StatusOr<StepMaker> CompileIntegerConv(CompositeCall& use) {
  return PanelStep::Compile(
      use, [&call = use.call, conv = ConvForm(use.composite), epilogue = use.epilogue] {
        return std::make_unique<IntegerConvStep>(call, conv, epilogue.get());
      });
}

}  // namespace stillgraph::internal
