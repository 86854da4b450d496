// Each hand-written routine against Eigen's. With any argument, it also prints how much faster it
// is on one thread.
#include <Eigen/Dense>
#include <chrono>
#include <cstdio>

#include "linalg/cholesky.hpp"
#include "linalg/random.hpp"
#include "linalg/row_reduction.hpp"
#include "linalg/svd.hpp"
#include "linalg/symmetric_eigen.hpp"

namespace {

using namespace cancor;
using Dense = Eigen::MatrixXd;
using Routine = FunctionRef<Dense()>;

bool timed = false;
int failed = 0;

double least_seconds(Routine routine) {
  using Clock = std::chrono::steady_clock;
  double least = infinity;
  for (const auto end = Clock::now() + std::chrono::milliseconds(200); Clock::now() < end;) {
    const auto start = Clock::now();
    routine();
    least = min(least, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return least;
}

void compare(const char* name, Index size, Routine ours, Routine eigens, double tolerance = 1e-10) {
  const Dense expected = eigens();
  const double error = (ours() - expected).norm() / expected.norm();
  if (!(error < tolerance))
    std::printf("%s, size %td: off by %g (%d)\n", name, size, error, ++failed);
  if (timed)
    std::printf("%s, size %td: %.2fx\n", name, size, least_seconds(eigens) / least_seconds(ours));
}

/// Runs a routine with working memory, and copies its result.
template <class Function>
auto with_arena(const Function& function) {
  return [function]() -> Dense {
    const Scratch scratch;
    return as_array(function(scratch));
  };
}

void check(Index size) {
  const Scratch scratch;
  const auto tall = random_matrix(scratch, 8 * size + 3, size);
  const auto square = gram_of_rows(scratch, tall);
  const auto root = cholesky(scratch, copied(scratch, square), 0.0).upper;
  const Dense a = as_array(tall);
  const Dense s = as_array(square);
  const Dense r = as_array(root);
  compare("product", size, with_arena([&](Arena& arena) { return product(arena, square, square); }),
          [&]() -> Dense { return s * s; });
  compare("Gram matrix", size, with_arena([&](Arena& arena) { return gram_of_rows(arena, tall); }),
          [&]() -> Dense {
            Dense sums = Dense::Zero(size, size);
            return sums.selfadjointView<Eigen::Lower>().rankUpdate(a.transpose());
          });
  const auto in_floats = [&](Arena& arena) {
    const auto load = [&](Index first_row, Index first_pack, const Block& out) {
      copy_to_panels(Block(tall).part(first_row, first_pack, out.rows, out.packs), out);
    };
    const auto upcoming = [](Index, Index, std::uintptr_t*, Index) { return Index{0}; };
    const auto sums = rough_gram(arena, {tall.rows, {size, 0}, load, upcoming}, nullptr)
                          .products.block(0, 0, size, size);
    mirror_lower(sums);
    return sums;
  };
  compare(
      "Gram matrix in float32", size, with_arena(in_floats),
      [&]() -> Dense {
        Eigen::MatrixXf sums = Eigen::MatrixXf::Zero(size, size);
        const Eigen::MatrixXf rounded = a.cast<float>();
        return Eigen::MatrixXf(sums.selfadjointView<Eigen::Lower>().rankUpdate(rounded.transpose()))
            .cast<double>();
      },
      1e-5);
  compare("Cholesky and its inverse", size, with_arena([&](Arena& arena) {
            return cholesky(arena, copied(arena, square), 0.0).inverse;
          }),
          [&]() -> Dense { return s.llt().matrixL().solve(Dense::Identity(size, size)); });
  const auto by_reflections = [&](Arena& arena) {
    const auto factor =
        zeros(arena, round_up(size, lanes), round_up(size, lanes)).block(0, 0, size, size);
    append_rows(factor, tall);
    as_array(factor) = as_array(factor).abs();
    return factor;
  };
  compare("QR", size, with_arena(by_reflections), [&]() -> Dense {
    return Dense(a.householderQr().matrixQR().topRows(size).triangularView<Eigen::Upper>())
        .cwiseAbs();
  });
  // The counts of vectors choose between Laguerre's method, bisection, and QL or divide and
  // conquer.
  for (const Index count : {Index{0}, Index{1}, size}) {
    const auto ours = [&](Arena& arena) {
      const auto [values, vectors] =
          symmetric_eigen(arena, copied(arena, square), std::max<Index>(count, 1), count);
      as_array(vectors) = as_array(vectors).abs().rowwise() * as_vector(values, count);
      return count == 0 ? Matrix<double>{values, 1, 1, 1} : vectors;
    };
    compare(
        count == 0 ? "largest eigenvalue" : (count == 1 ? "one eigenvector" : "all eigenvectors"),
        size, with_arena(ours), [&]() -> Dense {
          const Eigen::SelfAdjointEigenSolver<Dense> solver(
              s, count == 0 ? Eigen::EigenvaluesOnly : Eigen::ComputeEigenvectors);
          if (count == 0) return solver.eigenvalues().tail(1);
          return (solver.eigenvectors().cwiseAbs() * solver.eigenvalues().asDiagonal())
              .rightCols(count)
              .rowwise()
              .reverse();
        });
  }
  const auto by_levels = [&](Arena& arena) {
    const Svd parts = svd(arena, root);
    as_array(parts.right) =
        as_array(parts.right).abs().colwise() * as_vector(parts.values, size).transpose();
    return parts.right;
  };
  compare("SVD", size, with_arena(by_levels), [&]() -> Dense {
    const Eigen::JacobiSVD<Dense,
                           Eigen::ComputeFullU | Eigen::ComputeFullV | Eigen::NoQRPreconditioner>
        solver(r);
    return solver.singularValues().asDiagonal() * solver.matrixV().cwiseAbs().transpose();
  });
}

}  // namespace

int main(int count, char** /*arguments*/) try {
  timed = count > 1;
  for (const Index size : {1, 2, 3, 8, 13, 32, 53, 54, 97, 256}) {
    if (!timed || size == 8 || size == 32 || size == 256) check(size);
  }
  return failed > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
