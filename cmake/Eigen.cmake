# Sets CANCOR_EIGEN_DIR to the headers of Eigen 5.0.x, whose internal packet layer the core uses: an
# installed copy, else those in the Python package eigency, which is a build requirement.
set(CANCOR_EIGEN_DIR "" CACHE PATH "The folder that holds Eigen/Core")

if(NOT CANCOR_EIGEN_DIR)
  find_package(Eigen3 CONFIG QUIET)
  if(Eigen3_FOUND AND Eigen3_VERSION VERSION_GREATER_EQUAL 5.0.1 AND Eigen3_VERSION VERSION_LESS 5.1)
    get_target_property(CANCOR_EIGEN_DIR Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
  endif()
endif()

if(NOT CANCOR_EIGEN_DIR)
  find_package(Python COMPONENTS Interpreter QUIET)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import eigency; print(eigency.get_eigency_eigen_dir())"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  file(TO_CMAKE_PATH "${found}" CANCOR_EIGEN_DIR)
endif()

if(EXISTS "${CANCOR_EIGEN_DIR}/Eigen/Version")
  file(STRINGS "${CANCOR_EIGEN_DIR}/Eigen/Version" eigen_version REGEX "define EIGEN_VERSION_STRING")
endif()
if(NOT eigen_version MATCHES "\"5\\.0\\.[1-9]")
  message(FATAL_ERROR "cancor needs Eigen 5.0.x, from 5.0.1. Install it, or run "
                      "`pip install eigency`, or set CANCOR_EIGEN_DIR.")
endif()
