// What this build is, and how many threads the machine allows.
#include <Eigen/Core>
#include <algorithm>
#include <atomic>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#include "cancor/runtime.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace cancor {
namespace {

int threads_from_environment() noexcept {
  for (const char* name : {"CANCOR_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only while loading.
    const long threads = text == nullptr ? 0 : std::strtol(text, nullptr, 10);
    if (threads > 0) return static_cast<int>(std::min<long>(threads, INT_MAX));
  }
  return 0;
}

/// The tightest CPU quota of this process's control group and its ancestors, in cores.
int cores_in_quota() noexcept try {
  double cores = INT_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // A line is hierarchy:controllers:path, and the path may hold colons of its own.
    std::istringstream fields(line);
    std::string controllers;
    std::string path;
    std::getline(std::getline(fields.ignore(INT_MAX, ':'), controllers, ':'), path);
    const bool unified = controllers.empty();
    if (!unified && controllers != "cpu" && !controllers.starts_with("cpu,") &&
        !controllers.ends_with(",cpu")) {
      continue;
    }
    for (path += '/'; !path.empty();) {
      path.resize(path.rfind('/'));
      double quota = 0;
      double period = 0;
      if (unified) {
        std::ifstream("/sys/fs/cgroup" + path + "/cpu.max") >> quota >> period;
      } else {
        std::ifstream("/sys/fs/cgroup/cpu" + path + "/cpu.cfs_quota_us") >> quota;
        std::ifstream("/sys/fs/cgroup/cpu" + path + "/cpu.cfs_period_us") >> period;
      }
      if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
    }
  }
  return static_cast<int>(cores);
} catch (const std::exception&) {
  return INT_MAX;
}

int cores_in_affinity() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof(set), &set) == 0) return CPU_COUNT(&set);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

const int environment_threads = threads_from_environment();
const int quota = cores_in_quota();
std::atomic<int> chosen_threads{0};

}  // namespace

int default_threads() {
  if (const int chosen = chosen_threads; chosen > 0) return chosen;
  return environment_threads > 0 ? environment_threads : std::min(cores_in_affinity(), quota);
}

void set_default_threads(int threads) { chosen_threads = threads; }

BuildInfo build_info() {
  return {CANCOR_VERSION, EIGEN_VERSION_STRING, CANCOR_COMPILER, CANCOR_INSTRUCTION_SET};
}

}  // namespace cancor
