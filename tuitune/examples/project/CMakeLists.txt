cmake_minimum_required(VERSION 3.21)
project(transpose C)

add_library(transpose SHARED src/transpose.c)
add_executable(bench src/bench.c)
target_link_libraries(bench transpose)
