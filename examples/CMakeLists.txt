add_executable(perdure_serial_example serial.c)
target_link_libraries(perdure_serial_example PRIVATE perdure::perdure)
set_target_properties(perdure_serial_example PROPERTIES OUTPUT_NAME perdure-serial-example)

if(TARGET perdure::mpi)
  add_executable(perdure_heat heat/main.cpp heat/arguments.cpp heat/plate.cpp)
  target_link_libraries(perdure_heat PRIVATE perdure::mpi)
  set_target_properties(perdure_heat PROPERTIES OUTPUT_NAME perdure-heat)

  add_executable(perdure_nbody nbody.cpp)
  target_link_libraries(perdure_nbody PRIVATE perdure::mpi)
  set_target_properties(perdure_nbody PROPERTIES OUTPUT_NAME perdure-nbody)
endif()

if(TARGET perdure::fortran_mpi AND MPI_Fortran_HAVE_F08_MODULE)
  add_executable(perdure_heat_fortran heat.f90)
  target_link_libraries(perdure_heat_fortran PRIVATE perdure::fortran_mpi MPI::MPI_Fortran)
  set_target_properties(perdure_heat_fortran PROPERTIES OUTPUT_NAME perdure-heat-fortran)
endif()

add_subdirectory(lammps)
add_subdirectory(workloads)

if(OPENSSL_VERSION VERSION_GREATER_EQUAL 3 AND TARGET OpenSSL::Crypto)
  add_library(perdure_encrypt MODULE encrypt.c)
  target_include_directories(perdure_encrypt PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(perdure_encrypt PRIVATE OpenSSL::Crypto)
  set_target_properties(perdure_encrypt PROPERTIES OUTPUT_NAME perdure-encrypt PREFIX "")
endif()
