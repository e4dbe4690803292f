#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

using enum DType;
using enum PadMode;

// clang-format off
std::vector<Case> FilterCases() {
  const std::string row = "u8 [[10, 20, 40, 250]]", square = "u8 [[1, 2, 3], [4, 5, 6], [7, 8, 9]]";
  const std::string left = "f32 [[1, 0, 0]]";
  return ByRowsOnlyIfMarked({
    {OP(Grey(x[0])), {"u8 [[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]]]"}, {"u8 [[76, 150, 29, 255]]"}, 0b1},
    {OP(Grey(x[0], {.bgr = true})), {"u16 [[[[1000, 0, 0, 9], [65535, 65535, 65535, 0]]]]"}, {"u16 [[[[114], [65535]]]]"}},
    {OP(Grey(x[0])), {"f32 [[[1, 0, 0]]]"}, {"f32 [[0.299]]"}},
    {OP(Grey(x[0])), {"u8 [[[7, 255]]]"}, {"u8 [[7]]"}},

    {OP(Filter2D(x[0], x[1])), {row, left}, {"u8 [[20, 10, 20, 40]]"}, 0b01, 0b10},
    {OP(Filter2D(x[0], x[1], {.border = kEdge})), {row, left}, {"u8 [[10, 10, 20, 40]]"}, kNotByRows, 0b10},
    {OP(Filter2D(x[0], x[1], {.border = kWrap})), {row, left}, {"u8 [[250, 10, 20, 40]]"}, kNotByRows, 0b10},
    {OP(Filter2D(x[0], x[1], {.anchor = {0, 2}, .border = kSymmetric})), {row, left}, {"u8 [[20, 10, 10, 20]]"}, kNotByRows, 0b10},
    {OP(Filter2D(x[0], x[1], {.border = kConstant, .value = x[2]})), {"u8 [[[1, 2], [3, 4]]]", left, "u8 [8, 9]"},
     {"u8 [[[8, 9], [1, 2]]]"}, kNotByRows, 0b10},
    // Halves go to the even neighbour, and what is out of range to its end.
    {OP(Filter2D(x[0], x[1])), {"u8 [[1, 3, 200]]", "f32 [[1.5]]"}, {"u8 [[2, 4, 255]]"}, kNotByRows, 0b10},
    {OP(Filter2D(x[0], x[1], {.dtype = kI16})), {row, "i32 [[2, -2]]"}, {"i16 [[20, -20, -40, -420]]"}, kNotByRows, 0b10},
    {OP(SeparableFilter(x[0], x[1], x[2], {.border = kConstant})), {square, "f32 [0, 1, 1]", "f32 [2, 0, 0]"},
     {"u8 [[0, 0, 0], [6, 10, 6], [18, 22, 12]]"}, kNotByRows, 0b110},

    {OP(GaussianBlur(x[0], {.size = {1, 3}})), {row}, {"u8 [[15, 23, 88, 145]]"}, 0b1},
    {OP(GaussianBlur(x[0], {.size = {3}})), {"u16 [[0, 0, 0], [0, 65535, 0], [0, 0, 0]]"},
     {"u16 [[16384, 16384, 16384], [16384, 16384, 16384], [16384, 16384, 16384]]"}},
    {OP(GaussianBlur(x[0], {.size = {5, 1}, .border = kConstant})), {"f32 [[16], [0], [0]]"}, {"f32 [[6], [4], [1]]"}},
    {OP(GaussianBlur(x[0], {.sigma = {2.5}})), {"u8 [[255, 255]]"}, {"u8 [[255, 255]]"}},
    {OP(BoxBlur(x[0], {3})), {square}, {"u8 [[4, 4, 4], [5, 5, 5], [6, 6, 6]]"}},
    {OP(BoxBlur(x[0], {1, 2}, {.dtype = kF32})), {"u8 [[1, 2, 4]]"}, {"f32 [[1.5, 1.5, 3]]"}},
    {OP(BoxBlur(x[0], {17}, {.border = kEdge})), {"u8 [[255]]"}, {"u8 [[255]]"}},
    {OP(Sobel(x[0], {.dx = 1})), {square}, {"i16 [[0, 8, 0], [0, 8, 0], [0, 8, 0]]"}},
    {OP(Sobel(x[0], {.dy = 1, .size = 1, .border = kConstant})), {square}, {"i16 [[4, 5, 6], [6, 6, 6], [-4, -5, -6]]"}},
    {OP(Sobel(x[0], {.dx = 2, .size = 1})), {"u16 [[0, 65535, 0]]"}, {"f32 [[131070, -131070, 131070]]"}},
  });
}

std::vector<Case> MorphologyCases() {
  const std::string square = "u8 [[9, 2, 3], [4, 5, 6], [7, 8, 1]]";
  return ByRowsOnlyIfMarked({
    {OP(Erode(x[0])), {square}, {"u8 [[2, 2, 2], [2, 1, 1], [4, 1, 1]]"}},
    {OP(Dilate(x[0])), {square}, {"u8 [[9, 9, 6], [9, 9, 8], [8, 8, 8]]"}},
    {OP(Dilate(x[0], {.shape = ElementShape::kCross})), {square}, {"u8 [[9, 9, 6], [9, 8, 6], [8, 8, 8]]"}},
    {OP(Erode(x[0], {.size = {1, 2}, .value = 0})), {"i16 [[5, 7, -1]]"}, {"i16 [[0, 5, -1]]"}, 0b1},
    {OP(Dilate(x[0], {.element = x[1]})), {"f32 [[-1, -2, -3]]", "bool [[1, 0, 0]]"}, {"f32 [[-inf, -1, -2]]"}, 0b01, 0b10},
    {OP(Dilate(x[0], {.size = {1, 3}})), {"bool [[0, 0, 0, 1]]"}, {"bool [[0, 0, 1, 1]]"}, 0b1},
    {OP(Erode(x[0], {.size = {1, 3}})), {"f16 [[nan, 1, 2, 3]]"}, {"f16 [[nan, nan, 1, 2]]"}},
    {OP(Erode(x[0], {.size = {9}, .shape = ElementShape::kEllipse})), {"u16 [[9, 9, 9, 9, 9, 1]]"}, {"u16 [[9, 1, 1, 1, 1, 1]]"}},
    {OP(MedianBlur(x[0], 3)), {square}, {"u8 [[5, 4, 3], [7, 5, 3], [7, 6, 5]]"}},
    {OP(MedianBlur(x[0], 3)), {"bool [[0, 1, 0, 1, 1]]"}, {"bool [[0, 0, 1, 1, 1]]"}},
    {OP(MedianBlur(x[0], 5)), {"i16 [[-3, 9, -1, 4, 0]]"}, {"i16 [[-3, -1, 0, 0, 0]]"}},
    {OP(MedianBlur(x[0], 3)), {"f32 [[1, 2, 3, nan]]"}, {"f32 [[1, 2, nan, nan]]"}},
  });
}

std::vector<Case> WarpCases() {
  const std::string row = "u8 [[10, 20, 40]]", square = "u8 [[1, 2, 3], [4, 5, 6], [7, 8, 9]]";
  const std::string places = "f32 [[-1.5, -0.5, 0.25, 2.5, 4]]", zero = "f32 [[0]]";
  return ByRowsOnlyIfMarked({
    {OP(Remap(x[0], x[1], x[2])), {row, places, zero}, {"u8 [[0, 5, 12, 20, 0]]"}},
    {OP(Remap(x[0], x[1], x[2], {.border = kEdge})), {row, places, zero}, {"u8 [[10, 10, 12, 40, 40]]"}},
    {OP(Remap(x[0], x[1], x[2], {.border = kReflect})), {row, places, zero}, {"u8 [[30, 15, 12, 30, 10]]"}},
    {OP(Remap(x[0], x[1], x[2], {.border = kSymmetric})), {row, places, zero}, {"u8 [[15, 10, 12, 40, 20]]"}},
    {OP(Remap(x[0], x[1], x[2], {.border = kWrap})), {row, places, zero}, {"u8 [[30, 25, 12, 25, 20]]"}},
    {OP(Remap(x[0], x[1], x[2], {.value = 99})), {row, "f32 [[nan, inf, -inf, 1e30]]", zero}, {"u8 [[99, 99, 99, 99]]"}},
    {OP(Remap(x[0], x[1], x[2])), {"f32 [[1, inf]]", "f32 [[0, 0.5, 1]]", zero}, {"f32 [[1, inf, inf]]"}},
    {OP(Remap(x[0], x[1], x[2], {.filter = Filter::kNearest})), {"bool [[0, 1, 0]]", "f32 [[0.5, 0.6, 1.5]]", zero}, {"bool [[0, 1, 0]]"}},
    {OP(Remap(x[0], x[1], x[2], {.filter = Filter::kCubic})), {"f32 [[0, 32, 0, 0]]", "f32 [[1, 1.5, 2.5]]", zero}, {"f32 [[32, 19, -3]]"}},
    {OP(WarpAffine(x[0], x[1])), {square, "f32 [[1, 0, 1], [0, 1, -1]]"}, {"u8 [[0, 4, 5], [0, 7, 8], [0, 0, 0]]"}},
    {OP(WarpAffine(x[0], x[1], {.size = {1, 2}, .inverse = true})), {"u8 [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]", "i32 [[0, 1, 0], [1, 0, 0]]"},
     {"u8 [[[1, 2], [5, 6]]]"}},
    {OP(Crop(x[0], x[1], x[2], {2, 1})), {square, "i32 1", "u8 2"}, {"u8 [[6], [9]]"}},
    {OP(Crop(x[0], x[1], 1, {1, 2})), {square, "i64 [2, 0]"}, {"u8 [[[8, 9]], [[2, 3]]]"}, 0b10},
    {OP(Crop(x[0], 0, x[1], {1})), {"f64 [[[[1, 2], [3, 4]]], [[[5, 6], [7, 8]]]]", "i64 1"}, {"f64 [[[[3, 4]]], [[[7, 8]]]]"}},
  });
}

std::vector<Case> MeasureCases() {
  return ByRowsOnlyIfMarked({
    {OP(Histogram(x[0], {.bins = 4})), {"u8 [[0, 63, 64, 255]]"}, {"i64 [2, 1, 0, 1]"}},
    {OP(Histogram(x[0], {.bins = 2, .range = {1, 3}})), {"u16 [[[0, 1], [1, 2], [3, 2]]]"}, {"i64 [[1, 0], [1, 2]]"}},
    {OP(Histogram(x[0], {.bins = 2, .range = {0, 1}})), {"f32 [[0, 0.5, 1, -0.1, nan, inf]]"}, {"i64 [1, 1]"}},
    {OP(Histogram(x[0], {.bins = 2, .mask = x[1]})), {"i16 [[-5, -1, 0]]", "u8 [[0, 7, 1]]"}, {"i64 [1, 1]"}},
    {OP(Equalise(x[0])), {"u8 [[50, 50, 60, 70, 70]]"}, {"u8 [[0, 0, 85, 255, 255]]"}},
    {OP(Equalise(x[0])), {"u8 [[[9, 1], [9, 2]]]"}, {"u8 [[[9, 0], [9, 255]]]"}},
    {OP(Integral(x[0])), {"u8 [[1, 2], [255, 4]]"}, {"i64 [[0, 0, 0], [0, 1, 3], [0, 256, 262]]"}},
    {OP(Integral(x[0], {.dtype = kI32})), {"u16 [[[1, 10], [2, 20]]]"}, {"i32 [[[0, 0], [0, 0], [0, 0]], [[0, 0], [1, 10], [3, 30]]]"}},
    {OP(Integral(x[0], {.dtype = kF32})), {"f32 [[0.5], [-2]]"}, {"f32 [[0, 0], [0, 0.5], [0, -1.5]]"}},
  });
}

std::vector<Case> ComponentCases() {
  const std::string diagonal = "u8 [[9, 0, 0], [0, 1, 1]]";
  return ByRowsOnlyIfMarked({
    {OP(ConnectedComponents(x[0], {.connectivity = 4})), {diagonal},
     {"i32 [[1, 0, 0], [0, 2, 2]]", "i32 [[0, 0, 1, 1, 1], [1, 1, 2, 1, 2]]", "f64 [[0, 0], [1.5, 1]]"}},
    {OP(ConnectedComponents(x[0]).stats), {diagonal}, {"i32 [[0, 0, 3, 2, 3]]"}},
    // The arms meet only at the bottom, and the end of a row does not touch the start of the next.
    {OP(ConnectedComponents(x[0]).labels), {"bool [[1, 0, 1, 0, 1, 0, 1], [1, 0, 0, 0, 1, 0, 0], [0, 1, 1, 1, 0, 0, 0]]"},
     {"i32 [[1, 0, 2, 0, 1, 0, 3], [1, 0, 0, 0, 1, 0, 0], [0, 1, 1, 1, 0, 0, 0]]"}},
    {OP(ConnectedComponents(x[0])), {"f32 [[[0], [-0.0]]]"}, {"i32 [[0, 0]]", "i32[0,5]", "f64[0,2]"}},
  });
}

std::vector<ErrorCase> ImageErrors() {
  const std::string grey = "u8[4,5]";
  return {
    {OP(Grey(x[0])), {"u8[3,8,8]"}, "Grey: an image must be [H,W], [H,W,C] or [N,H,W,C], with 1 to 4 channels last"},
    {OP(BoxBlur(x[0], {3})), {"i64[4,5]"}, "BoxBlur: an image must be u8, u16, i16, f16 or f32"},
    {OP(BoxBlur(x[0], {3})), {"u8[0,5]"}, "BoxBlur: an image must not be empty"},
    {OP(BoxBlur(x[0], {1024})), {grey}, "BoxBlur: each side of a window must be a number from 1 to 1023, not 1024"},
    {OP(BoxBlur(x[0], {3, 3, 3})), {grey}, "BoxBlur: size must have one entry, or two"},
    {OP(BoxBlur(x[0], {3}, {.anchor = {3}})), {grey}, "BoxBlur: anchor must be a row and a column of the window"},
    {OP(BoxBlur(x[0], {3}, {.value = 1})), {grey}, "BoxBlur: value goes only with border \"constant\""},
    {OP(Filter2D(x[0], x[1])), {grey, "f32[3]"}, "Filter2D: kernel must have rank 2"},
    {OP(GaussianBlur(x[0], {})), {grey}, "GaussianBlur: give a size, a sigma or both"},
    {OP(GaussianBlur(x[0], {.size = {4}})), {grey}, "GaussianBlur: size must be odd"},
    {OP(GaussianBlur(x[0], {.sigma = {-1}})), {grey}, "GaussianBlur: sigma must have one entry or two, each from 0"},
    {OP(Sobel(x[0], {})), {grey}, "Sobel: dx or dy must be at least 1"},
    {OP(Sobel(x[0], {.dx = 3})), {grey}, "Sobel: dx must be from 0 to 2"},
    {OP(Erode(x[0], {.size = {3}, .element = x[1]})), {grey, "u8[3,3]"}, "Erode: give either an element, or a size and a shape"},
    {OP(Dilate(x[0], {.value = x[1]})), {"u8[4,5,3]", "u8[2]"}, "Dilate: value must have rank 0, or an element for each channel"},
    {OP(MedianBlur(x[0], 9)), {grey}, "MedianBlur: size must be 1, 3, 5 or 7"},
    {OP(Remap(x[0], x[1], x[1])), {grey, "f32[3]"}, "Remap: x and y must broadcast to [height,width]"},
    {OP(Remap(x[0], x[1], x[1])), {"bool[4,5]", "f32[3,3]"}, "Remap: a bool image needs filter \"nearest\""},
    {OP(WarpAffine(x[0], x[1], {.inverse = true})), {grey, "f32[3,3]"}, "WarpAffine: matrix must be [2,3]"},
    {OP(Crop(x[0], 0, 0, {5, 5})), {grey}, "Crop: size must fit in the image"},
    {OP(Crop(x[0], 0.5, 0, {2})), {grey}, "Crop: top must be integers"},
    {OP(Histogram(x[0])), {"f32[4,5]"}, "Histogram: floats need a range"},
    {OP(Histogram(x[0], {.range = {5, 5}})), {grey}, "Histogram: range must be two finite numbers, the lower first"},
    {OP(Equalise(x[0])), {"f32[4,5]"}, "Equalise: the image must be u8 or u16"},
    {OP(Integral(x[0], {.dtype = kU16})), {grey}, "Integral: dtype must have 32 or 64 bits"},
    {OP(ConnectedComponents(x[0], {.connectivity = 6})), {grey}, "ConnectedComponents: connectivity must be 4 or 8"},
  };
}

std::vector<ErrorCase> WarpErrors() {
  const std::string grey = "u8 [[1, 2, 3], [4, 5, 6]]";
  return {
    {OP(Crop(x[0], x[1], 0, {2})), {grey, "i32 1"}, "Crop: the crop leaves the image: 1 as top is not from 0 to 0"},
    {OP(Crop(x[0], 0, x[1], {2})), {grey, "i64 [1, -1]"}, "Crop: the crop leaves the image: -1 at left[1] is not from 0 to 1"},
    {OP(WarpAffine(x[0], x[1])), {grey, "f32 [[1, 2, 0], [2, 4, 0]]"}, "WarpAffine: the matrix flattens the image, so it has no inverse"},
  };
}
// clang-format on

}  // namespace stillgraph::test
