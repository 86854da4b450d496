#include "linalg/row_blocks.hpp"

namespace cancor {
namespace {

/// The reflections H_c = I - tau_c u_c u_c', where u_c is head_c on row c of the factor, followed
/// by column c of the panel.
struct Reflections {
  std::array<double, lanes> head;
  std::array<double, lanes> tau;
  std::array<std::array<double, lanes>, lanes> overlaps;  // u_c' u_e, for e < c.
};

Reflections reflect_panel(const Matrix<double>& factor, const Block& block, Index pack) {
  Reflections out{};
  Pack* panel = &block(0, pack);
  const double* entries = reinterpret_cast<const double*>(panel);
  for (Index c = 0; c < lanes; ++c) {
    std::array<Pack, 4> sums{0.0, 0.0, 0.0, 0.0};
    Index i = 0;
    for (; i + 4 <= block.rows; i += 4) {
      CANCOR_UNROLL
      for (Index s = 0; s < 4; ++s) sums[s] += entries[(i + s) * lanes + c] * panel[i + s];
    }
    for (; i < block.rows; ++i) sums[0] += entries[i * lanes + c] * panel[i];
    const Pack dots = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    dots.store(out.overlaps[c].data());
    const double square = out.overlaps[c][c];
    if (!(square > 1e-250)) continue;

    const Index column = pack * lanes + c;
    const double pivot = factor(column, column);
    const double folded = -std::copysign(sqrt(pivot * pivot + square), pivot);
    out.head[c] = pivot - folded;
    out.tau[c] = -1 / (folded * out.head[c]);
    Pack& top = factor.pack_row(column)[pack];
    const Pack here = static_cast<double>(c);
    const Pack step =
        select(Pack::positions() > here, (out.head[c] * top + dots) * out.tau[c], 0.0);
    top = select(Pack::positions() == here, folded, top - out.head[c] * step);
    if (c + 1 == lanes) break;
    for (i = 0; i < block.rows; ++i) panel[i] -= entries[i * lanes + c] * step;
  }
  return out;
}

/// Folds a block of panels, which is zero before `first_pack`, into the factor; destroys it.
void fold_block(const Matrix<double>& factor, const Block& block, Index first_pack) {
  constexpr Index strip = 3;
  for (Index pack = first_pack; pack < block.packs; ++pack) {
    const Reflections reflections = reflect_panel(factor, block, pack);
    const Factor<double> panel(reinterpret_cast<const double*>(&block(0, pack)), lanes, lanes, 1);
    const Index trailing = block.packs - pack - 1;
    const double work = work_of(16, block.rows, lanes, trailing * lanes);
    parallel_for(ceil_div(trailing, 4 * strip), work, [&](Index task) {
      const Index begin = pack + 1 + task * 4 * strip;
      for (Index first = begin; first < std::min(block.packs, begin + 4 * strip); first += strip) {
        const Block target = block.columns(first, std::min(strip, block.packs - first));
        std::array<Pack, lanes * strip> storage;
        const Block steps(storage.data(), lanes, target.packs, strip, 1);
        multiply_block(steps, block.transposed_pack(pack), target, Update::assign);
        for (Index c = 0; c < lanes; ++c) {
          for (Index j = 0; j < target.packs; ++j) {
            Pack& top = factor.pack_row(pack * lanes + c)[first + j];
            Pack step = steps(c, j) + reflections.head[c] * top;
            for (Index e = 0; e < c; ++e) step -= reflections.overlaps[c][e] * steps(e, j);
            steps(c, j) = step * reflections.tau[c];
            top -= reflections.head[c] * steps(c, j);
          }
        }
        multiply_block(target, panel, steps, Update::subtract);
      }
    });
  }
}

}  // namespace

Matrix<double> triangular_factor(Arena& arena, const RowStream& stream) {
  const Index cols = stream.padded_cols();
  const Division division = divide(stream);
  const auto factor = zeros(arena, cols, cols);
  const Scratch scratch(arena);
  Matrix<double>* parts = arena.filled(division.chunks, factor);
  for (Index chunk = 1; chunk < division.chunks; ++chunk) parts[chunk] = zeros(arena, cols, cols);
  parallel_for(division.chunks, infinity, [&](Index chunk) {
    for_each_block(
        stream, division, chunk, cols / lanes, stream.load,
        [&](Index /*first*/, const Block& block) { fold_block(parts[chunk], block, 0); });
  });
  for (Index half = division.chunks / 2; half > 0; half /= 2) {
    parallel_for(half, work_of(4, half, cols, cols, cols),
                 [&](Index i) { append_rows(parts[i], parts[i + half], Part::upper); });
  }
  return factor;
}

void append_rows(const Matrix<double>& factor, const Matrix<double>& rows, Part shape) {
  const Scratch scratch;
  const Block buffer = panels(scratch, std::min<Index>(rows.rows, 128), factor.packs());
  for (Index first = 0; first < rows.rows; first += buffer.rows) {
    const Block block = buffer.top(std::min(buffer.rows, rows.rows - first));
    copy_to_panels(Block(rows).part(first, 0, block.rows, block.packs), block);
    fold_block(factor, block, shape == Part::upper ? first / lanes : 0);
    checkpoint();
  }
}

}  // namespace cancor
