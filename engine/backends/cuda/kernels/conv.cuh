// Convolutions of images with their channels last.

// Where the window of a pixel of the result lies in the image.
struct Window {
  __forceinline__ Window(const ConvArguments& a, i64 pixel) : a(a) {
    left = TakeDigit(pixel, a.across.results) * a.across.stride - a.across.before;
    top = TakeDigit(pixel, a.down.results) * a.down.stride - a.down.before;
    image = pixel;
  }

  // The pixel of the image under a tap, or -1 if that is in the padding.
  __forceinline__ i64 PixelAt(i64 tap_down, i64 tap_across) const {
    const i64 y = top + tap_down * a.down.dilation, x = left + tap_across * a.across.dilation;
    if (u64(y) >= a.down.size || u64(x) >= a.across.size) return -1;
    return (image * a.down.size + y) * a.across.size + x;
  }

  const ConvArguments& a;
  i64 image, top, left;
};

// Copies windows out as [pixels, groups, taps, channels]. Here the channels are counted in words.
template <class Word>
void Im2Col(const ConvArguments& a) {
  for (i64 i = ThreadInGrid(); i < a.count; i += ThreadsInGrid()) {
    i64 rest = i;
    const i64 channel = TakeDigit(rest, a.channels);
    const i64 across = TakeDigit(rest, a.across.taps), down = TakeDigit(rest, a.down.taps);
    const i64 group = TakeDigit(rest, a.groups);
    const i64 pixel = Window(a, a.first_pixel + rest).PixelAt(down, across);
    const i64 from = (pixel * a.groups.by + group) * a.channels.by + channel;
    static_cast<Word*>(a.to)[i] = pixel < 0 ? Word{} : static_cast<const Word*>(a.image)[from];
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
template <class T, class Result>
void DirectConv(const ConvArguments& a) {
  const i64 channels = a.channels.by, depth = a.down.taps.by * a.across.taps.by * channels;
  for (i64 i = ThreadInGrid(); i < a.count; i += ThreadsInGrid()) {
    i64 rest = i;
    const i64 filter = TakeDigit(rest, a.filters), group = TakeDigit(rest, a.groups);
    const Window window(a, rest);
    const T* const image = static_cast<const T*>(a.image) + group * channels;
    const T* weight = static_cast<const T*>(a.weights) + (group * a.filters.by + filter) * depth;
    f32 sum = 0;
    for (i64 down = 0; down < a.down.taps.by; ++down) {
      for (i64 across = 0; across < a.across.taps.by; ++across) {
        const i64 pixel = window.PixelAt(down, across);
#pragma unroll 1
        for (i64 channel = 0; channel < channels; ++channel) {
          const T x = pixel < 0 ? T{} : image[pixel * a.groups.by * channels + channel];
          sum = fmaf(Cast<f32>(x), Cast<f32>(*weight++), sum);
        }
      }
    }
    if (a.bias != nullptr) sum += Cast<f32>(BiasOf<T>(a, group, filter));
    static_cast<Result*>(a.to)[i] = Cast<Result>(sum);
  }
}
