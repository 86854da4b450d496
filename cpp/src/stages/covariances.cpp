#include "stages/covariances.hpp"

#include "data/side_by_side.hpp"

namespace cancor {
namespace {

/// out = function(a, b), for each Pack of products that is set.
template <class Function>
void for_each_product(const Covariances<double>& out, const Covariances<double>& a,
                      const Covariances<double>& b, const Function& function) {
  const auto apply = [&](const Matrix<double>& to, const Matrix<double>& first,
                         const Matrix<double>& second, bool lower) {
    for_each_row(to, [&](Index i) {
      for (Index j = 0; j < (lower ? i / lanes + 1 : to.packs()); ++j) {
        to.pack_row(i)[j] = function(first.pack_row(i)[j], second.pack_row(i)[j]);
      }
    });
  };
  for (const int s : {0, 1}) apply(out.within[s], a.within[s], b.within[s], true);
  apply(out.between, a.between, b.between, false);
}

}  // namespace

Covariances<double> measure(Arena& arena, Reader& x, Reader* y, const Facts<double>& facts) {
  const SideBySide both(x, y);
  const RowStream stream = both.stream();
  const Index start = stream.second_run_start();
  for (;;) {
    const Gram sums = both.summed(arena);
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

Covariances<double> room_for_sums(Arena& arena, const std::array<Reader, 2>& readers) {
  const Index p = readers[0].table.cols;
  const Index q = readers[1].table.cols;
  return {{copied(arena, readers[0].state), copied(arena, readers[1].state)},
          {matrix(arena, p, p), matrix(arena, q, q)},
          matrix(arena, q, p),
          {}};
}

void copy(const Covariances<double>& from, Covariances<double>& to) {
  for (const int s : {0, 1}) copy(from.states[s], to.states[s]);
  for_each_product(to, from, from, [](Pack value, Pack /*same*/) { return value; });
  to.facts = from.facts;
}

void combine(Covariances<double>& out, const Covariances<double>& a, double sign,
             const Covariances<double>& b) {
  const double mass = a.facts.mass + sign * b.facts.mass;
  for (const int s : {0, 1}) {
    for (Index j = 0; j < a.states[s].packs(); ++j) {
      const auto at = [&](const Covariances<double>& sums, State::Row row) -> Pack& {
        return sums.states[s].pack_row(row)[j];
      };
      at(out, State::drift) = at(a, State::drift) * (a.facts.mass / mass) +
                              at(b, State::drift) * (sign * b.facts.mass / mass);
      at(out, State::square) = at(a, State::square) + sign * at(b, State::square);
    }
  }
  for_each_product(out, a, b, [sign](Pack first, Pack second) { return first + sign * second; });
  out.facts.error_growth = max(a.facts.error_growth, b.facts.error_growth);
  out.facts.mass = mass;
}

}  // namespace cancor
