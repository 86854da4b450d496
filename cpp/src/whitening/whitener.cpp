#include "whitening/whitener.hpp"

#include "data/side_by_side.hpp"

namespace cancor {

Whitener::Whitener(Arena& arena, const CrossProducts& measured, const WhiteningGoal& goal)
    : arena_(arena),
      goal_(goal),
      sample_size_(measured.sums.sample_size),
      side_count_(measured.sums.within[1].rows > 0 ? 2 : 1),
      evidence_(measured.evidence) {
  start(measured.sums);
}

Whitener::Whitener(Arena& arena, const Matrix<double>& factor, const BothColumns& columns,
                   const SampleSize<double>& sample_size,
                   const std::array<RankEvidence, 2>& evidence, const WhiteningGoal& goal)
    : arena_(arena), goal_(goal), sample_size_(sample_size), side_count_(2), evidence_(evidence) {
  for (int s = 0; s < side_count_; ++s) {
    grams_[s] = arena.filled(1, SideGram<double>{columns[s], {}, {}, nullptr, sample_size});
  }
  start(factor);
}

Purpose<double> Whitener::purpose(int side) const {
  return {{&evidences_[side], 1}, goal_.tolerance, sample_size_.reg[side] > 0};
}

void Whitener::start(const Covariances<double>& sums) {
  if (side_count_ == 1) {
    grams_[0] = arena_.made([&] { return correlate_side(arena_, sums, 0); });
  } else {
    const auto& both = *arena_.made([&] { return correlate(arena_, sums); });
    grams_ = {&both.front(), &both.back()};
  }
  sides_ = {};
  bases_ = sums.bases;
  between_ = sums.between;
  form_ = goal_.by_axes ? Form::axes : Form::triangles;
}

void Whitener::start(Matrix<double> factor) {
  std::array<Reader, 2> readers;
  for (int s = 0; s < side_count_; ++s) {
    const SideGram<double>& gram = *grams_[s];
    sides_[s] = {};
    verify_noise(gram.columns, sample_size_, evidence_[s]);
    if (factor.rows == 0) readers[s] = standardised(*evidence_[s].reader, gram.columns);
  }
  if (factor.rows == 0) {
    factor = triangular_factor(
        arena_, SideBySide(readers[0], side_count_ == 2 ? &readers[1] : nullptr).stream());
  }
  on_last_rung_ = true;
  form_ = goal_.by_axes ? Form::axes : Form::triangles;
  const Index p = grams_[0]->columns.size();
  sides_[0].factors = arena_.filled(
      1, factorise_triangle(arena_, factor.block(0, 0, p, p), grams_[0]->columns, purpose(0)));
  if (side_count_ == 1) return;

  // X counts as summed in the QR's basis, and Y as it is: `shared` is their product.
  const Index q = grams_[1]->columns.size();
  const Index start = round_up(p, lanes);
  const auto shared = factor.block(0, start, p, q);
  const auto upper = copied(arena_, factor.block(start, start, q, q));
  append_rows(upper, shared);
  auto y = factorise_triangle(arena_, upper, grams_[1]->columns, purpose(1));
  y.map = y.to_weights;
  sides_[1].factors = arena_.filled(1, y);
  between_ = transposed_copy(arena_, shared);
}

bool Whitener::climb() {
  if (on_last_rung_ || !has_rows()) return false;
  const auto unsuited = [&](int s) {
    return s < side_count_ && grams_[s]->sample_size.error_growth == infinity;
  };
  const bool retreats = unsuited(0) || unsuited(1);
  if (!retreats && (passes_left_-- == 0 || !(sides_[0].wants_basis || sides_[1].wants_basis))) {
    start(Matrix<double>{});
    return true;
  }
  std::array<Reader, 2> readers;
  for (int s = 0; s < side_count_; ++s) {
    evidence_[s].reader->verify_rounding();
    readers[s] = *evidence_[s].reader;
    readers[s].state = copied(arena_, readers[s].state);
    readers[s].settled = true;
    if (unsuited(s)) bases_[s] = nullptr;
    if (!retreats && sides_[s].wants_basis) bases_[s] = preconditioner(arena_, *grams_[s]);
  }
  const auto sums =
      measure(arena_, readers[0], side_count_ == 2 ? &readers[1] : nullptr, sample_size_, bases_);
  if (retreats || (readers[0].in_range() && (side_count_ == 1 || readers[1].in_range()))) {
    start(sums);
  } else {
    start(Matrix<double>{});
  }
  return true;
}

const Factors<double>* Whitener::factors(int side) {
  Progress& own = sides_[side];
  if (!own.factors) own.factors = arena_.filled(1, factorise(arena_, *grams_[side], purpose(side)));
  if (!own.factors->doubtful && own.factors->error.holds()) return own.factors;
  own.wants_basis = true;
  return nullptr;
}

const PrincipalAxes* Whitener::axes(int side) {
  Progress& own = sides_[side];
  if (!own.axes) {
    const Factors<double>* found = factors(side);
    if (found == nullptr) return nullptr;
    PrincipalAxes made = axes_of(arena_, *found, grams_[side]->columns, goal_.scaled[side],
                                 min(goal_.tolerance, tuning_tolerance) / 4);
    made.reader = evidence_[side].reader;
    own.axes = arena_.filled(1, made);
  }
  return own.axes;
}

const ViewWhitening<double>& Whitener::on_first_rung(int side) {
  Progress& own = sides_[side];
  if (!own.direct) {
    own.direct = arena_.made([&] {
      return whiten<double>(arena_, *grams_[side], sample_size_.reg[side], goal_.scaled[side],
                            purpose(side).evidences, goal_.tolerance);
    });
  }
  return *own.direct;
}

const ViewWhitening<double>* Whitener::whitened(int side, Form form) {
  const double reg = sample_size_.reg[side];
  if (form == Form::triangles && !on_last_rung_ && bases_[side] == nullptr) {
    const ViewWhitening<double>& direct = on_first_rung(side);
    const ErrorBound<double>& error = direct.side.error;
    sides_[side].wants_basis = direct.doubtful || !error.holds();
    const bool usable = !direct.doubtful && (goal_.for_any_pair ? error.holds() : error.may_hold());
    return usable ? &direct : nullptr;
  }
  const Factors<double>* found = factors(side);
  if (found == nullptr) return nullptr;
  if (form == Form::triangles && (reg == 0 || found->triangular)) {
    return arena_.filled(1, whiten(arena_, *found, grams_[side]->columns, reg, goal_.scaled[side]));
  }
  ViewWhitening<double>* out = arena_.filled(1, whiten(arena_, *axes(side), reg));
  out->side.error = found->error;
  out->side.error.per_weight = 0;
  return out;
}

const WhitenedViews* Whitener::attempt(Form form) {
  const ViewWhitening<double>* x = whitened(0, form);
  const ViewWhitening<double>* y = side_count_ == 2 ? whitened(1, form) : x;
  if (x == nullptr || y == nullptr) return nullptr;
  WhitenedViews* out = arena_.made([&] { return WhitenedViews{{x->side, y->side}, {}}; });
  for (int s = 0; s < side_count_; ++s) out->sides[s].reader = evidence_[s].reader;
  if (side_count_ == 2) out->k = whitened_cross(arena_, between_, *x, *y);
  return out;
}

const WhitenedViews* Whitener::next() {
  do {
    while (form_ != Form::none) {
      const Form form = form_;
      form_ = form == Form::triangles ? Form::axes : Form::none;
      if (has_rows() && (sides_[0].wants_basis || sides_[1].wants_basis)) break;
      if (const WhitenedViews* out = attempt(form)) return out;
    }
  } while (climb());
  return nullptr;
}

Decomposition Whitener::decompose() {
  const auto found = [&](int s) { return s >= side_count_ || factors(s) != nullptr; };
  while (std::ranges::count(std::array{found(0), found(1)}, false) > 0) climb();
  Decomposition out;
  std::array<ViewWhitening<double>, 2> bases;
  for (int s = 0; s < side_count_; ++s) {
    out.axes[s] = *axes(s);
    bases[s].map = out.axes[s].map;
  }
  if (side_count_ == 2) out.overlap = whitened_cross(arena_, between_, bases[0], bases[1]);
  return out;
}

}  // namespace cancor
