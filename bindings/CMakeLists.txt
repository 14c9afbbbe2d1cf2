# Include paths for the public headers, and for the bindings' own, as "c/group_adapter.hpp".
add_library(perdure_binding_headers INTERFACE)
target_include_directories(perdure_binding_headers INTERFACE
                           ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

add_subdirectory(c)
if(MPI_FOUND)
  add_subdirectory(mpi)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/veloc/CMakeLists.txt)
    add_subdirectory(veloc)
  endif()
endif()
