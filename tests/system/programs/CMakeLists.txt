# The programs that the tests in the folder above drive.
add_executable(array_reader array_reader.cpp)
target_link_libraries(array_reader PRIVATE perdure_arrays)
set_target_properties(array_reader PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(far_job far_job.cpp)
target_link_libraries(far_job PRIVATE perdure::perdure Threads::Threads)
set_target_properties(far_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

if(TARGET perdure_drivers)
  add_executable(driver_console driver_console.cpp)
  target_link_libraries(driver_console PRIVATE perdure_drivers)
  set_target_properties(driver_console PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()

if(TARGET perdure_recording)
  add_executable(recording_dump recording_dump.cpp)
  target_link_libraries(recording_dump PRIVATE perdure_recording)
  add_executable(recorded_io recorded_io.c)
  target_include_directories(recorded_io PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(recorded_io PRIVATE Threads::Threads)
  add_library(serial_mpi MODULE serial_mpi.c)
  set(for_recording recording_dump recorded_io serial_mpi)
  if(MPI_FOUND)
    add_executable(recorded_mpi recorded_mpi.c)
    add_library(recorded_mpi_module MODULE recorded_mpi.c)
    target_link_libraries(recorded_mpi PRIVATE MPI::MPI_C ${if_mpich})
    target_link_libraries(recorded_mpi_module PRIVATE MPI::MPI_C)
    list(APPEND for_recording recorded_mpi recorded_mpi_module)
  endif()
  set_target_properties(${for_recording} PROPERTIES PREFIX ""
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()

if(NOT TARGET perdure::mpi OR NOT TARGET veloc::client)
  return()
endif()

add_executable(scripted_job scripted_job.cpp)
target_link_libraries(scripted_job PRIVATE perdure::mpi)

add_executable(fragile_job fragile_job.cpp)
target_link_libraries(fragile_job PRIVATE perdure::mpi veloc::client)

add_executable(stepping_job stepping_job.cpp)
target_link_libraries(stepping_job PRIVATE perdure::mpi veloc::client)

add_executable(regions_job regions_job.c)
target_link_libraries(regions_job PRIVATE perdure::mpi)

add_executable(veloc_job veloc_job.c)
target_link_libraries(veloc_job PRIVATE veloc::client)

add_executable(scripted_veloc_job scripted_veloc_job.cpp)
target_link_libraries(scripted_veloc_job PRIVATE veloc::client)

foreach(job fragile_job regions_job scripted_job stepping_job veloc_job scripted_veloc_job)
  target_link_libraries(${job} PRIVATE ${if_mpich})
  set_target_properties(${job} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

add_library(note_broadcasts MODULE note_broadcasts.c)
target_link_libraries(note_broadcasts PRIVATE MPI::MPI_C)
set_target_properties(note_broadcasts PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
