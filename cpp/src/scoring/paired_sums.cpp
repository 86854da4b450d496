#include "scoring/paired_sums.hpp"

namespace cancor {

PairedSums::PairedSums(Arena& arena, const Rows& rows, Index count_per_link, Index cols,
                       Source source, const Matrix<double>& basis, Index links)
    : origin_(zeros(arena, 2, count_per_link * links)),
      sums_(zeros(arena, row_count + 2 * basis.cols, origin_.cols)),
      pairs_(count_per_link),
      mass_(rows.mass),
      unit_(rows.unit) {
  if (rows.count == 0) return;
  const Index pairs = origin_.cols;
  const Index heaviest = rows.roots == nullptr
                             ? 0
                             : std::max_element(rows.roots, rows.roots + rows.count) - rows.roots;
  const Index height =
      pairs <= 4 && cols >= 64 ? 8 * block_rows : block_rows;  // Long runs for thin maps.
  const auto add_block = [&](Index first, Index count, const Matrix<double>& sums) {
    const Scratch scratch;
    const std::array scores{matrix(scratch, count, pairs), matrix(scratch, count, pairs)};
    for (const int side : {0, 1}) {
      source(side, first, scores[side]);
      if (rows.count <= height)
        copy(scores[side].middle_rows(heaviest, 1), origin_.middle_rows(side, 1));
    }
    const auto totals = zeros(scratch, row_count, pairs);
    for (Index i = 0; i < count; ++i) {
      const auto centre = [root = rows.root(first + i)](auto& x, auto& y, auto x0, auto y0,
                                                        auto& x_sum, auto& y_sum) {
        x = (x - x0) * root;
        y = (y - y0) * root;
        x_sum += x * root;
        y_sum += y * root;
      };
      for_each_entry<double>(pairs, centre, scores[0].row(i), scores[1].row(i), origin_.row(0),
                             origin_.row(1), totals.row(u), totals.row(v));
    }
    column_dots(scores[0], scores[0], totals.row(uu));
    column_dots(scores[1], scores[1], totals.row(vv));
    column_dots(scores[0], scores[1], totals.row(uv));
    for (Index row = 0; row < row_count; ++row) add_row(sums, row, 1.0, totals, row);
    for (int side = 0; basis.cols > 0 && side < 2; ++side) {
      multiply(sums.middle_rows(row_count + side * basis.cols, basis.cols),
               transposed(basis.middle_rows(first, count)), scores[side], {Update::add});
    }
  };
  for (int side = 0; rows.count > height && side < 2; ++side) {
    source(side, heaviest, origin_.middle_rows(side, 1));
  }
  sum_over_rows(sums_, rows.count, work_of(rows.count, cols + lanes, 2 * sums_.stride + 20),
                add_block, height);
}

double PairedSums::correlation(Index pair) const {
  double sum = 0;
  for (Index column = pair; column < sums_.cols; column += pairs_) sum += correlation_in(column);
  return sum / work_of(sums_.cols / pairs_);
}

std::array<double, 3> PairedSums::products(Index pair) const {
  std::array<double, 3> sums{};
  for (Index column = pair; column < sums_.cols; column += pairs_)
    std::ranges::transform(sums, products_in(column), sums.begin(), std::plus{});
  return sums;
}

double PairedSums::correlation_in(Index pair) const {
  const auto centred = [&](Row product, Row a, Row b) {
    const Index rank = (sums_.rows - row_count) / 2;
    double sum = sums_(product, pair) - sums_(a, pair) * sums_(b, pair) / mass_;
    for (Index c = row_count; c < row_count + rank; ++c) {
      sum -= sums_(c + a * rank, pair) * sums_(c + b * rank, pair);
    }
    return sum;
  };
  // Equal rows can score a few eps apart, since the kernel's order of summing varies by tile.
  const auto varying = [&](Row product, Row side) {
    const double rounding = 8 * epsilon * origin_(side, pair);
    const double square = centred(product, side, side);
    return square <= mass_ * rounding * rounding ? 0 : square;
  };
  const std::array squares{varying(uu, u), varying(vv, v)};
  if (squares[0] > 0 && squares[1] > 0) {
    return correlation_from(squares[0], squares[1], centred(uv, u, v));
  }
  const auto raw = products_in(pair);
  return raw[0] == 0 && raw[1] == 0 ? 0 : not_a_number;
}

std::array<double, 3> PairedSums::products_in(Index pair) const {
  const auto raw = [&](Row product, Row a, Row b) {
    return unit_ *
           (sums_(product, pair) + origin_(a, pair) * sums_(b, pair) +
            origin_(b, pair) * sums_(a, pair) + mass_ * origin_(a, pair) * origin_(b, pair));
  };
  return {raw(uu, u, u), raw(vv, v, v), raw(uv, u, v)};
}

PairedSums score_sample(Arena& arena, const double* record, const Layout& layout,
                        const Observations& sample, const Rows& rows, const Matrix<double>& basis,
                        const ScoreSink* sink) {
  const auto scores_of = [&](int side) {
    return MappedRows(arena, scoring_map(arena, record, layout, side), sample.sides[side],
                      side_names[side], sample.confounds, rows, fills_gaps(sample));
  };
  const std::array sides{scores_of(0), scores_of(1)};
  const auto fill = [&](int side, Index first, const Matrix<double>& out) {
    sides[side].fill(first, out, true);
    if (sink != nullptr) (*sink)(side, first, out);
  };
  const Index k = layout.components;
  const Index sets = std::max<Index>(layout.extras.sets, 2);
  const auto fill_links = [&](int side, Index first, const Matrix<double>& out) {
    if (sets == 2) return fill(side, first, out);
    const Scratch scratch;
    const auto all = matrix(scratch, out.rows, sets * k);
    fill(0, first, all.left(k));
    fill(1, first, all.block(0, k, all.rows, all.cols - k));
    for (Index i = 0, link = 0; i < sets; ++i) {
      for (Index j = 0; j < i; ++j)
        as_array(out).middleCols(k * link++, k) =
            as_array(all).middleCols(k * (side == 0 ? j : i), k);
    }
  };
  return {arena,
          rows,
          k,
          layout.sides[0].cols + layout.sides[1].cols,
          fill_links,
          basis,
          sets * (sets - 1) / 2};
}

}  // namespace cancor
