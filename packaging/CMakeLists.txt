# What `cmake --install` puts in a prefix. The installed files find each other by relative paths,
# so the prefix can be chosen at install time, and moved afterwards.

include(CMakePackageConfigHelpers)

# The release of VeloC whose interface libveloc-client offers.
set(veloc_version 1.8)

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# Link paths are kept too, since on a cluster MPI and the other dependencies often come from
# modules, outside the loader's default folders.
function(set_run_path target path)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${path})
  set_property(TARGET ${target} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# install_library(TARGET AS package::name [NEEDS targets...])
#
# NEEDS is all that a user of the installed library links besides. What the target links in this
# build is not exported: it names static parts, and MPI for a language that a user may not enable.
function(install_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "AS" "NEEDS")
  string(REPLACE "::" ";" names ${arg_AS})
  list(GET names 0 package)
  list(GET names 1 name)

  foreach(property INTERFACE_LINK_LIBRARIES INTERFACE_INCLUDE_DIRECTORIES)
    get_property(values TARGET ${target} PROPERTY ${property})
    list(TRANSFORM values REPLACE "^.+$" "$<BUILD_INTERFACE:\\0>")
    set_property(TARGET ${target} PROPERTY ${property} ${values})
  endforeach()
  list(TRANSFORM arg_NEEDS REPLACE "^.+$" "$<INSTALL_INTERFACE:\\0>")
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${arg_NEEDS})
  set_property(TARGET ${target} PROPERTY EXPORT_NAME ${name})
  set_run_path(${target} "$ORIGIN")

  install(TARGETS ${target} EXPORT ${target} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${target} NAMESPACE ${package}:: FILE ${package}-${name}-targets.cmake
          DESTINATION ${cmake_dir}/${package})
endfunction()

function(install_cmake_package package version compatibility)
  configure_file(${package}-config.cmake.in ${package}-config.cmake @ONLY)
  write_basic_package_version_file(${package}-config-version.cmake
                                   VERSION ${version} COMPATIBILITY ${compatibility})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}-config.cmake
                ${CMAKE_CURRENT_BINARY_DIR}/${package}-config-version.cmake
          DESTINATION ${cmake_dir}/${package})
endfunction()

function(install_pkg_config name)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Each MPI names its pkg-config file differently, so ours spell out the one that this build uses.
# The macros keep mpi.h from needing the library of MPI's removed C++ bindings.
set(mpi_cflags ${MPI_C_INCLUDE_DIRS})
list(TRANSFORM mpi_cflags PREPEND -I)
string(JOIN " " mpi_cflags ${mpi_cflags} -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX)
string(JOIN " " mpi_libs ${MPI_C_LIBRARIES})

configure_file(system-mpi.cmake.in system-mpi.cmake @ONLY)
set(system_mpi ${CMAKE_CURRENT_BINARY_DIR}/system-mpi.cmake)

# Compiled modules suit only the compiler that made them, so their folder names it.
string(REGEX MATCH "^[0-9]+" fortran_major "${CMAKE_Fortran_COMPILER_VERSION}")
set(fortran_compiler ${CMAKE_Fortran_COMPILER_ID}-${fortran_major})
set(fortran_modules perdure/fortran/${fortran_compiler})
set(fortran_source ${CMAKE_INSTALL_DATADIR}/perdure/fortran)
file(RELATIVE_PATH package_to_fortran_source ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/perdure
     ${CMAKE_INSTALL_FULL_DATADIR}/perdure/fortran)

set(headers ${PROJECT_SOURCE_DIR}/include)

if(TARGET perdure)
  install_library(perdure AS perdure::perdure)
  install_cmake_package(perdure ${PROJECT_VERSION} SameMajorVersion)
  install_pkg_config(perdure)
  install(DIRECTORY ${headers}/perdure TYPE INCLUDE PATTERN "*mpi*" EXCLUDE)
endif()

if(TARGET perdure_mpi)
  install_library(perdure_mpi AS perdure::mpi NEEDS perdure::perdure perdure::system_mpi)
  install(FILES ${system_mpi} DESTINATION ${cmake_dir}/perdure)
  install(DIRECTORY ${headers}/perdure TYPE INCLUDE FILES_MATCHING PATTERN "*mpi*")
  install_pkg_config(perdure-mpi)
endif()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/bindings/fortran/ DESTINATION ${fortran_source}
        PATTERN CMakeLists.txt EXCLUDE)
configure_file(perdure-fortran.cmake.in perdure-fortran.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/perdure-fortran.cmake DESTINATION ${cmake_dir}/perdure)

if(TARGET perdure_fortran)
  install_library(perdure_fortran AS perdure::fortran NEEDS perdure::perdure)
  target_include_directories(perdure_fortran INTERFACE
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}/${fortran_modules}>)
  install(DIRECTORY $<TARGET_PROPERTY:perdure_fortran,Fortran_MODULE_DIRECTORY>/
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/${fortran_modules})
  install_pkg_config(perdure-fortran)
endif()

if(TARGET perdure_fortran_mpi)
  install_library(perdure_fortran_mpi AS perdure::fortran_mpi
                  NEEDS perdure::fortran MPI::MPI_Fortran)
  install_pkg_config(perdure-fortran-mpi)
endif()

if(TARGET veloc_client)
  install_library(veloc_client AS veloc::client NEEDS perdure::system_mpi)
  install(FILES ${system_mpi} DESTINATION ${cmake_dir}/veloc)
  install_cmake_package(veloc ${veloc_version} SameMajorVersion)
  install_pkg_config(veloc)
  install(FILES ${headers}/veloc.h ${headers}/veloc.hpp TYPE INCLUDE)
  install(DIRECTORY ${headers}/veloc TYPE INCLUDE)
endif()

foreach(plugin perdure_cuda_plugin perdure_hdf5_plugin perdure_ranks_plugin perdure_s3_plugin
               perdure_ucx_plugin perdure_hwloc_plugin perdure_recorder_plugin)
  if(TARGET ${plugin})
    set_run_path(${plugin} "$ORIGIN/..")
    install(TARGETS ${plugin} DESTINATION ${CMAKE_INSTALL_LIBDIR}/perdure)
  endif()
endforeach()

foreach(program perdure_cli perdured perdure_fabric_cli perdure_profile_cli
                veloc_backend perdure_heat perdure_bench
                perdure_bench_veloc perdure_workloads)
  if(TARGET ${program})
    set_run_path(${program} "$ORIGIN/${bin_to_lib}")
    install(TARGETS ${program})
  endif()
endforeach()

if(TARGET perdure_fabric_cli)
  # It names the program by its whole path, so it is made for the prefix that is installed to.
  install(CODE "
    set(CMAKE_INSTALL_FULL_BINDIR ${CMAKE_INSTALL_BINDIR})
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    set(unit \"\${CMAKE_INSTALL_PREFIX}/lib/systemd/system/perdure-fabric.service\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/perdure-fabric.service.in\"
                   \"\$ENV{DESTDIR}\${unit}\" @ONLY)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${unit}\")")
endif()

install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME perdure)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  include(Debian.cmake)
endif()
