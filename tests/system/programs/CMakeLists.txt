# The programs that the tests in the folder above drive.
if(NOT TARGET perdure::mpi OR NOT TARGET veloc::client)
  return()
endif()

add_executable(scripted_job scripted_job.cpp)
target_link_libraries(scripted_job PRIVATE perdure::mpi)

add_executable(fragile_job fragile_job.cpp)
target_link_libraries(fragile_job PRIVATE perdure::mpi veloc::client)

add_executable(veloc_job veloc_job.c)
target_link_libraries(veloc_job PRIVATE veloc::client)

set_target_properties(fragile_job scripted_job veloc_job PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
