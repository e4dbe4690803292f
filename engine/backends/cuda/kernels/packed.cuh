// Products of f32 rows by weights of 4 or 8 bits, in the two layouts of QuantizedMatMul.

// The weights in four neighbouring bytes, as floats. By columns they run down the depth, and by
// rows across the columns. A line is the words that share their columns. Zero is void if there are
// no zero points.
template <bool kByColumns, int kBits, class Byte, class Scale, class Zero>
struct PackedWord {
  static constexpr int kInByte = 8 / kBits, kCount = 4 * kInByte;
  static constexpr int kColumns = kByColumns ? 1 : kCount;

  __forceinline__ PackedWord(const PackedArguments& a, i64 line, i64 position)
      : column(line * kColumns) {
    const Byte* from = static_cast<const Byte*>(a.weights);
    i64 block = position;
    if constexpr (kByColumns) {
      const i64 within = TakeDigit(block, a.words_in_block) * kCount;
      k = block * a.block.by + within;
      count = Maximum<i64>(0, Minimum<i64>(kCount, Minimum(a.block.by - within, a.depth - k)));
      from += column * a.line_stride + block * a.block_stride + within / kInByte * a.byte_stride;
    } else {
      k = position;
      block = k / a.block;
      count = Minimum<i64>(kCount, a.columns - column);
      from += k * a.line_stride + column / kInByte * a.byte_stride;
    }
    const auto bytes = LoadRun<Byte, 4>(from, a.byte_stride, (count + kInByte - 1) / kInByte);
    f32 scale = 0, zero = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < kColumns && i < count) {
        scale = Cast<f32>(At<Scale>(a.scales, column + i, block));
        zero = ZeroPoint(a.zeros, column + i, block);
      }
      weights.Set(i, i < count ? (Part(bytes[i / kInByte], i) - zero) * scale : 0);
    }
  }

  template <class T>
  static __forceinline__ T At(const BlockTable& table, i64 column, i64 block) {
    const T* const first = static_cast<const T*>(table.first);
    return first[column * table.column_stride + block * table.block_stride];
  }

  // The integer of this index in a packed run, given the byte that holds it.
  static __forceinline__ f32 Part(Byte byte, i64 index) {
    if (kBits == 8) return byte;
    return static_cast<Byte>(index % 2 == 0 ? static_cast<u8>(byte) << 4 : byte) >> 4;
  }

  static __forceinline__ f32 ZeroPoint(const BlockTable& zeros, i64 column, i64 block) {
    if constexpr (kSame<Zero, void>)
      return kIsSigned<Byte> ? 0 : 1 << (kBits - 1);
    else if constexpr (!kSame<Zero, Byte>)
      return Cast<f32>(At<Zero>(zeros, column, block));
    else if constexpr (kByColumns)
      return Part(At<Byte>(zeros, column, block / kInByte), block);
    else
      return Part(At<Byte>(zeros, column / kInByte, block), column);
  }

  i64 column, k;  // Of the first weight.
  int count;      // The other weights are 0.
  Pack<f32, kCount> weights = {};
};

// A warp multiplies a band of rows by one line, so the weights are never stored as floats.
template <bool kByColumns, int kBits, class... Types>
void MultiplyPacked(const PackedArguments& a) {
  using Word = PackedWord<kByColumns, kBits, Types...>;
  const int lane = threadIdx.x % kWarp;
  for (i64 piece = ThreadInGrid() / kWarp; piece < a.pieces; piece += ThreadsInGrid() / kWarp) {
    i64 band = piece;
    const i64 line = TakeDigit(band, a.lines), top = band * kPackedBand;
    const int rows = Minimum<i64>(kPackedBand, a.rows - top);
    f32 sums[kPackedBand][Word::kColumns] = {};
    for (i64 position = lane; position < a.positions.by; position += kWarp) {
      const Word word(a, line, position);
#pragma unroll
      for (int row = 0; row < kPackedBand; ++row) {
        if (row >= rows) break;
        const auto x = LoadRun<f32, kByColumns ? Word::kCount : 1>(
            a.x + (top + row) * a.depth + word.k, 1, kByColumns ? word.count : 1);
#pragma unroll
        for (int i = 0; i < Word::kCount; ++i) {
          f32& sum = sums[row][i % Word::kColumns];
          sum = fmaf(x[kByColumns ? i : 0], word.weights[i], sum);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kPackedBand * Word::kColumns; ++i) {
      const int row = i / Word::kColumns;
      if (row >= rows) break;
      f32 sum = sums[row][i % Word::kColumns];
      for (int apart = kWarp / 2; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0U, sum, apart);
      const i64 column = line * Word::kColumns + i % Word::kColumns;
      if (lane == 0 && column < a.columns) a.to[(top + row) * a.columns + column] = sum;
    }
  }
}

// Writes some lines out as floats, in their own layout, for cuBLAS.
template <bool kByColumns, int kBits, class... Types>
void UnpackWeights(const PackedArguments& a) {
  using Word = PackedWord<kByColumns, kBits, Types...>;
  for (i64 piece = ThreadInGrid(); piece < a.pieces; piece += ThreadsInGrid()) {
    i64 outer = piece;
    const i64 inner = TakeDigit(outer, kByColumns ? a.positions : a.lines);
    const i64 line = kByColumns ? outer : inner;
    const Word word(a, a.first_line + line, kByColumns ? inner : outer);
    const i64 along = kByColumns ? word.k : line * Word::kCount;
    StoreRun(a.to + outer * a.leading + along, 1, word.count, word.weights);
  }
}
