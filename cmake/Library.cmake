# The shared library, and the package that find_package(cancor) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Programs link to the first variant. On Linux the others are installed where glibc's loader (2.33
# or later) prefers them if the processor allows, which is the choice at run time.
set(hwcaps_avx2 x86-64-v3)
set(hwcaps_avx512 x86-64-v4)
set(others ${CANCOR_VARIANTS})
list(POP_FRONT others first)
cancor_add_core(cancor SHARED ${first})
add_library(cancor::cancor ALIAS cancor)
target_include_directories(cancor INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set(abi ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(cancor PROPERTIES SOVERSION ${abi})

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # The standard library's templates would otherwise be exported, built for this variant.
  set(exports ${PROJECT_BINARY_DIR}/exports.map)
  file(WRITE ${exports} "{ global: _ZN6cancor*; _ZNK6cancor*; _ZT?N6cancor*; local: *; };\n")
  target_link_options(cancor PRIVATE LINKER:--version-script=${exports})
  foreach(variant IN LISTS others)
    set(folder glibc-hwcaps/${hwcaps_${variant}})
    cancor_add_core(cancor_${variant} SHARED ${variant})
    target_link_options(cancor_${variant} PRIVATE LINKER:--version-script=${exports})
    set_target_properties(cancor_${variant} PROPERTIES OUTPUT_NAME cancor SOVERSION ${abi}
                          LIBRARY_OUTPUT_DIRECTORY ${folder})
    install(TARGETS cancor_${variant} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder} NAMELINK_SKIP)
  endforeach()
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cancor)
install(TARGETS cancor EXPORT cancor)
install(EXPORT cancor NAMESPACE cancor:: FILE cancorConfig.cmake DESTINATION ${package_dir})
install(DIRECTORY cpp/include/cancor TYPE INCLUDE)
install(FILES LICENSE licenses/Eigen.txt TYPE DOC)
write_basic_package_version_file(cancorConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cancorConfigVersion.cmake DESTINATION ${package_dir})

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# Built only when asked for by name.
foreach(source tests/cpp/stress.cpp tests/cpp/allocations.cpp benchmarks/native.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  cancor_configure(${name})
  target_link_libraries(${name} PRIVATE cancor Threads::Threads)
endforeach()
target_compile_options(native PRIVATE ${flags_${first}})

# The kernels are not exported, so their test has a copy of its own.
list(FILTER CANCOR_SOURCES INCLUDE REGEX "/(linalg|runtime)/")
cancor_add_core(cancor_kernels STATIC ${first})
add_executable(kernels EXCLUDE_FROM_ALL tests/cpp/kernels.cpp)
set_target_properties(cancor_kernels PROPERTIES EXCLUDE_FROM_ALL ON)
cancor_configure(kernels)
target_include_directories(kernels PRIVATE cpp/src)
target_include_directories(kernels SYSTEM PRIVATE ${CANCOR_EIGEN_DIR})
target_compile_options(kernels PRIVATE $<TARGET_PROPERTY:cancor_kernels,COMPILE_OPTIONS>)
target_link_libraries(kernels PRIVATE cancor_kernels)
