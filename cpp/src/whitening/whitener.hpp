// The whitener: one or two sides and their penalties in; maps, ranks and error bounds out.
//
// It climbs a ladder, and stops at the first rung that shows the rank and the accuracy:
//   1. the products of the columns, by Cholesky;
//   2. their products in a basis that nearly decorrelates them, for half as much work again;
//   3. a Householder QR of the rows.
#pragma once

#include "whitening/axes.hpp"
#include "whitening/preconditioner.hpp"

namespace cancor {

/// The sums of one or two sides, with the penalties beside their sample size.
struct CrossProducts {
  Covariances<double> sums;
  std::array<RankEvidence, 2> evidence;
};

struct WhitenedViews {
  std::array<WhitenedView<double>, 2> sides;
  Matrix<double> k;  ///< The product of X's whitened scores with Y's.
};

/// What is asked of a whitener, besides the penalties.
struct WhiteningGoal {
  std::array<bool, 2> scaled{true, true};
  double tolerance = default_tolerance;
  bool for_any_pair = false;  ///< As in `AccuracyNeed`.
  bool by_axes = false;       ///< Whiten by principal axes, never by triangles.
};

class Whitener {
 public:
  /// Starts from sums, which it uses up. It can climb only if their evidence has the rows.
  Whitener(Arena& arena, const CrossProducts& measured, const WhiteningGoal& goal);
  /// Starts on the last rung, from the triangular factor of [Z_x Z_y], each padded to whole Packs.
  /// An empty factor is made from the rows.
  Whitener(Arena& arena, const Matrix<double>& factor, const BothColumns& columns,
           const SampleSize<double>& sample_size, const std::array<RankEvidence, 2>& evidence,
           const WhiteningGoal& goal);

  Whitener(const Whitener&) = delete;
  Whitener& operator=(const Whitener&) = delete;

  /// Spares the first rung for a side that is known to need more. Needs the rows.
  void skip_first_rung(int side) { sides_[side].wants_basis = true; }
  /// The cheapest whitening not yet given. Ask again if its pairs prove inaccurate. The last rung's
  /// last one is always accurate; without rows there may be none.
  const WhitenedViews* next();
  /// The axes, which serve any penalty. Needs the rows.
  Decomposition decompose();
  /// A side as the first rung leaves it, accurate or not.
  const ViewWhitening<double>& on_first_rung(int side);
  const SampleSize<double>& sample_size() const { return sample_size_; }

 private:
  enum class Form : std::uint8_t { triangles, axes, none };
  /// What is known of a side on the present rung.
  struct Progress {
    const ViewWhitening<double>* direct = nullptr;
    const Factors<double>* factors = nullptr;
    const PrincipalAxes* axes = nullptr;
    bool wants_basis = false;
  };

  bool has_rows() const { return evidence_[0].reader != nullptr; }
  Purpose<double> purpose(int side) const;
  void start(const Covariances<double>& sums);
  void start(Matrix<double> factor);
  bool climb();
  const Factors<double>* factors(int side);
  const PrincipalAxes* axes(int side);
  const ViewWhitening<double>* whitened(int side, Form form);
  const WhitenedViews* attempt(Form form);

  Arena& arena_;
  WhiteningGoal goal_;
  SampleSize<double> sample_size_;
  int side_count_;
  std::array<RankEvidence, 2> evidence_;
  std::array<const RankEvidence*, 2> evidences_{&evidence_[0], &evidence_[1]};
  std::array<const SideGram<double>*, 2> grams_{};  // On the last rung, only their columns.
  std::array<Progress, 2> sides_;
  Bases bases_{};
  Matrix<double> between_;
  Form form_ = Form::triangles;
  int passes_left_ = 2;  // In a basis; the second mends one that a sample or a shift left poor.
  bool on_last_rung_ = false;
};

}  // namespace cancor
