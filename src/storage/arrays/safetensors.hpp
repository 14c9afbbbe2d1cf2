#pragma once

#include "storage/arrays/array_file.hpp"
#include "storage/arrays/byte_source.hpp"
#include "storage/arrays/output_file.hpp"

namespace perdure::arrays {

/// The format has no magic number, only the length of its header and then JSON.
bool starts_like_safetensors(std::string_view start);

Result<ArrayFile> read_safetensors(const std::shared_ptr<ByteSource>& source);
Status write_safetensors(OutputFile& file, std::span<const OutputArray> arrays);

inline constexpr std::string_view safetensors_metadata = "__metadata__";
/// The format's own limit.
inline constexpr std::uint64_t longest_safetensors_header = 100'000'000;

}  // namespace perdure::arrays
