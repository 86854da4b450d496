// Moments as plain arrays, which do not depend on the instruction set.
#include "streaming/summary.hpp"

namespace cancor {
namespace {

bool is_consistent(const Moments::Snapshot& snapshot) {
  if (snapshot.p < 1 || snapshot.q < 1 || snapshot.masses.size() != 2) return false;
  const double size = work_of(snapshot.p) + work_of(snapshot.q);
  const auto holds = [](const std::vector<double>& values, double count, double lowest = -1e300,
                        double highest = 1e300) {
    return work_of(values.size()) == count && std::ranges::all_of(values, [=](double value) {
             return value >= lowest && value <= highest;
           });
  };
  const auto is_basis = [&](const std::vector<double>& values, Index cols) {
    return values.empty() || holds(values, work_of(2, cols, cols));
  };
  const bool any_weight = snapshot.masses[0] + snapshot.masses[1] > 0;
  return holds(snapshot.exponents, size, -infinity, 1022) && holds(snapshot.epsilons, size, 0, 1) &&
         holds(snapshot.digits, snapshot.digits.empty() ? 0 : work_of(Digits::count, size),
               -Digits::many, std::numeric_limits<double>::max()) &&
         is_basis(snapshot.x_basis, snapshot.p) && is_basis(snapshot.y_basis, snapshot.q) &&
         holds(snapshot.masses, 2, 0) && holds(snapshot.means, 4 * size) &&
         holds(snapshot.scatter, snapshot.masses[0] > 0 ? size * size : 0) &&
         holds(snapshot.factor, snapshot.masses[1] > 0 ? size * size : 0) && snapshot.rows >= 0 &&
         snapshot.rows_dropped >= 0 && snapshot.rows + snapshot.rows_dropped < 0x1p62 &&
         snapshot.additions >= 0 && any_weight == (snapshot.rows > 0);
}

Matrix<double> half_of(const std::vector<double>& basis, Index which, Index size) {
  return {const_cast<double*>(basis.data()) + which * size * size, size, size, size};
}

Index checked_p(const Moments::Snapshot& snapshot) {
  if (!is_consistent(snapshot)) {
    throw Error("the stored Moments are damaged: their arrays do not fit together");
  }
  return snapshot.p;
}

}  // namespace

Moments::Summary::Summary(const Snapshot& snapshot) : Summary(checked_p(snapshot), snapshot.q) {
  const Index size = cols[0] + cols[1];
  rows_ = snapshot.rows;
  rows_dropped_ = snapshot.rows_dropped;
  whole_weights_ = snapshot.whole_weights;
  scatter_.additions = snapshot.additions;
  std::vector<double> exponents(width(), -infinity);
  for_each_column([&](Index j, Index place) {
    exponents[place] = snapshot.exponents[j];
    epsilons_[place] = snapshot.epsilons[j];
    for (Index i = 0; i < Digits::count; ++i) {
      const double unknown = i == Digits::largest ? 1e300 : Digits::many;
      digits_(i, place) = snapshot.digits.empty() ? unknown : snapshot.digits[i * size + j];
    }
  });
  raise_exponents(exponents.data());
  for (const int s : {0, 1}) {
    const std::vector<double>& values = s == 0 ? snapshot.x_basis : snapshot.y_basis;
    if (values.empty()) continue;
    const auto stored = [&](Index which) {
      return padded(storage_, half_of(values, which, cols[s]).data, cols[s], cols[s]);
    };
    basis_room_[s] = {stored(0), stored(1)};
    scatter_.bases[s] = &basis_room_[s];
  }
  for (const Index part : {0, 1}) {
    RowSummary& portion = part == 0 ? scatter_.portion : factor_;
    const std::vector<double>& values = part == 0 ? snapshot.scatter : snapshot.factor;
    portion.mass = snapshot.masses[part];
    if (portion.mass == 0) continue;
    reserve(portion);
    for_each_column([&](Index i, Index row) {
      for (const Index r : {0, 1}) portion.mean(r, row) = snapshot.means[(2 * part + r) * size + i];
      for_each_column(
          [&](Index j, Index column) { portion.values(row, column) = values[i * size + j]; });
    });
  }
}

Moments::Snapshot Moments::Summary::snapshot() const {
  Snapshot out;
  out.p = cols[0];
  out.q = cols[1];
  out.rows = rows_;
  out.rows_dropped = rows_dropped_;
  out.whole_weights = whole_weights_;
  out.additions = scatter_.additions;
  out.masses = {scatter_.portion.mass, factor_.mass};
  for (const int s : {0, 1}) {
    if (scatter_.bases[s] == nullptr) continue;
    std::vector<double>& values = s == 0 ? out.x_basis : out.y_basis;
    values.resize(2 * cols[s] * cols[s]);
    copy_exactly(scatter_.bases[s]->from_columns, half_of(values, 0, cols[s]));
    copy_exactly(scatter_.bases[s]->to_columns, half_of(values, 1, cols[s]));
  }
  for (Index i = 0; i < Digits::count; ++i) {
    for_each_column(
        [&](Index /*unused*/, Index place) { out.digits.push_back(digits_(i, place)); });
  }
  for_each_column([&](Index /*unused*/, Index place) {
    out.exponents.push_back(exponents_[place]);
    out.epsilons.push_back(epsilons_[place]);
  });
  for (const RowSummary* portion : {&scatter_.portion, &factor_}) {
    for (const Index r : {0, 1}) {
      for_each_column(
          [&](Index /*unused*/, Index place) { out.means.push_back(portion->mean(r, place)); });
    }
    if (portion->mass == 0) continue;
    const bool symmetric = portion == &scatter_.portion;
    std::vector<double>& values = symmetric ? out.scatter : out.factor;
    values.reserve(out.exponents.size() * out.exponents.size());
    for_each_column([&](Index /*unused*/, Index row) {
      for_each_column([&](Index /*unused*/, Index column) {
        const bool mirrored = symmetric && column / lanes > row / lanes;
        values.push_back(mirrored ? portion->values(column, row) : portion->values(row, column));
      });
    });
  }
  return out;
}

}  // namespace cancor
