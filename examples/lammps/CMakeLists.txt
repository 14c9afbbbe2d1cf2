pkg_check_modules(LAMMPS QUIET IMPORTED_TARGET liblammps)
if(NOT LAMMPS_FOUND OR NOT TARGET perdure::mpi)
  return()
endif()

# Two MPIs can't share a process, and Debian's LAMMPS is built with Open MPI alone.
execute_process(COMMAND ${CMAKE_OBJDUMP} --private-headers ${LAMMPS_LINK_LIBRARIES}
                OUTPUT_VARIABLE headers ERROR_QUIET)
string(JOIN "|" our_mpi ${MPI_C_LIB_NAMES})
if(NOT headers MATCHES "NEEDED +lib(${our_mpi})\\.so")
  message(STATUS "LAMMPS was not built with this MPI, so its example is left out")
  return()
endif()

add_executable(perdure_lammps melt.cpp)
target_link_libraries(perdure_lammps PRIVATE perdure::mpi PkgConfig::LAMMPS)
set_target_properties(perdure_lammps PROPERTIES OUTPUT_NAME perdure-lammps)

add_executable(perdure_lammps_drift drift.cpp)
target_link_libraries(perdure_lammps_drift PRIVATE perdure::mpi PkgConfig::LAMMPS)
set_target_properties(perdure_lammps_drift PROPERTIES OUTPUT_NAME perdure-lammps-drift)
