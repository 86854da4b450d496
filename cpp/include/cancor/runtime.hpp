#pragma once

#include "cancor/export.hpp"

namespace cancor {

struct BuildInfo {
  const char* version;
  const char* eigen;
  const char* compiler;
  const char* instruction_set;
};

CANCOR_API BuildInfo build_info();

/// The limit set below, else CANCOR_NUM_THREADS, else OMP_NUM_THREADS, else the cores that
/// affinity and the cgroup quota allow. The variables are read when the library is loaded.
CANCOR_API int default_threads();

/// Sets the default for the whole process; 0 restores it.
CANCOR_API void set_default_threads(int threads);

}  // namespace cancor
