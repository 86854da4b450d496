// Going through a batch of fitted records.
#pragma once

#include "cancor/apply.hpp"
#include "cancor/error.hpp"
#include "data/sample.hpp"

namespace cancor {

inline void check_records(const Records& records, int side) {
  if (records.layout.correlations_only) {
    throw Error("the records hold correlations only; fit without correlations_only");
  }
  if (side != 0 && side != 1) throw Error("side must be 0 (X) or 1 (Y)");
}

inline Broadcast shape_of(const Records& records) {
  Broadcast shape;
  shape.include(records.batch_shape, "the result");
  return shape;
}

/// Runs task(problem, its record's number), naming the problem in any error.
template <class Function>
void for_each_problem(const Records& records, const Broadcast& shape, double work_each,
                      const Function& task) {
  const auto per_task = std::clamp<Index>(static_cast<Index>(2e5 / (work_each + 1e4)), 1, 64);
  parallel_over_problems(
      ceil_div(shape.count(), per_task), work_of(shape.count(), work_each + 1e4), [&](Index chunk) {
        for (Index problem = chunk * per_task;
             problem < std::min(shape.count(), (chunk + 1) * per_task); ++problem) {
          try {
            task(problem, shape.index_into(records.batch_shape, problem));
          } catch (Error& error) {
            error.problem = problem;
            error.prefix(shape.label(problem));
            throw;
          }
        }
      });
}

}  // namespace cancor
