# Include paths for the public headers, and for the bindings' own, as "c/group_adapter.hpp".
add_library(perdure_binding_headers INTERFACE)
target_include_directories(perdure_binding_headers INTERFACE
                           ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

# perdure_c_library(TARGET sources...): a shared library that exports only perdure_* functions.
function(perdure_c_library target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/c/exports.map)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                        LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  if(NOT PERDURE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

add_subdirectory(c)
if(MPI_FOUND)
  add_subdirectory(mpi)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/veloc/CMakeLists.txt)
    add_subdirectory(veloc)
  endif()
endif()
if(PERDURE_HAS_FORTRAN)
  add_subdirectory(fortran)
endif()
