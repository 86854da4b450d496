// The rank rule: which directions of a side are only the rounding of its values.
#pragma once

#include "summary/covariances.hpp"
#include "whitening/penalty.hpp"

namespace cancor {

/// A singular value of Z that float64 arithmetic, ours or the user's, leaves in place of 0.
inline constexpr double arithmetic_noise = 0x1p-41;

/// A direction is dropped up to this multiple of `Columns::noise`, which is 4 to 8 times the length
/// that rounding gives it: midway between the 2 that must go and the 16 that must stay.
inline constexpr double noise_multiple = 1.15;

/// What can be asked about a side, besides its sums.
struct RankEvidence {
  const Reader* reader = nullptr;  ///< Its rows, if they can be read again.
  Matrix<double> digits{};         ///< Of its values, if they are known already.
  Index proven_nulls = 0;          ///< So many independent directions are known to be noise.
  bool sums_are_all = false;       ///< Whether the sums are the input, to be taken as they stand.
  bool sums_are_rough = false;     ///< Whether they are in float32, and can show only a full rank.
};

/// One for each problem that a number holds; null for a lane whose result is not wanted.
using RankEvidences = std::span<const RankEvidence* const>;

/// Sets the columns' noise from the verified rounding of their rows, if there are any. Says whether
/// that changed it.
bool verify_noise(const Columns<double>& columns, const SampleSize<double>& sample_size,
                  const RankEvidence& evidence);

/// The t_j^2 for which a unit direction v is noise if |Z v|^2 <= sum v_j^2 t_j^2.
template <class T>
T* squared_thresholds(Arena& arena, const Columns<T>& columns);

/// The same for a wide side, in the metric of a penalty: the length up to which a unit combination
/// of its rows is noise.
double row_threshold(const Columns<double>& columns, Index rows, bool scaled);

/// The sum of all the columns, in the data's units. Shares and average references leave in it the
/// rounding of earlier steps, and of the decimals that they were written with.
template <class T>
struct PlainSum {
  Matrix<T> direction;  ///< A row of length 1, for the columns of Z.
  T allowance = 0.0;    ///< It is noise up to this length; 0 if there are under three columns.
  MaskOf<T> is_noise = false;  ///< For certain, whatever the error of its length.
};

/// `squared_length` gives |Z v|^2 for a row v, at most. Decimals count only without a penalty.
template <class T>
PlainSum<T> plain_sum(Arena& arena, const Columns<T>& columns, RankEvidences evidences,
                      MaskOf<T> penalised, FunctionRef<T(const Matrix<T>&)> squared_length);

/// The same, given any F with F'F = Z'Z.
PlainSum<double> plain_sum(Arena& arena, const Matrix<double>& factor,
                           const Columns<double>& columns, RankEvidences evidences, bool penalised);

/// Whether no direction among the weights of unit scores, the rows of `to_weights`, is noise.
/// Sets `share` to a bound on the part of a score's variance that is.
template <class T>
MaskOf<T> is_clear_of_noise(const Matrix<T>& to_weights, const T* thresholds, T& share);

/// What the rows of a side say of directions that its sums could not tell from null.
enum class Verdict : std::uint8_t { real, noise, zero };

/// Judges the span of orthonormal rows. `images` is N Z'Z N' if that is known accurately, else
/// empty: the products cannot tell kappa 1e8 from a duplicate column, so the rows are read.
Verdict judge_nulls(const Matrix<double>& nulls, const Matrix<double>& images,
                    const RankEvidence& evidence, const PlainSum<double>& sum,
                    const Columns<double>* columns);

/// Orthonormal rows that span all the noise, given any F with F'F = Z'Z and no more rows than
/// columns.
Matrix<double> noise_directions(Arena& arena, const Matrix<double>& factor,
                                const Columns<double>& columns, const PlainSum<double>& sum);

/// m = m (I - N'N), for orthonormal or zero rows N.
template <class T>
void project_out(const Matrix<T>& m, const Matrix<T>& nulls) {
  if (nulls.rows == 0) return;
  const Scratch scratch;
  multiply(m, product(scratch, m, transposed_copy(scratch, nulls)), nulls, {Update::subtract});
}

}  // namespace cancor
