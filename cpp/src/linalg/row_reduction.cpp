#include "linalg/row_reduction.hpp"

#include "runtime/parallel.hpp"

namespace cancor {
namespace {

/// Narrow streams are cut into chunks of rows, each with a summary of its own. Wide ones, whose
/// summary is too large to repeat, share each block between the threads instead.
struct Division {
  Index block_rows;
  Index chunks;
  Index chunk_rows;
};

constexpr Index widest_in_chunks = 1024;
constexpr Index widest_prefetched = 720;

Index chunk_count(Index rows, Index cols) {
  if (rows < 256 || cols > widest_in_chunks || rows < cols) return 1;
  const double by_work = min(work_of(rows, cols, cols + 40) / 2e6, work_of(rows) / 128);
  // Two chunks are worth their memory: threads that share blocks wait for each other's caches.
  const double by_memory =
      min(work_of(rows) / work_of(4, cols), (cols > 360 ? 0x1p21 : 0x1p19) / work_of(cols, cols));
  const double most = std::clamp(min(by_work, max(by_memory, 2.0)), 1.0, 64.0);
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(most)));
}

Division divide(const RowStream& stream) {
  const Index cols = stream.padded_cols();
  const Index chunks = chunk_count(stream.rows, cols);
  const Index rows = chunks == 1 ? stream.rows : round_up(ceil_div(stream.rows, chunks), lanes);
  return {std::clamp<Index>(rows, 1, cols <= 128 || rows <= 512 ? 128 : 256), chunks, rows};
}

constexpr Index band_packs = 192 / lanes;  // The columns that one task loads or multiplies.

/// Calls consume(first_row, block) for each block of a chunk.
template <class Consumer>
void for_each_block(const RowStream& stream, const Division& division, Index chunk,
                    const Consumer& consume) {
  const Scratch scratch;
  const Block buffer = panels(scratch, division.block_rows, stream.padded_cols() / lanes);
  const Index end = std::min(stream.rows, (chunk + 1) * division.chunk_rows);
  for (Index first = chunk * division.chunk_rows, done = 1; first < end;
       first += buffer.rows, ++done) {
    const Block block = buffer.top(std::min(buffer.rows, end - first));
    const double work = work_of(block.rows, block.packs, 50 * lanes);
    parallel_for(ceil_div(block.packs, band_packs), work, [&](Index band) {
      const Index pack = band * band_packs;
      stream.load(first, pack, block.columns(pack, std::min(band_packs, block.packs - pack)));
    });
    consume(first, block);
    if (done % 64 == 0) checkpoint();
  }
}

void add_products(const RowStream& stream, Index first_row, const Block& block,
                  const Matrix<double>& products, Update update) {
  const Index bands = ceil_div(block.packs, band_packs);
  const Index second = stream.second_run_start();
  // A task multiplies one band of columns by another. The first also fetches the next block,
  // unless that is too large to wait in the cache.
  parallel_for(
      bands * (bands + 1) / 2, work_of(block.rows, products.cols, products.cols), [&](Index task) {
        const Scratch scratch;
        const bool fetches = task == 0 && products.cols <= widest_prefetched;
        const Index room = fetches ? block.rows * (products.cols / 8 + 2) : 1;
        auto* lines = scratch->take<std::uintptr_t>(room);
        lines[0] = reinterpret_cast<std::uintptr_t>(lines);
        Index terms = 0;
        for (Index pack = 0; pack < std::min(block.packs, band_packs); ++pack) {
          terms += Prefetcher::terms_per_row(pack + 1);
        }
        Prefetcher prefetcher(lines,
                              fetches ? stream.upcoming(first_row, block.rows, lines, room) : 0,
                              terms * block.rows);

        Index band = 0;
        while (task > band) task -= ++band;
        const Index first = task * band_packs;
        for (Index pack = band * band_packs; pack < std::min(block.packs, (band + 1) * band_packs);
             ++pack) {
          const Index row = pack * lanes;
          const Index run_end = row < second ? stream.runs[0] : second + stream.runs[1];
          const Index width = std::min(band_packs, pack + 1 - first);
          multiply_panels(Block(products).part(row, first, std::min(lanes, run_end - row), width),
                          block.columns(pack, 1), block.columns(first, width), update, prefetcher);
        }
      });
}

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

/// Adds block' weights to the sums, with all weights 1 if null, and makes the bits nonzero for
/// columns that hold any nonzero value.
static void add_totals(const Block& block, const double* weights, Pack* sums, Pack* bits) {
  for (Index j = 0; j < block.packs; ++j) {
    const Pack* column = &block(0, j);
    const Index step = block.row_step;
    std::array<Pack, 4> partial{0.0, 0.0, 0.0, 0.0};
    std::array<Pack, 4> seen = partial;
    Index i = 0;
    for (; weights == nullptr && i + 4 <= block.rows; i += 4) {
      CANCOR_UNROLL
      for (Index s = 0; s < 4; ++s) {
        partial[s] += column[(i + s) * step];
        seen[s] = merge_bits(seen[s], column[(i + s) * step]);
      }
    }
    for (; i < block.rows; ++i) {
      partial[0] += (weights == nullptr ? 1.0 : weights[i]) * column[i * step];
      seen[0] = merge_bits(seen[0], column[i * step]);
    }
    sums[j] += (partial[0] + partial[1]) + (partial[2] + partial[3]);
    bits[j] =
        merge_bits(merge_bits(bits[j], merge_bits(seen[0], seen[1])), merge_bits(seen[2], seen[3]));
  }
}

Gram gram(Arena& arena, const RowStream& stream, const double* weights) {
  const Index cols = stream.padded_cols();
  const Division division = divide(stream);
  const auto allocate = [&] {
    return Gram{matrix(arena, cols, cols), zeros(arena, total_count, cols),
                SummingError(stream.rows, division.block_rows, division.chunks)};
  };
  const Gram result = allocate();
  const Scratch scratch(arena);
  Gram* parts = arena.filled(division.chunks, result);
  for (Index chunk = 1; chunk < division.chunks; ++chunk) parts[chunk] = allocate();
  parallel_for(division.chunks, infinity, [&](Index chunk) {
    const Gram& part = parts[chunk];
    Update update = Update::assign;
    for_each_block(stream, division, chunk, [&](Index first, const Block& block) {
      add_totals(block, weights == nullptr ? nullptr : weights + first,
                 part.totals.pack_row(column_sums), part.totals.pack_row(column_bits));
      add_products(stream, first, block, part.products, update);
      update = Update::add;
    });
  });
  for (Index chunk = 1; chunk < division.chunks && chunk * division.chunk_rows < stream.rows;
       ++chunk) {
    for (const Index run : {0, 1}) {
      const Index start = run * stream.second_run_start();
      for (Index i = start; i < start + stream.runs[run]; ++i) {
        add_row(result.products.left(i + 1), i, 1.0, parts[chunk].products, i);
      }
    }
    add_row(result.totals, column_sums, 1.0, parts[chunk].totals, column_sums);
    Pack* bits = result.totals.pack_row(column_bits);
    for (Index j = 0; j < cols / lanes; ++j) {
      bits[j] = merge_bits(bits[j], parts[chunk].totals.pack_row(column_bits)[j]);
    }
  }
  return result;
}

Matrix<double> gram_of_rows(Arena& arena, const Matrix<double>& a) {
  const auto load = [&](Index first_row, Index first_pack, const Block& out) {
    for (Index start = 0; start < out.rows; start += 8) {
      const Block band = out.part(start, 0, std::min<Index>(8, out.rows - start), out.packs);
      const Block from = Block(a).part(first_row + start, first_pack, band.rows, band.packs);
      for (Index j = 0; j < band.packs; ++j) {
        for (Index i = 0; i < band.rows; ++i) band(i, j) = from(i, j);
      }
    }
  };
  const auto upcoming = [](Index, Index, std::uintptr_t*, Index) { return Index{0}; };
  const auto products = gram(arena, {a.rows, {a.cols, 0}, load, upcoming}, nullptr)
                            .products.block(0, 0, a.cols, a.cols);
  mirror_lower(products);
  return products;
}

Matrix<double> triangular_factor(Arena& arena, const RowStream& stream) {
  const Index cols = stream.padded_cols();
  const Division division = divide(stream);
  const auto factor = zeros(arena, cols, cols);
  const Scratch scratch(arena);
  Matrix<double>* parts = arena.filled(division.chunks, factor);
  for (Index chunk = 1; chunk < division.chunks; ++chunk) parts[chunk] = zeros(arena, cols, cols);
  parallel_for(division.chunks, infinity, [&](Index chunk) {
    for_each_block(stream, division, chunk, [&](Index /*first*/, const Block& block) {
      fold_block(parts[chunk], block, 0);
    });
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
    for (Index i = 0; i < block.rows; ++i) {
      for (Index j = 0; j < block.packs; ++j) block(i, j) = rows.pack_row(first + i)[j];
    }
    fold_block(factor, block, shape == Part::upper ? first / lanes : 0);
    checkpoint();
  }
}

}  // namespace cancor
