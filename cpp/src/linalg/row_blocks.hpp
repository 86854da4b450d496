// How a stream of rows is cut into chunks and blocks: by its shape alone, so that any number of
// threads gives the same bits.
#pragma once

#include "linalg/row_reduction.hpp"

namespace cancor {

/// Narrow streams are cut into chunks of rows, each with a summary of its own. Wide ones, whose
/// summary is too large to repeat, share each block between the threads instead.
struct Division {
  Index block_rows;
  Index chunks;
  Index chunk_rows;
};

inline constexpr Index widest_in_chunks = 1024;

inline Index chunk_count(Index rows, Index cols) {
  if (rows < 256 || cols > widest_in_chunks || rows < cols) return 1;
  const double by_work = min(work_of(rows, cols, cols + 40) / 2e6, work_of(rows) / 128);
  // Two chunks are worth their memory: threads that share blocks wait for each other's caches.
  const double by_memory =
      min(work_of(rows) / work_of(4, cols), (cols > 360 ? 0x1p21 : 0x1p19) / work_of(cols, cols));
  const double most = std::clamp(min(by_work, max(by_memory, 2.0)), 1.0, 64.0);
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(most)));
}

inline Division divide(const RowStream& stream) {
  const Index cols = stream.padded_cols();
  const Index chunks = chunk_count(stream.rows, cols);
  const Index rows = chunks == 1 ? stream.rows : round_up(ceil_div(stream.rows, chunks), lanes);
  return {std::clamp<Index>(rows, 1, cols <= 128 || rows <= 512 ? 128 : 256), chunks, rows};
}

inline constexpr Index band_packs = 192 / lanes;  // The panels that one task loads or multiplies.

/// For each block of a chunk, calls load(first_row, first_panel, band) for its bands of `width`
/// panels in all, and then consume(first_row, block).
template <class Loader, class Consumer>
void for_each_block(const RowStream& stream, const Division& division, Index chunk, Index width,
                    const Loader& load, const Consumer& consume) {
  const Scratch scratch;
  const Block buffer = panels(scratch, division.block_rows, width);
  const Index end = std::min(stream.rows, (chunk + 1) * division.chunk_rows);
  for (Index first = chunk * division.chunk_rows, done = 1; first < end;
       first += buffer.rows, ++done) {
    const Block block = buffer.top(std::min(buffer.rows, end - first));
    const double work = work_of(block.rows, stream.padded_cols(), 50);
    parallel_for(ceil_div(block.packs, band_packs), work, [&](Index band) {
      const Index pack = band * band_packs;
      load(first, pack, block.columns(pack, std::min(band_packs, block.packs - pack)));
    });
    consume(first, block);
    if (done % 64 == 0) checkpoint();
  }
}

}  // namespace cancor
