#include "stillgraph/engine/compiler/passes/channels_last.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// Permutes a list that has an entry for each axis from NCHW order to NHWC.
template <class List>
List Moved(List list, int channel_axes = 1) {
  std::rotate(list.begin() + 1, list.begin() + 1 + channel_axes, list.end());
  return list;
}

int MovedAxis(int axis, int rank) { return axis == 1 ? rank - 1 : axis > 1 ? axis - 1 : axis; }

int RankOf(const Primitive& primitive) { return static_cast<int>(primitive.type.shape.size()); }

bool WantsChannelsLast(const Primitive& primitive) {
  const auto* composite = primitive.As<prim::Composite>();
  return composite != nullptr && composite->form == prim::Composite::kChannelsLast;
}

// Writes a new program, in which each old value has an NCHW and an NHWC form. One is computed, and
// the other is a view of it that is added when something asks for it.
class ChannelMover {
 public:
  ChannelMover(const Program& old, const TargetDescription& target)
      : old_(old), target_(target), forms_(old.size()), reaches_conv_(old.size()) {
    for (const PrimitiveId id : old.outputs) {
      // This output may grow in place, which it could not do as a view.
      forms_[id].stays = old[id].As<prim::Concat>() && old[old[id].inputs[0]].As<prim::Input>();
    }
    // A resize may enlarge a lot. If no convolution comes after it, its input is the cheaper to
    // transpose back.
    for (PrimitiveId id = old.size() - 1; id >= 0; --id) {
      const auto* composite = old[id].As<prim::Composite>();
      if (old[id].As<prim::Gather>() ||
          (composite && (composite->name == "weighted_gather" || composite->name == "resize")))
        forms_[id].stays = !reaches_conv_[id];
      for (const PrimitiveId input : old[id].inputs) {
        if (reaches_conv_[id] || WantsChannelsLast(old[id])) reaches_conv_[input] = true;
      }
    }
  }

  Program Move() && {
    for (PrimitiveId id = 0; id < old_.size(); ++id) Copy(id);
    for (const PrimitiveId id : old_.inputs) new_.inputs.push_back(FormOf(id, false));
    for (const PrimitiveId id : old_.outputs) new_.outputs.push_back(FormOf(id, false));
    return std::move(new_);
  }

 private:
  struct Forms {
    PrimitiveId computed = -1, other = -1;
    bool moved = false;  // Whether the computed form is NHWC.
    bool stays = false;  // Whether the computed form must stay NCHW.
  };

  PrimitiveId FormOf(PrimitiveId id, bool moved) {
    Forms& forms = forms_[id];
    if (forms.moved == moved) return forms.computed;
    if (forms.other >= 0) return forms.other;
    const Primitive& value = old_[id];
    const int rank = RankOf(value);
    prim::SourceAxes source(rank);
    std::iota(source.begin(), source.end(), 0);
    if (moved) source = Moved(source);
    for (int axis = 0; !moved && axis < rank; ++axis) source[axis] = MovedAxis(axis, rank);
    return forms.other = new_.Append(
               {.kind = prim::View{Shape(rank), source, Shape(rank, 1)},
                .type = {value.type.dtype, moved ? Moved(value.type.shape) : value.type.shape},
                .inputs = {forms.computed},
                .node = value.node,
                .origin = value.origin});
  }

  // The Reshape changes no size. It makes the weights contiguous, and folding does that only once
  // for constant ones.
  PrimitiveId ContiguousWeights(const Primitive& conv) {
    const PrimitiveId moved = FormOf(conv.inputs[1], true);
    return new_.Append(
        {.kind = prim::Reshape{}, .type = new_[moved].type, .inputs = {moved}, .node = conv.node});
  }

  // Rewrites a primitive to read NHWC inputs, and returns whether it can.
  bool Follow(Primitive& primitive) const {
    const int rank = RankOf(old_[primitive.inputs[0]]);
    if (auto* concat = std::get_if<prim::Concat>(&primitive.kind)) {
      concat->axis = MovedAxis(concat->axis, rank);
      return true;
    }
    if (auto* reduce = std::get_if<prim::Reduce>(&primitive.kind)) {
      if (reduce->axes != AllAxes(rank) - AllAxes(2)) return false;
      reduce->axes >>= 1;
      return true;
    }
    if (auto* composite = std::get_if<prim::Composite>(&primitive.kind)) {
      if (composite->form != prim::Composite::kAlongAxis || composite->Get<int64_t>("axis") < 2 ||
          !forms_[primitive.inputs[0]].moved)
        return false;
      std::ranges::find(composite->attributes, "axis", &prim::Composite::Attribute::name)->value =
          composite->Get<int64_t>("axis") - 1;
      return true;
    }
    if (auto* gather = std::get_if<prim::Gather>(&primitive.kind)) {
      if (!forms_[primitive.inputs[0]].moved || RankOf(primitive) != rank || gather->source[1] != 1)
        return false;
      for (int& axis : gather->source) axis = MovedAxis(axis, rank);
      *gather = {MovedAxis(gather->axis, rank), Moved(gather->source)};
      return true;
    }
    auto* view = std::get_if<prim::View>(&primitive.kind);
    if (view == nullptr) return primitive.As<prim::Map>() != nullptr;
    if (RankOf(primitive) != rank || view->source[1] != 1) return false;
    for (int& axis : view->source) axis = MovedAxis(axis, rank);
    *view = {Moved(view->start), Moved(view->source), Moved(view->steps)};
    return true;
  }

  // A channel shuffle splits the channels into axes, reorders those and joins them again. If `id`
  // ends one, this does the same on the last axes of the NHWC form, and returns true.
  bool FollowShuffle(PrimitiveId id) {
    const Primitive& joined = old_[id];
    if (!joined.As<prim::Reshape>() || !old_[joined.inputs[0]].As<prim::View>()) return false;
    const Primitive &swapped = old_[joined.inputs[0]], &split = old_[swapped.inputs[0]];
    if (!split.As<prim::Reshape>() || !forms_[split.inputs[0]].moved) return false;
    const Shape& shape = joined.type.shape;
    const int rank = RankOf(split), parts = rank - RankOf(joined) + 1;
    if (old_[split.inputs[0]].type.shape != shape || RankOf(swapped) != rank || parts < 2)
      return false;
    prim::View view = *swapped.As<prim::View>();
    for (int axis = 0; axis < rank; ++axis) {
      const int source = view.source[axis];
      if (axis >= 1 && axis <= parts) {
        if (source < 1 || source > parts) return false;
        view.source[axis] += rank - 1 - parts;
        continue;
      }
      view.source[axis] = std::max(axis - parts, 0);
      const Dim& size = shape[axis == 0 ? 0 : axis - parts + 1];
      if (source != axis || split.type.shape[axis] != size || swapped.type.shape[axis] != size)
        return false;
    }
    const auto append = [&](Primitive copy, int channel_axes, PrimitiveId input) {
      copy.type.shape = Moved(copy.type.shape, channel_axes);
      copy.inputs = {input};
      return new_.Append(std::move(copy));
    };
    Primitive moved_view = swapped;
    moved_view.kind =
        prim::View{Moved(view.start, parts), Moved(view.source, parts), Moved(view.steps, parts)};
    const PrimitiveId groups = append(split, parts, forms_[split.inputs[0]].computed);
    forms_[id] = {.computed = append(joined, 1, append(moved_view, parts, groups)), .moved = true};
    return true;
  }

  // Whether the planar kernel shares its loads between rows, and has enough of them to gain by it.
  // An input that is a view is often NHWC already.
  bool SlidesOverPlanes(const Primitive& conv) const {
    constexpr int64_t kMinHeight = 16, kMinWidth = 48;
    const Shape& shape = conv.type.shape;
    return IsSquareOnOnePlane(*conv.As<prim::Composite>()) &&
           shape[2].size().value_or(0) >= kMinHeight && shape[3].size().value_or(0) >= kMinWidth &&
           !old_[conv.inputs[0]].As<prim::View>();
  }

  // Gives a convolution the back end's kernel for NCHW, if there is one and it is the better.
  void TryPlanar(PrimitiveId id, Primitive& conv) const {
    constexpr int64_t kMinWidth = 12, kFewFilters = 8, kMaxDepth = 48, kMaxFilters = 128;
    prim::Composite planar = *conv.As<prim::Composite>();
    const bool is_plain = planar.name == "conv";
    const auto& weights = planar.Get<Sizes>("weights");
    const int64_t filters = *conv.type.shape[1].size(), groups = planar.Get<int64_t>("groups");
    const int64_t depth = CountOf(weights) / filters;
    // The planar kernel takes a group at a time, so those need rows of several vectors. Depthwise
    // ones need more, since their other kernel is the best, unless they have hardly any taps.
    const int64_t min_width = depth <= 2 ? kMinWidth : weights[1] == 1 ? 128 : 48;
    const bool has_long_rows = conv.type.shape.back().size().value_or(min_width) >= min_width;
    // The transposed kernel interleaves each filter's rows by itself, so it suits only a few.
    const int64_t max_filters = is_plain ? kMaxFilters : 2;
    const bool is_shallow =
        depth <= kMaxDepth && filters / groups <= max_filters && (groups == 1 || has_long_rows);
    // Few filters leave the lanes of the NHWC kernel empty. That matters less where its input is
    // NHWC already, and a shallow convolution on its own does not repay two transposes.
    const bool pays = forms_[conv.inputs[0]].moved
                          ? is_plain && filters <= kFewFilters / 2 && depth > weights[1]
                          : filters <= kFewFilters ||
                                ((is_shallow || SlidesOverPlanes(old_[id])) && !reaches_conv_[id]);
    planar.name = is_plain ? "conv_planar" : "conv_transpose_planar";
    planar.form = prim::Composite::kOpaque;
    if (pays && conv.type.shape.back().size().value_or(kMinWidth) >= kMinWidth &&
        target_.has_kernel(planar, conv.type.shape))
      conv.kind = std::move(planar);
  }

  void Copy(PrimitiveId id) {
    if (FollowShuffle(id)) return;
    Primitive copy = old_[id];
    if (WantsChannelsLast(copy) && copy.type.dtype == DType::kF32) TryPlanar(id, copy);
    const bool is_conv = WantsChannelsLast(copy);
    const auto is_moved = [&](PrimitiveId input) { return forms_[input].moved; };
    const bool follows =
        !forms_[id].stays && std::ranges::any_of(copy.inputs, is_moved) && Follow(copy);
    for (int i = 0; PrimitiveId& input : copy.inputs)
      input = FormOf(input, (is_conv || follows) && (i++ == 0 || !copy.As<prim::Composite>()));
    if (is_conv && target_.conv_weights_channels_last) copy.inputs[1] = ContiguousWeights(old_[id]);
    forms_[id].moved = is_conv || (follows && !copy.As<prim::Reduce>());
    if (forms_[id].moved) copy.type.shape = Moved(copy.type.shape);
    forms_[id].computed = new_.Append(std::move(copy));
  }

  const Program& old_;
  const TargetDescription& target_;
  Program new_;
  std::vector<Forms> forms_;
  std::vector<bool> reaches_conv_;
};

}  // namespace

bool IsSquareOnOnePlane(const prim::Composite& conv) {
  const Sizes &weights = conv.Get<Sizes>("weights"), ones = {1, 1};
  const int64_t side = weights.back();
  return !conv.name.starts_with("conv_transpose") && (side == 3 || side == 5 || side == 7) &&
         weights == Sizes{conv.Get<int64_t>("groups"), 1, side, side} &&
         conv.Get<Sizes>("stride") == ones && conv.Get<Sizes>("dilation") == ones;
}

void MoveChannelsLast(Program& program, const TargetDescription& target) {
  if (std::ranges::none_of(program.primitives, WantsChannelsLast)) return;
  program = ChannelMover(program, target).Move();
  Prune(program);
}

}  // namespace stillgraph::internal
