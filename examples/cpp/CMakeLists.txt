cmake_minimum_required(VERSION 3.21)
project(cancor_example LANGUAGES CXX)

find_package(cancor REQUIRED)
add_executable(fit_and_score fit_and_score.cpp)
target_link_libraries(fit_and_score PRIVATE cancor::cancor)
