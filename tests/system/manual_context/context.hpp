#pragma once

// What the C++ fragments of the manual take for granted, in a namespace for each page.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <perdure/perdure.hpp>
#include <perdure/pool.hpp>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

extern perdure::Checkpointer heat, run;
extern std::vector<double> grid, next;
extern int step, steps;
extern std::uint32_t rank, ranks;
extern std::size_t rows, cols, n, m, first_row, first_col, i;
extern std::mt19937 generator;
void advance(std::vector<double>& values);
void compute(const std::vector<double>& from, std::vector<double>& to);

namespace api_page {
extern std::vector<double> cells;
std::vector<double> residuals(const std::vector<double>& of);
std::vector<double> allocate(std::uint64_t count);
double update(double cell);
bool is_finite_on_all_ranks(const std::vector<double>& values);
}  // namespace api_page

namespace allocations_page {
struct Track {};
}  // namespace allocations_page

namespace elastic_page {
extern std::vector<double> table, particles;
std::pair<std::uint64_t, std::uint64_t> my_range(std::uint64_t total);
}  // namespace elastic_page

namespace files_page {
void compute();
void read_restart_files(const std::string& folder);
void write_restart_files(const std::string& folder);
}  // namespace files_page

namespace gpu_page {
extern float* device_pointer;
extern struct CUstream_st* stream;
void forward_and_backward();
}  // namespace gpu_page

namespace pool_page {
using namespace std::chrono_literals;
extern perdure::Pool pool;
extern std::vector<double> mesh, edge;
extern std::uint64_t step, offset, size;
extern void* buffer;
}  // namespace pool_page
