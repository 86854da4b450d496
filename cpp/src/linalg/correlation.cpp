// By the cross-spectra of short blocks, summed before they are transformed back. A block's
// transform is a product with a matrix of cosines and sines, which serves all columns at once.
#include "linalg/correlation.hpp"

#include <numbers>
#include <vector>

#include "linalg/partial_sums.hpp"
#include "linalg/product.hpp"

namespace cancor {
namespace {

using Runs = std::vector<std::pair<Index, Index>>;

/// The first row and the height of each block.
Runs blocks_of(std::span<const std::pair<Index, Index>> runs, Index height) {
  Runs blocks;
  for (const auto& [first, end] : runs) {
    for (Index row = first; row < end; row += height)
      blocks.emplace_back(row, std::min(height, end - row));
  }
  return blocks;
}

void correlate_directly(const Runs& blocks, const RowSource& a, const RowSource& b, Index span,
                        const Matrix<double>& out) {
  fill_zero(out);
  const auto add_block = [&](Index block, Index /*one*/, const Matrix<double>& sums) {
    const Scratch scratch;
    const auto [row, height] = blocks[block];
    const auto left = zeros(scratch, height, a.cols);
    const auto right = matrix(scratch, height + span - 1, b.cols);
    a.load(row, left);
    b.load(row - span + 1, right);
    for (Index lag = 0; lag < span; ++lag)
      multiply(sums.middle_rows(lag * a.cols, a.cols), transposed(left),
               right.middle_rows(span - 1 - lag, height), {Update::add});
  };
  sum_over_rows(out, std::ssize(blocks),
                work_of(blocks.size(), block_rows, 2 * span * b.cols + 30, a.cols), add_block, 1);
}

}  // namespace

Matrix<double> correlate_lags(Arena& arena, std::span<const std::pair<Index, Index>> runs,
                              const RowSource& a, const RowSource& b, Index span) {
  const auto out = matrix(arena, span * a.cols, b.cols);
  if (span * std::min(a.cols, b.cols) <= 64 ||
      span <= 6) {  // Transforms would cost more than they save.
    correlate_directly(blocks_of(runs, block_rows), a, b, span, out);
    return out;
  }
  const Scratch scratch(arena);
  const Index size = round_up(5 * span / 2, 2) + 1;  // Odd, so that only frequency 0 is real.
  const Index hop = size - span + 1;
  const Index frequencies = size / 2 + 1;
  const auto waves = matrix(scratch, 2 * frequencies, size);
  for (Index f = 0; f < frequencies; ++f) {
    for (Index t = 0; t < size; ++t) {
      const Index turn = (f * t + size / 2) % size - size / 2;
      const double angle = 2 * std::numbers::pi * work_of(turn) / work_of(size);
      waves(2 * f, t) = std::cos(angle);
      waves(2 * f + 1, t) = std::sin(angle);
    }
  }
  const Runs blocks = blocks_of(runs, hop);

  // With A = c + i s for a, and B likewise, conj(A) B = (c_a c_b + s_a s_b) + i (c_a s_b - s_a
  // c_b).
  constexpr Index together = 24;
  const auto spectra = zeros(scratch, 2 * frequencies * a.cols, b.cols);
  const auto add_blocks = [&](Index first, Index count, const Matrix<double>& sums) {
    const Scratch local;
    const auto transformed = [&](const RowSource& source, Index lead) {
      const auto all = matrix(local, 2 * frequencies * count, source.cols);
      const auto rows = zeros(local, size, source.cols);
      for (Index i = 0; i < count; ++i) {
        const auto [row, height] = blocks[first + i];
        source.load(row - lead, rows.top(height + lead));
        multiply(Matrix<double>{all.row(i), waves.rows, all.cols, count * all.stride},
                 waves.left(height + lead), rows.top(height + lead));
      }
      return all;
    };
    const auto left = transformed(a, 0);
    const auto right = transformed(b, span - 1);
    for (Index f = 0; f < frequencies; ++f) {
      const auto part = [&](const Matrix<double>& m, Index which, Index parts) {
        return m.middle_rows((2 * f + which) * count, parts * count);
      };
      const auto imaginary = sums.middle_rows((2 * f + 1) * a.cols, a.cols);
      multiply(sums.middle_rows(2 * f * a.cols, a.cols), transposed(part(left, 0, 2)),
               part(right, 0, 2), {Update::add});
      multiply(imaginary, transposed(part(left, 0, 1)), part(right, 1, 1), {Update::add});
      multiply(imaginary, transposed(part(left, 1, 1)), part(right, 0, 1), {Update::subtract});
    }
  };
  const double work = work_of(4, blocks.size(), size, a.cols * b.cols + size * (a.cols + b.cols));
  sum_over_rows(spectra, std::ssize(blocks), work, add_blocks, together);

  const auto back = matrix(scratch, span, waves.rows);
  for (Index lag = 0; lag < span; ++lag) {
    for (Index f = 0; f < waves.rows; ++f)
      back(lag, f) = waves(f, span - 1 - lag) * (f < 2 ? 1 : 2) / work_of(size);
  }
  const auto flat = [&](const Matrix<double>& m) {
    return Matrix<double>{m.data, m.rows / a.cols, a.cols * m.stride, a.cols * m.stride};
  };
  for (Index i = 0; i < a.cols; ++i) {
    const auto line = [&](const Matrix<double>& m) {
      return flat(m).block(0, i * m.stride, m.rows / a.cols, m.cols);
    };
    multiply(line(out), back, line(spectra));
  }
  return out;
}

}  // namespace cancor
