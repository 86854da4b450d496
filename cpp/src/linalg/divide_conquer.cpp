// Cuppen's method (1981): a tridiagonal matrix is two smaller ones plus a matrix of rank one.
// Eigenvectors are kept as rows, in no particular order.
#include "linalg/divide_conquer.hpp"

#include <numeric>

#include "linalg/product.hpp"
#include "linalg/ql.hpp"
#include "linalg/secular.hpp"

namespace cancor {
namespace {

constexpr Index largest_undivided = 24;
constexpr double negligible_coupling =
    2 * epsilon;  // For a matrix that is scaled to a size of about 1.

/// The half of the columns in which an eigenvector is not zero.
enum class Half : std::uint8_t { first, both, second };

/// Joins the eigenpairs of two halves, the first of size `head`.
class Merge {
 public:
  Merge(Arena& arena, double* values, const Matrix<double>& vectors, Index head, double coupling)
      : values_(values),
        vectors_(vectors),
        head_(head),
        rho_(2 * abs(coupling)),
        z_(arena.take<double>(vectors.rows)),
        halves_(arena.take<Half>(vectors.rows)),
        active_(arena.take<Index>(vectors.rows)) {
    for (Index i = 0; i < vectors.rows; ++i) {
      halves_[i] = i < head ? Half::first : Half::second;
      z_[i] = sqrt(0.5) *
              (i < head ? vectors(i, head - 1) : std::copysign(1.0, coupling) * vectors(i, head));
    }
    deflate();
    if (count_ > 0) combine(arena);
  }

 private:
  /// Sets aside the pairs that the coupling does not move: those whose z is negligible, or can be
  /// made zero by a rotation with a pair of nearly the same value.
  void deflate() {
    std::iota(active_, active_ + vectors_.rows, 0);
    std::sort(active_, active_ + vectors_.rows, [&](Index a, Index b) {
      return std::pair{values_[a], a} < std::pair{values_[b], b};
    });
    for (Index place = 0; place < vectors_.rows; ++place) {
      const Index i = active_[place];
      if (rho_ * abs(z_[i]) <= negligible_coupling) continue;
      if (count_ > 0 && absorb(i, active_[count_ - 1])) --count_;
      active_[count_++] = i;
    }
  }

  bool absorb(Index i, Index before) {
    const double square = z_[i] * z_[i] + z_[before] * z_[before];
    const double gap = values_[i] - values_[before];
    if (abs(gap * z_[i] * z_[before]) > negligible_coupling * square) return false;
    const double length = sqrt(square);
    const double sine = z_[before] / length;
    rotate_rows(vectors_, before, i, z_[i] / length, sine);
    values_[before] += gap * sine * sine;
    values_[i] -= gap * sine * sine;
    z_[i] = length;
    if (halves_[i] != halves_[before]) halves_[i] = Half::both;
    return true;
  }

  /// Replaces the active pairs by those of the whole, which go into the first rows.
  void combine(Arena& arena) {
    const Index size = vectors_.rows;
    Index* const end = active_ + count_;
    Index* const mixed =
        std::partition(active_, end, [&](Index i) { return halves_[i] == Half::first; });
    Index* const second =
        std::partition(mixed, end, [&](Index i) { return halves_[i] == Half::both; });
    const auto gathered = [&](const Index* from, const Index* to, Index column, Index width) {
      const auto rows = matrix(arena, to - from, width);
      for_each_row(rows, [&](Index i) {
        copy(vectors_.block(from[i], column, 1, width), rows.middle_rows(i, 1));
      });
      return rows;
    };
    const auto left = gathered(active_, second, 0, head_);
    const auto right = gathered(mixed, end, head_, size - head_);
    const auto terms = zeros(arena, 2, count_);
    bool* is_active = arena.filled(size, false);
    for (Index j = 0; j < count_; ++j) {
      terms(0, j) = values_[active_[j]];
      terms(1, j) = z_[active_[j]];
      is_active[active_[j]] = true;
    }
    for (Index i = 0, vacant = count_; i < count_; ++i) {
      if (is_active[i]) continue;
      while (!is_active[vacant]) ++vacant;
      values_[vacant] = values_[i];
      copy(vectors_.middle_rows(i, 1), vectors_.middle_rows(vacant++, 1));
    }

    const Secular roots = solve_secular(arena, count_, terms.row(0), terms.row(1), rho_);
    const auto buffer = matrix(arena, ceil_div(count_, ceil_div(count_, 512)), count_);
    for (Index first = 0; first < count_; first += buffer.rows) {
      const auto turn = buffer.top(std::min(buffer.rows, count_ - first));
      for_each_row(turn, [&](Index i) {
        values_[first + i] = roots.origins[first + i] + roots.offsets[first + i];
        roots.eigenvector(first + i, turn.row(i));
      });
      multiply(vectors_.block(first, 0, turn.rows, head_), turn.left(left.rows), left);
      multiply(vectors_.block(first, head_, turn.rows, right.cols),
               turn.block(0, mixed - active_, turn.rows, right.rows), right);
    }
  }

  double* values_;
  Matrix<double> vectors_;
  Index head_;
  double rho_;
  double* z_;
  Half* halves_;
  Index* active_;  // The pairs that the coupling moves.
  Index count_ = 0;
};

/// Solves up to `lanes` leaves at once. Shorter ones are filled up with values below all others.
void solve_leaves(const Tridiagonal<double>& form, std::span<const Index> edges,
                  const Matrix<double>& vectors) {
  const Scratch scratch;
  const Index count = std::ssize(edges) - 1;
  Index size = 0;
  for (Index l = 0; l < count; ++l) size = std::max(size, edges[l + 1] - edges[l]);
  const auto entries = zeros<Pack>(scratch, 2, size);
  const auto in_lane = [](Pack& pack, Index l) -> double& {
    return reinterpret_cast<double*>(&pack)[l];
  };
  for (Index l = 0; l < count; ++l) {
    for (Index i = 0, at = edges[l]; i < size; ++i, ++at) {
      in_lane(entries(0, i), l) = at < edges[l + 1] ? form.diagonal[at] : -1.5;
      in_lane(entries(1, i), l) = at + 1 < edges[l + 1] ? form.coupling[at] : 0;
    }
  }
  const Eigenpairs<Pack> pairs{scratch->take<Pack>(size), zeros<Pack>(scratch, size, size)};
  solve_by_ql<Pack>(scratch, {size, entries.row(0), entries.row(1), {}}, size, pairs);
  for (Index l = 0; l < count; ++l) {
    for (Index c = 0, first = edges[l]; first + c < edges[l + 1]; ++c) {
      form.diagonal[first + c] = in_lane(pairs.values[c], l);
      for (Index i = 0; first + i < edges[l + 1]; ++i) {
        vectors(first + c, first + i) = in_lane(pairs.vectors(i, c), l);
      }
    }
  }
}

}  // namespace

void solve_by_division(const Tridiagonal<double>& form, Index value_count,
                       const Eigenpairs<double>& out) {
  const Index size = form.size;
  double* values = form.diagonal;
  const double bound = max(form.spectral_bound(), 1e-300);
  for (Index i = 0; i < size; ++i) {
    values[i] /= bound;
    form.coupling[i] /= bound;
  }
  const Scratch scratch;
  const auto leaves =
      static_cast<Index>(std::bit_ceil<std::size_t>(ceil_div(size, largest_undivided)));
  Index* edges = scratch->take<Index>(leaves + 1);
  for (Index leaf = 0; leaf <= leaves; ++leaf) {
    const Index edge = edges[leaf] = std::min(size, ceil_div(size, lanes) * leaf / leaves * lanes);
    if (leaf == 0 || leaf == leaves) continue;
    for (const Index i : {edge - 1, edge}) values[i] -= abs(form.coupling[edge - 1]);
  }

  const auto vectors = zeros(scratch, size, size);
  parallel_for(ceil_div(leaves, lanes), work_of(2e4, size), [&](Index task) {
    const Index first = task * lanes;
    solve_leaves(form, {edges + first, edges + std::min(first + lanes, leaves) + 1}, vectors);
  });
  for (Index span = 2; span <= leaves; span *= 2) {
    const double width = work_of(size * span / leaves);
    parallel_over_problems(leaves / span, work_of(size, width, width + 1000), [&](Index node) {
      const Index first = edges[node * span];
      const Index middle = edges[node * span + span / 2];
      const Index count = edges[(node + 1) * span] - first;
      const Scratch local;
      const Merge merged(local, values + first, vectors.block(first, first, count, count),
                         middle - first, form.coupling[middle - 1]);
    });
  }

  Index* order = scratch->take<Index>(size);
  std::iota(order, order + size, 0);
  std::sort(order, order + size,
            [&](Index a, Index b) { return std::pair{values[a], b} > std::pair{values[b], a}; });
  for (Index c = 0; c < value_count; ++c) out.values[c] = values[order[c]] * bound;
  constexpr Index band = 32;
  parallel_for(ceil_div(out.vectors.cols, band), work_of(40, size, out.vectors.cols),
               [&](Index task) {
                 const Scratch local;
                 const Index first = task * band;
                 const auto rows = matrix(local, std::min(band, out.vectors.cols - first), size);
                 for (Index c = 0; c < rows.rows; ++c) {
                   copy(vectors.middle_rows(order[first + c], 1), rows.middle_rows(c, 1));
                 }
                 transpose(rows, out.vectors.block(0, first, size, rows.rows));
               });
}

}  // namespace cancor
