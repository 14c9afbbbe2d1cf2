add_executable(perdure_serial_example serial.c)
target_link_libraries(perdure_serial_example PRIVATE perdure::perdure)
set_target_properties(perdure_serial_example PROPERTIES OUTPUT_NAME perdure-serial-example)

if(TARGET perdure::mpi)
  add_executable(perdure_heat heat/main.cpp heat/arguments.cpp heat/plate.cpp)
  target_link_libraries(perdure_heat PRIVATE perdure::mpi)
  set_target_properties(perdure_heat PROPERTIES OUTPUT_NAME perdure-heat)
endif()
