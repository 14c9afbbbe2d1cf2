#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/recording/format.hpp"

namespace perdure::recording {

/// A function's name on one line, though templates can make it many screens long.
std::string short_name(std::string name);

/// Names call sites from the symbol tables of the programs and libraries on this machine.
class Symbols {
 public:
  /// "solve(int)+0x1c (heat)", or "heat+0x4a1c" if the module has no symbol for it, or is no longer
  /// the file that ran.
  std::string place_of(const std::string& module, const OriginRecord& origin);

 private:
  struct Function {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint64_t name_offset = 0;  ///< In the module's file.
  };

  static std::vector<Function> functions_of(const std::string& module, const OriginRecord& origin);

  /// By address, for each path, size and time of change.
  std::map<std::tuple<std::string, std::uint64_t, std::int64_t>, std::vector<Function>> modules_;
};

}  // namespace perdure::recording
