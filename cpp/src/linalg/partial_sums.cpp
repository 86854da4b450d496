#include "linalg/partial_sums.hpp"

namespace cancor {

Index sum_over_rows(const Matrix<double>& sums, Index rows, double work, RowsTask task,
                    Index height) {
  if (rows <= height) {
    task(0, rows, sums);
    return 1;
  }
  const Index blocks = ceil_div(rows, height);
  const auto wanted = std::min({work / 2e6, 1e6 / work_of(sums.rows, sums.cols), 64.0});
  const auto chunks = static_cast<Index>(
      std::bit_floor(static_cast<std::size_t>(std::clamp(wanted, 1.0, work_of(blocks)))));
  const Scratch scratch;
  Matrix<double>* parts = scratch->filled(chunks, sums);
  for (Index chunk = 1; chunk < chunks; ++chunk) {
    parts[chunk] = zeros(scratch, sums.rows, sums.cols);
  }
  parallel_for(chunks, work, [&](Index chunk) {
    for (Index block = blocks * chunk / chunks; block < blocks * (chunk + 1) / chunks; ++block) {
      task(block * height, std::min(height, rows - block * height), parts[chunk]);
      if (block % 64 == 63) checkpoint();
    }
  });
  for (Index chunk = 1; chunk < chunks; ++chunk) {
    for (Index i = 0; i < sums.rows; ++i) add_row(sums, i, 1.0, parts[chunk], i);
  }
  return chunks;
}

}  // namespace cancor
