#include "linalg/row_blocks.hpp"

namespace cancor {
namespace {

constexpr Index widest_prefetched = 720;
constexpr Index column_squares = total_count;  // A further row of totals, kept beside floats.

/// `block` is in panels of Real. With `between`, `products` are only the second run's with the
/// first.
template <class Real>
void add_products(const RowStream& stream, Index first_row, const Block& block,
                  const Matrix<double>& products, Update update, bool between) {
  constexpr Index halves = packs_per_register<Real>;
  const Index bands = ceil_div(block.packs, band_packs);
  const Index second = stream.second_run_start();
  const Index packs = stream.padded_cols() / lanes;
  const Index first_pack = between ? second / lanes : 0;
  const auto panels_for = [&](Index pack) {
    return ceil_div(between ? first_pack : pack + 1, halves);
  };
  // With few registers, a tile's panels stay in the nearest cache while the rows pass by them.
  const Index strip = many_registers || bands <= 3 ? band_packs : tile_packs;
  // A task multiplies one band of columns by another. The first also fetches the next block,
  // unless that is too large to wait in the cache.
  parallel_for(
      bands * (bands + 1) / 2, work_of(block.rows, products.rows, packs * lanes), [&](Index task) {
        const Scratch scratch;
        const bool fetches = task == 0 && packs * lanes <= widest_prefetched;
        Index band = 0;
        while (task > band) task -= ++band;
        const Index first = task * band_packs;
        const Index begin = std::max(first_pack, band * band_packs * halves);
        const Index end = std::min(packs, (band + 1) * band_packs * halves);
        if (begin >= end || panels_for(begin) <= first) return;

        const Index room = fetches ? block.rows * (packs * lanes / 8 + 2) : 1;
        auto* lines = scratch->take<std::uintptr_t>(room);
        lines[0] = reinterpret_cast<std::uintptr_t>(lines);
        Index terms = 0;
        for (Index pack = begin; pack < end; ++pack)
          terms += Prefetcher::terms_per_row(panels_for(pack));
        Prefetcher prefetcher(lines,
                              fetches ? stream.upcoming(first_row, block.rows, lines, room) : 0,
                              terms * block.rows);
        for (Index j = first; j < first + band_packs; j += strip) {
          for (Index pack = begin; pack < end; ++pack) {
            const Index row = pack * lanes;
            const Index run_end = row < second ? stream.runs[0] : second + stream.runs[1];
            const Index width = std::min(strip, panels_for(pack) - j);
            if (width <= 0) continue;
            multiply_panels<Real>(
                Block(products).part(row - first_pack * lanes, j * halves,
                                     std::min(lanes, run_end - row), width * halves),
                block, pack, block.columns(j, width), update, prefetcher);
          }
        }
      });
}

/// For panels: adds block' weights to the sums, with all weights 1 if null, and makes the bits
/// nonzero for columns that hold any nonzero value.
void add_totals(const Block& block, const double* weights, Pack* sums, Pack* bits) {
  for (Index j = 0; j < block.packs; ++j) {
    const Pack* column = &block(0, j);
    std::array<Pack, 4> partial{0.0, 0.0, 0.0, 0.0};
    std::array<Pack, 4> seen = partial;
    Index i = 0;
    for (const Index end = weights == nullptr ? block.rows - 3 : 0; i < end; i += 4) {
      CANCOR_UNROLL
      for (Index s = 0; s < 4; ++s) {
        partial[s] += column[i + s];
        seen[s] = merge_bits(seen[s], column[i + s]);
      }
    }
    for (; i < block.rows; ++i) {
      partial[0] += (weights == nullptr ? 1.0 : weights[i]) * column[i];
      seen[0] = merge_bits(seen[0], column[i]);
    }
    sums[j] += (partial[0] + partial[1]) + (partial[2] + partial[3]);
    bits[j] =
        merge_bits(merge_bits(bits[j], merge_bits(seen[0], seen[1])), merge_bits(seen[2], seen[3]));
  }
}

/// Rounds a block to panels of floats, and adds up its totals and squares before that.
void round_to_floats(const Block& block, const double* weights, const Block& totals,
                     const Block& out) {
  for (Index j = 0; j < out.packs; ++j) {
    std::array<Pack, 2> sums{0.0, 0.0};
    std::array<Pack, 2> bits = sums;
    std::array<Pack, 2> squares = sums;
    const std::array columns{&block(0, 2 * j), &block(0, 2 * j + 1)};
    auto* floats = reinterpret_cast<FloatPack*>(&out(0, j));
    for (Index i = 0; i < block.rows; ++i) {
      const std::array values{columns[0][i], columns[1][i]};
      CANCOR_UNROLL
      for (int h = 0; h < 2; ++h) {
        sums[h] += weights == nullptr ? values[h] : weights[i] * values[h];
        bits[h] = merge_bits(bits[h], values[h]);
        squares[h] += values[h] * values[h];
      }
      floats[i] = {values[0], values[1]};
    }
    for (int h = 0; h < 2; ++h) {
      totals(column_sums, 2 * j + h) += sums[h];
      totals(column_bits, 2 * j + h) = merge_bits(totals(column_bits, 2 * j + h), bits[h]);
      totals(column_squares, 2 * j + h) += squares[h];
    }
  }
}

/// Fills panels of Real, from `first_panel` on, and adds their columns' totals.
template <class Real>
void load_panels(const RowStream& stream, const double* weights, Index first_row, Index first_panel,
                 const Block& out, const Matrix<double>& totals) {
  const auto weights_from = [&](Index i) {
    return weights == nullptr ? nullptr : weights + first_row + i;
  };
  if constexpr (std::is_same_v<Real, double>) {
    stream.load(first_row, first_panel, out);
    add_totals(out, weights_from(0), totals.pack_row(column_sums) + first_panel,
               totals.pack_row(column_bits) + first_panel);
  } else {
    // The doubles pass through a buffer that stays in the nearest cache.
    const Scratch scratch;
    const Block buffer = panels(scratch, out.packs * lanes <= 16 ? 64 : 16, 2 * out.packs);
    const Index packs = std::min(buffer.packs, stream.padded_cols() / lanes - 2 * first_panel);
    std::fill_n(&buffer(0, buffer.packs - 1), buffer.rows, Pack(0.0));
    for (Index i = 0; i < out.rows; i += buffer.rows) {
      const Block doubles = buffer.top(std::min(buffer.rows, out.rows - i));
      stream.load(first_row + i, 2 * first_panel, doubles.columns(0, packs));
      round_to_floats(doubles, weights_from(i),
                      Block(totals).columns(2 * first_panel, buffer.packs),
                      out.part(i, 0, doubles.rows, out.packs));
    }
  }
}

template <class Real>
Gram sum_products(Arena& arena, const RowStream& stream, const double* weights, bool between) {
  const Index cols = stream.padded_cols();
  constexpr Index step = packs_per_register<Real> * lanes;
  const Index room = round_up(cols, step);
  const Index second = stream.second_run_start();
  const Index skipped = between ? second : 0;
  const Index width = between ? second : cols;
  const Division division = divide(stream);
  const auto allocate = [&] {
    return Gram{matrix(arena, cols - skipped, round_up(width, step)).left(width),
                zeros(arena, total_count + 1, room).left(cols),
                SummingError(stream.rows, division.block_rows, division.chunks)};
  };
  const Gram result = allocate();
  const Scratch scratch(arena);
  Gram* parts = arena.filled(division.chunks, result);
  for (Index chunk = 1; chunk < division.chunks; ++chunk) parts[chunk] = allocate();
  parallel_for(division.chunks, infinity, [&](Index chunk) {
    const Gram& part = parts[chunk];
    Update update = Update::assign;
    const auto load = [&](Index first, Index panel, const Block& band) {
      load_panels<Real>(stream, weights, first, panel, band, part.totals);
    };
    for_each_block(stream, division, chunk, room / step, load,
                   [&](Index first, const Block& block) {
                     add_products<Real>(stream, first, block, part.products, update, between);
                     update = Update::add;
                   });
  });
  for (Index chunk = 1; chunk < division.chunks && chunk * division.chunk_rows < stream.rows;
       ++chunk) {
    for (Index run = between ? 1 : 0; run < 2; ++run) {
      for_each_row(result.products.middle_rows(run * second - skipped, stream.runs[run]),
                   [&](Index i) {
                     const Index row = run * second - skipped + i;
                     add_row(result.products.left(between ? width : row + 1), row, 1.0,
                             parts[chunk].products, row);
                   });
    }
    for (const Index row : {Index{column_sums}, column_squares})
      add_row(result.totals, row, 1.0, parts[chunk].totals, row);
    Pack* bits = result.totals.pack_row(column_bits);
    for (Index j = 0; j < cols / lanes; ++j) {
      bits[j] = merge_bits(bits[j], parts[chunk].totals.pack_row(column_bits)[j]);
    }
  }
  return result;
}

}  // namespace

Gram gram(Arena& arena, const RowStream& stream, const double* weights) {
  return sum_products<double>(arena, stream, weights, false);
}

SummingError rough_gram_error(Index rows) { return SummingError::of_floats(rows, 2 * block_rows); }

Gram rough_gram(Arena& arena, const RowStream& stream, const double* weights) {
  Gram out = sum_products<float>(arena, stream, weights, false);
  out.error = SummingError::of_floats(stream.rows, divide(stream).block_rows);
  double worst = 0;
  for (const Index run : {0, 1}) {
    const Index start = run * stream.second_run_start();
    for (Index j = start; j < start + stream.runs[run]; ++j) {
      const double square = out.totals(column_squares, j);
      const double error = square == 0 ? 0 : abs(out.products(j, j) / square - 1) / epsilon;
      worst = std::isnan(error) ? infinity : max(worst, error);
      out.products(j, j) = square;
    }
  }
  // The worst of many is three standard deviations. It also shows overflow and underflow.
  for (double* variance : {&out.error.even, &out.error.dominated, &out.error.repeated})
    *variance = max(*variance, worst * worst / 9);
  return out;
}

template <class Real>
Matrix<double> cross_products(Arena& arena, const RowStream& stream) {
  return sum_products<Real>(arena, stream, nullptr, true)
      .products.block(0, 0, stream.runs[1], stream.runs[0]);
}

template Matrix<double> cross_products<double>(Arena&, const RowStream&);
template Matrix<double> cross_products<float>(Arena&, const RowStream&);

Matrix<double> gram_of_rows(Arena& arena, const Matrix<double>& a) {
  const auto load = [&](Index first_row, Index first_pack, const Block& out) {
    copy_to_panels(Block(a).part(first_row, first_pack, out.rows, out.packs), out);
  };
  const auto upcoming = [](Index, Index, std::uintptr_t*, Index) { return Index{0}; };
  const auto products = gram(arena, {a.rows, {a.cols, 0}, load, upcoming}, nullptr)
                            .products.block(0, 0, a.cols, a.cols);
  mirror_lower(products);
  return products;
}

}  // namespace cancor
