# A plug-in, so that only processes that meet an HDF5 file load its library.

if(NOT HDF5_FOUND)
  message(STATUS "Leaving out HDF5 files: they need HDF5 1.10 or later")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
perdure_plugin(hdf5 SOURCES ${sources} EXPORTS exports.map LINK perdure_arrays HDF5::HDF5)
if(HDF5_IS_PARALLEL)
  target_link_libraries(perdure_hdf5_plugin PRIVATE MPI::MPI_CXX)
endif()
