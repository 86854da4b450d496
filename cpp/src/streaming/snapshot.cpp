// Moments as plain arrays, which do not depend on the width of a Pack.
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
  const bool any_weight = snapshot.masses[0] + snapshot.masses[1] > 0;
  return holds(snapshot.exponents, size, -infinity, 1022) && holds(snapshot.epsilons, size, 0, 1) &&
         holds(snapshot.masses, 2, 0) && holds(snapshot.means, 4 * size) &&
         holds(snapshot.scatter, snapshot.masses[0] > 0 ? size * size : 0) &&
         holds(snapshot.factor, snapshot.masses[1] > 0 ? size * size : 0) && snapshot.rows >= 0 &&
         snapshot.rows_dropped >= 0 && snapshot.rows + snapshot.rows_dropped < 0x1p62 &&
         snapshot.additions >= 0 && any_weight == (snapshot.rows > 0);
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
  additions_ = snapshot.additions;
  for_each_column([&](Index j, Index place) {
    exponents_[place] = snapshot.exponents[j];
    epsilons_[place] = snapshot.epsilons[j];
  });
  for (const Index part : {0, 1}) {
    Portion& portion = part == 0 ? scatter_ : factor_;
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
  Snapshot out{cols[0],
               cols[1],
               rows_,
               rows_dropped_,
               whole_weights_,
               additions_,
               {},
               {},
               {scatter_.mass, factor_.mass},
               {},
               {},
               {}};
  for_each_column([&](Index /*unused*/, Index place) {
    out.exponents.push_back(exponents_[place]);
    out.epsilons.push_back(epsilons_[place]);
  });
  for (const Portion* portion : {&scatter_, &factor_}) {
    for (const Index r : {0, 1}) {
      for_each_column(
          [&](Index /*unused*/, Index place) { out.means.push_back(portion->mean(r, place)); });
    }
    if (portion->mass == 0) continue;
    const bool symmetric = portion == &scatter_;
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
