// Batches of strided matrices: their addresses for cuBLAS, and the products that it cannot do,
// which are most of those of integers, and those of views that it cannot describe.

// 16-bit floats are summed in f32.
template <class Result>
using SumOf = If<kIsHalf<Result>, f32, Result>;

template <class T>
__forceinline__ T MultiplyAdd(T x, T y, T sum) {
  if constexpr (kIsFloat<T>)
    return fma(x, y, sum);
  else
    return Add(sum, Multiply(x, y));
}

template <class T>
struct Matrix {
  __forceinline__ Matrix(const Matrices& all, i64 batch)
      : first(static_cast<T*>(all.batch.first) + Locate(all.batch, batch).offset),
        row_stride(all.row_stride),
        column_stride(all.column_stride) {}

  __forceinline__ T& operator()(i64 row, i64 column) const {
    return first[row * row_stride + column * column_stride];
  }

  T* first;
  i64 row_stride, column_stride;
};

// A thread takes one element of the result. This suits matrices that would leave a tile empty.
template <class T, class Result>
void ThinMatMul(const MatMulArguments& a) {
  using Sum = SumOf<Result>;
  for (i64 i = ThreadInGrid(); i < a.pieces; i += ThreadsInGrid()) {
    i64 batch = i;
    const i64 column = TakeDigit(batch, a.across), row = TakeDigit(batch, a.down);
    const Matrix<const T> x(a.x, batch), y(a.y, batch);
    Sum sum = 0;
    for (i64 k = 0; k < a.k; ++k)
      sum = MultiplyAdd(Cast<Sum>(x(row, k)), Cast<Sum>(y(k, column)), sum);
    Matrix<Result>(a.result, batch)(row, column) = Cast<Result>(sum);
  }
}

// A block takes a tile of the result, and each thread a small square of that.
template <class T, class Result>
void TiledMatMul(const MatMulArguments& a) {
  using Sum = SumOf<Result>;
  constexpr int kDepth = 16, kSquare = 4, kSquares = kMatMulTile / kSquare;
  static_assert(kSquares * kSquares == kBlock);
  // The extra square spreads a column's elements over the banks.
  struct alignas(16) Tile {
    Sum at[kDepth][kMatMulTile + kSquare];
  };
  __shared__ Tile xs, ys;
  // Copies lines of an operand, which run along the depth, so that a warp reads neighbours.
  const auto stage = [](Tile& tile, const T* from, i64 lines, i64 line_stride, i64 depth,
                        i64 depth_stride) {
#pragma unroll
    for (int round = 0; round < kDepth * kMatMulTile / kBlock; ++round) {
      const int i = round * kBlock + threadIdx.x;
      const int k = depth_stride == 1 ? i % kDepth : i / kMatMulTile;
      const int line = depth_stride == 1 ? i / kDepth : i % kMatMulTile;
      const bool inside = line < lines && k < depth;
      tile.at[k][line] = inside ? Cast<Sum>(from[line * line_stride + k * depth_stride]) : 0;
    }
  };
  const int top = threadIdx.x / kSquares * kSquare, left = threadIdx.x % kSquares * kSquare;
  for (i64 id = blockIdx.x; id < a.pieces; id += gridDim.x) {
    i64 batch = id;
    const i64 column = TakeDigit(batch, a.across) * kMatMulTile;
    const i64 row = TakeDigit(batch, a.down) * kMatMulTile;
    const Matrix<const T> x(a.x, batch), y(a.y, batch);
    Sum sums[kSquare][kSquare] = {};
    for (i64 first = 0; first < a.k; first += kDepth) {
      stage(xs, &x(row, first), a.m - row, x.row_stride, a.k - first, x.column_stride);
      stage(ys, &y(first, column), a.n - column, y.column_stride, a.k - first, y.row_stride);
      __syncthreads();  // Both operands are staged.
#pragma unroll
      for (int k = 0; k < kDepth; ++k) {
#pragma unroll
        for (int i = 0; i < kSquare * kSquare; ++i) {
          Sum& sum = sums[i / kSquare][i % kSquare];
          sum = MultiplyAdd(xs.at[k][top + i / kSquare], ys.at[k][left + i % kSquare], sum);
        }
      }
      __syncthreads();  // Both operands have been read.
    }
    const Matrix<Result> result(a.result, batch);
#pragma unroll
    for (int i = 0; i < kSquare * kSquare; ++i) {
      const i64 r = row + top + i / kSquare, c = column + left + i % kSquare;
      if (r < a.m && c < a.n) result(r, c) = Cast<Result>(sums[i / kSquare][i % kSquare]);
    }
  }
}

// Lists the address of each matrix, for cuBLAS.
template <class T, class Result>
void ListMatrices(const MatMulArguments& a) {
  for (i64 i = ThreadInGrid(); i < a.pieces; i += ThreadsInGrid()) {
    a.lists.x[i] = Matrix<T>(a.x, i).first;
    a.lists.y[i] = Matrix<T>(a.y, i).first;
    a.lists.result[i] = Matrix<Result>(a.result, i).first;
  }
}
