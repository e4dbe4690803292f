// The comparisons that find the median of a square, for the lowering and for the CPU's kernel.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace stillgraph::internal {

// Each comparison leaves the smaller of two places in `low` and the larger in `high`. Many of their
// results are never read, and compilers drop those.
struct MedianNetwork {
  static constexpr int kMaxSide = 7;
  struct Comparison {
    int8_t low, high;
  };

  // `side` is odd. The places are in row-major order.
  explicit constexpr MedianNetwork(int side) {
    // Sorting the rows keeps the columns sorted. Most places then have more than half of the square
    // on one side of them, so the median is that of the others, which lie near a diagonal.
    for (int j = 0; j < side; ++j)
      Sort(side, [&](int a, int b) { Add(a * side + j, b * side + j); });
    for (int i = 0; i < side; ++i)
      Sort(side, [&](int a, int b) { Add(i * side + a, i * side + b); });
    std::array<int, kMaxSide * kMaxSide> places{};
    int candidates = 0;
    for (int diagonal = 0; diagonal < 2 * side - 1; ++diagonal) {
      for (int i = std::max(diagonal - side + 1, 0); i <= std::min(diagonal, side - 1); ++i) {
        const int j = diagonal - i;
        if (std::max((i + 1) * (j + 1), (side - i) * (side - j)) <= side * side / 2 + 1)
          places[candidates++] = i * side + j;
      }
    }
    median = places[candidates / 2];

    // A network that is right for zeros and ones is right for all numbers, so a comparison is left
    // out if it would change no square of those.
    Squares squares;
    squares.AddSorted(side, 0, 0, 0);
    Sort(candidates, [&](int a, int b) {
      if (squares.Order(places[a], places[b])) Add(places[a], places[b]);
    });
  }

  std::array<Comparison, 512> comparisons{};
  int count = 0;
  int median = 0;  // The place that ends up with it.

 private:
  // Squares of zeros and ones, each as its bits.
  struct Squares {
    // Adds all that rise down their columns and along their rows, and begin with the rows `above`.
    constexpr void AddSorted(int side, int row, int min_ones, uint64_t above) {
      if (row == side) list[count++] = above;
      for (int ones = min_ones; ones <= side && row < side; ++ones) {
        const uint64_t bits = ((uint64_t{1} << ones) - 1) << (row * side + side - ones);
        AddSorted(side, row + 1, ones, above | bits);
      }
    }
    // Returns whether that changed any.
    constexpr bool Order(int low, int high) {
      const uint64_t wrong = uint64_t{1} << low, both = wrong | uint64_t{1} << high;
      bool changed = false;
      for (int i = 0; i < count; ++i) {
        if ((list[i] & both) != wrong) continue;
        list[i] ^= both;
        changed = true;
      }
      return changed;
    }

    std::array<uint64_t, 3432> list{};  // 14 choose 7.
    int count = 0;
  };

  // Calls `order(i, j)`, with i < j, for each comparison of Batcher's odd-even merge sort.
  template <class Order>
  static constexpr void Sort(int size, const Order& order) {
    for (int run = 1; run < size; run *= 2) {
      for (int gap = run; gap > 0; gap /= 2) {
        for (int i = gap % run; i + gap < size; ++i) {
          const bool is_lower = (i - gap % run) / gap % 2 == 0;
          if (is_lower && i / (2 * run) == (i + gap) / (2 * run)) order(i, i + gap);
        }
      }
    }
  }

  constexpr void Add(int low, int high) {
    comparisons[count++] = {static_cast<int8_t>(low), static_cast<int8_t>(high)};
  }
};

}  // namespace stillgraph::internal
