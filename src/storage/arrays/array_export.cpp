#include "storage/arrays/array_export.hpp"

#include "storage/arrays/hdf5.hpp"
#include "storage/arrays/npz.hpp"
#include "storage/arrays/safetensors.hpp"

namespace perdure {

Result<ArrayFormat> export_format_of(std::string_view path) {
  const std::optional<ArrayFormat> format = format_by_extension(path);
  if (format && format != ArrayFormat::npy) return *format;
  return make_error(ErrorKind::invalid_argument,
                    "the name {} gives no format to write; end it in .h5, .npz or .safetensors",
                    path);
}

Status export_arrays(const std::string& path, ArrayFormat format,
                     std::span<const OutputArray> outputs, const ExportOptions& options) {
  const auto write = format == ArrayFormat::hdf5  ? arrays::write_hdf5
                     : format == ArrayFormat::npz ? arrays::write_npz
                                                  : arrays::write_safetensors;
  arrays::OutputFile file(path, options);
  PERDURE_TRY(file.create());
  PERDURE_TRY(write(file, outputs));
  return file.publish();
}

}  // namespace perdure
