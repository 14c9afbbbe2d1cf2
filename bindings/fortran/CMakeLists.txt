set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)

function(perdure_fortran_library name source)
  string(REPLACE _ - file_name perdure-${name})
  add_library(perdure_${name} SHARED ${source})
  add_library(perdure::${name} ALIAS perdure_${name})
  set_target_properties(perdure_${name} PROPERTIES OUTPUT_NAME ${file_name}
                        VERSION ${PROJECT_VERSION} SOVERSION 0 Fortran_MODULE_DIRECTORY ${modules})
  target_include_directories(perdure_${name} PUBLIC $<BUILD_INTERFACE:${modules}>)
endfunction()

perdure_fortran_library(fortran perdure.F90)
target_link_libraries(perdure_fortran PUBLIC perdure)
# Threads may mark at once, so no local array may become static.
target_compile_options(perdure_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-frecursive>)

if(TARGET perdure_mpi)
  perdure_fortran_library(fortran_mpi perdure_mpi.F90)
  target_link_libraries(perdure_fortran_mpi PUBLIC perdure_fortran PRIVATE perdure_mpi)
endif()
