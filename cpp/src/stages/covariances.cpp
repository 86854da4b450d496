#include "stages/covariances.hpp"

namespace cancor {

Covariances<double> measure(Arena& arena, Reader& x, Reader* y, const Facts<double>& facts) {
  const SideBySide both(x, y);
  const RowStream stream = both.stream();
  const Index start = stream.second_run_start();
  for (;;) {
    const Gram sums = gram(arena, stream, x.rows.roots);
    Covariances<double> out{.states = {}, .within = {}, .between = {}, .facts = facts};
    // Errors of a running sum grow as the root of its length, from the level of one block's.
    if (sums.depth > 200) out.facts.error_growth = sqrt(sums.depth / 200);
    out.between = sums.products.block(y == nullptr ? 0 : start, 0, stream.runs[1], stream.runs[0]);
    bool sound = true;
    for (int side = 0; side < (y == nullptr ? 1 : 2); ++side) {
      Reader& reader = side == 0 ? x : *y;
      const Index first = side * start;
      out.states[side] = reader.state;
      out.within[side] = sums.products.block(first, first, reader.table.cols, reader.table.cols);
      for (Index j = 0; j < reader.table.cols; ++j) {
        reader.state(State::square, j) = out.within[side](j, j);
      }
      reader.record_pass(&sums.totals(column_sums, first), reader.state.row(State::square),
                         &sums.totals(column_bits, first));
      if (reader.settled || reader.sound()) continue;
      reader.settle();
      sound = false;
    }
    if (sound) return out;
  }
}

}  // namespace cancor
