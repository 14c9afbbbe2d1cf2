add_subdirectory(perdure)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/perdured/CMakeLists.txt)
  add_subdirectory(perdured)
endif()
