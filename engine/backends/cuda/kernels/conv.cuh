// Convolutions of images with their channels last.

// Where the window of a pixel of the result lies in the image.
template <int kAxes>
struct Window {
  __forceinline__ Window(const ConvArguments& a, i64 pixel) : a(a) {
#pragma unroll
    for (int i = kAxes - 1; i >= 0; --i)
      corner[i] = TakeDigit(pixel, a.axes[i].results) * a.axes[i].stride - a.axes[i].before;
    image = pixel;
  }

  // The pixel of the image under a tap, or -1 if that is in the padding.
  __forceinline__ i64 PixelAt(const i64 (&tap)[kAxes]) const {
    i64 pixel = image;
#pragma unroll
    for (int i = 0; i < kAxes; ++i) {
      const i64 at = corner[i] + tap[i] * a.axes[i].dilation;
      if (u64(at) >= a.axes[i].size) return -1;
      pixel = pixel * a.axes[i].size + at;
    }
    return pixel;
  }

  const ConvArguments& a;
  i64 image, corner[kAxes];
};

// Copies windows out as [pixels, groups, taps, channels]. Here the channels are counted in words.
template <class Word, int kAxes>
void Im2Col(const ConvArguments& a) {
  const u32 bytes = u8(a.padding_value) * 0x01010101U;
  Word padding;
  if constexpr (kSame<Word, uint4>)
    padding = {bytes, bytes, bytes, bytes};
  else
    padding = bytes;
  for (i64 i = ThreadInGrid(); i < a.count; i += ThreadsInGrid()) {
    i64 rest = i;
    const i64 channel = TakeDigit(rest, a.channels);
    i64 tap[kAxes];
#pragma unroll
    for (int axis = kAxes - 1; axis >= 0; --axis) tap[axis] = TakeDigit(rest, a.axes[axis].taps);
    const i64 group = TakeDigit(rest, a.groups);
    const i64 pixel = Window<kAxes>(a, a.first_pixel + rest).PixelAt(tap);
    const i64 from = (pixel * a.groups.by + group) * a.channels.by + channel;
    static_cast<Word*>(a.to)[i] = pixel < 0 ? padding : static_cast<const Word*>(a.image)[from];
  }
}

template <class T>
__forceinline__ T BiasOf(const ConvArguments& a, i64 group, i64 filter) {
  return static_cast<const T*>(a.bias)[(group * a.filters.by + filter) * a.bias_stride];
}

// Fills the result with the bias, for cuBLAS to add the products to.
template <class T>
void SpreadBias(const ConvArguments& a) {
  for (i64 i = ThreadInGrid(); i < a.count; i += ThreadsInGrid()) {
    i64 rest = i;
    const i64 filter = TakeDigit(rest, a.filters), group = TakeDigit(rest, a.groups);
    static_cast<T*>(a.to)[i] = BiasOf<T>(a, group, filter);
  }
}

// A thread takes one element of the result. This suits groups of few filters, as in a depthwise
// convolution.
template <class T, class Result, int kAxes>
void DirectConv(const ConvArguments& a) {
  using Sum = SumOf<Result>;
  const i64 channels = a.channels.by, depth = a.taps * channels;
  for (i64 i = ThreadInGrid(); i < a.count; i += ThreadsInGrid()) {
    i64 rest = i;
    const i64 filter = TakeDigit(rest, a.filters), group = TakeDigit(rest, a.groups);
    const Window<kAxes> window(a, rest);
    const T* const image = static_cast<const T*>(a.image) + group * channels;
    const T* weight = static_cast<const T*>(a.weights) + (group * a.filters.by + filter) * depth;
    Sum sum = 0;
    i64 tap[kAxes] = {};
    for (i64 count = 0; count < a.taps; ++count) {
      const i64 pixel = window.PixelAt(tap);
#pragma unroll 1
      for (i64 channel = 0; channel < channels; ++channel) {
        const Sum x = pixel < 0 ? a.padding_value
                                : Cast<Sum>(image[pixel * a.groups.by * channels + channel]);
        sum = MultiplyAdd(x, Cast<Sum>(*weight++), sum);
      }
#pragma unroll
      for (int axis = kAxes - 1; axis >= 0; --axis) {
        if (++tap[axis] < a.axes[axis].taps.by) break;
        tap[axis] = 0;
      }
    }
    if (a.bias != nullptr) sum += Cast<Sum>(BiasOf<T>(a, group, filter));
    static_cast<Result*>(a.to)[i] = Cast<Result>(sum);
  }
}
