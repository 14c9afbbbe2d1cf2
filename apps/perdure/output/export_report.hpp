#pragma once

#include <span>
#include <string>

#include "storage/arrays/export_plan.hpp"
#include "storage/format/names.hpp"

namespace perdure::cli {

struct ExportReport {
  Series series;
  WriteId write;
  std::string path;
  ArrayFormat format = ArrayFormat::hdf5;
  std::span<const OutputArray> arrays;

  std::uint64_t bytes() const;
  void print(bool as_json) const;
};

}  // namespace perdure::cli
