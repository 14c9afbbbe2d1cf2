#include "storage/arrays/hdf5/lay_out.hpp"

#include "storage/arrays/hdf5/types.hpp"
#include "storage/arrays/origin.hpp"

namespace perdure::arrays::hdf5 {
namespace {

Status attach_origin(hid_t dataset, const std::string& note) {
  const Id text(H5Tcopy(H5T_C_S1));
  H5Tset_size(*text, note.size() + 1);
  const Id scalar = space_of({});
  PERDURE_ASSIGN(const Id attribute, checked(H5Acreate2(dataset, origin_key.data(), *text, *scalar,
                                                        H5P_DEFAULT, H5P_DEFAULT)));
  return succeeded(H5Awrite(*attribute, *text, note.c_str()));
}

}  // namespace

Result<std::vector<std::uint64_t>> lay_out_file(const std::string& path,
                                                std::span<const OutputArray> arrays) {
  const Turn turn;
  const Id naming(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(*naming, 1);
  H5Pset_char_encoding(*naming, H5T_CSET_UTF8);
  const Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_alloc_time(*creation, H5D_ALLOC_TIME_EARLY);
  H5Pset_fill_time(*creation, H5D_FILL_TIME_NEVER);
  H5Pset_obj_track_times(*creation, false);

  const Id access = file_access();
  PERDURE_ASSIGN(Id file, checked(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, *access)));
  std::vector<std::uint64_t> offsets;
  for (const OutputArray& array : arrays) {
    const Id type = type_for(array.type);
    const Id space = space_of(array.shape);
    PERDURE_ASSIGN(const Id dataset, checked(H5Dcreate2(*file, array.name.c_str(), *type, *space,
                                                        *naming, *creation, H5P_DEFAULT)));
    if (!array.origin.empty()) PERDURE_TRY(attach_origin(*dataset, array.origin));
    offsets.push_back(H5Dget_offset(*dataset));
    if (offsets.back() == HADDR_UNDEF && array.size_bytes() > 0) return last_error();
  }
  PERDURE_TRY(succeeded(H5Fclose(file.release())));
  return offsets;
}

}  // namespace perdure::arrays::hdf5
