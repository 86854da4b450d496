#include "data/side_by_side.hpp"

#include "data/lagged.hpp"
#include "data/narrow.hpp"

namespace cancor {

Index SideBySide::operator()(Index first_row, Index count, std::uintptr_t* lines,
                             Index room) const {
  Index listed = 0;
  for (const Reader* reader : {&first_, second_}) {
    if (reader == nullptr) continue;
    const Index start = reader->later_table != 0 ? first_row : first_row + count;
    const Index size = std::min(count, reader->rows.count - start);
    if (size > 0) {
      listed += list_lines(reader->table, reader->rows, start, size, reader->later_table,
                           lines + listed, room - listed);
    }
  }
  return listed;
}

void SideBySide::operator()(Index first_row, Index first_pack, const Block& out) const {
  const Index boundary = first_.state.packs();
  const Index before = std::clamp<Index>(boundary - first_pack, 0, out.packs);
  if (before > 0) first_.load(first_row, first_pack, out.columns(0, before));
  if (before < out.packs) {
    second_->load(first_row, first_pack + before - boundary,
                  out.columns(before, out.packs - before));
  }
}

Gram SideBySide::summed(Arena& arena, const Bases& bases) const {
  if (const auto sums = narrow_gram(arena, first_, second_, bases)) return *sums;
  if (const auto sums = lagged_gram(arena, first_, second_, bases)) return *sums;
  if (any(bases)) return gram(arena, InBasis(stream(), bases).stream(), first_.rows.roots);
  return gram(arena, stream(), first_.rows.roots);
}

}  // namespace cancor
