# The instruction sets, and the settings that every target shares.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES arm64)
  set(all_variants baseline avx2 avx512)
else()
  set(all_variants baseline)
endif()
set(CANCOR_VARIANTS "${all_variants}" CACHE STRING "The instruction sets to build for")

if(MSVC)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  set(flags_avx2 -march=x86-64-v3)
  set(flags_avx512 -march=x86-64-v4)
endif()

find_package(Threads REQUIRED)

function(cancor_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                        POSITION_INDEPENDENT_CODE ON CXX_SCAN_FOR_MODULES OFF)
  if(MSVC)
    target_compile_options(${target} PRIVATE /bigobj /utf-8 /permissive- /fp:contract)
    # Else std::mutex crashes beside an older msvcp140.dll that another package has loaded.
    target_compile_definitions(${target} PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
  else()
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                           $<$<BOOL:${CANCOR_WERROR}>:-Werror>)
  endif()
  if(CANCOR_SANITIZE)
    target_compile_options(${target} PUBLIC -fsanitize=${CANCOR_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${CANCOR_SANITIZE})
    target_compile_definitions(${target} PRIVATE CANCOR_EXACT_ALLOCATIONS)
  endif()
endfunction()

# Variants are never linked together: the linker could pick an inline function of the wrong one.
function(cancor_add_core target type variant)
  add_library(${target} ${type} ${CANCOR_SOURCES})
  cancor_configure(${target})
  target_include_directories(${target} PRIVATE cpp/src
                             PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
  target_include_directories(${target} SYSTEM PRIVATE ${CANCOR_EIGEN_DIR})
  target_link_libraries(${target} PRIVATE Threads::Threads)
  # Most of a file's time goes to Eigen's and the standard headers, so a folder is compiled as one.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_precompile_headers(${target} PRIVATE <Eigen/Core> <chrono> <optional> <random> <vector>)
  foreach(source IN LISTS CANCOR_SOURCES)
    string(REGEX MATCH "^cpp/src/([a-z]+)" folder ${source})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
  endforeach()
  target_compile_definitions(
    ${target} PRIVATE CANCOR_BUILDING EIGEN_FAST_MATH=0 EIGEN_DONT_PARALLELIZE
    CANCOR_VERSION="${PROJECT_VERSION}" CANCOR_INSTRUCTION_SET="${variant}"
    CANCOR_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  if(NOT MSVC)
    # Memory is read both as doubles and as Packs. A Pack's alignment is lost in template
    # arguments only by name, and none crosses the library's boundary.
    target_compile_options(${target} PRIVATE -fno-strict-aliasing -fno-math-errno -ffp-contract=fast
                           -Wno-ignored-attributes -Wno-psabi)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # Rows are a few Packs long: turning their loops into calls of memcpy only slows them.
    target_compile_options(${target} PRIVATE -fno-tree-loop-distribute-patterns)
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)  # It takes sources for headers.
    # Structs are copied far faster by memcpy than by the string instructions that GCC would pick.
    if(avx2 IN_LIST all_variants)
      target_compile_options(${target} PRIVATE -mstringop-strategy=libcall)
    endif()
    # GCC 12 reports the deliberately undefined values in its own AVX-512 intrinsics.
    list(APPEND flags_avx512 -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
  target_compile_options(${target} PRIVATE ${flags_${variant}})
endfunction()
