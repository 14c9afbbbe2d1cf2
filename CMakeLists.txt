cmake_minimum_required(VERSION 3.22)
project(perdure VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Checkpoint and restart at memory speed")

option(PERDURE_BUILD_TESTS "Build the tests" OFF)
option(PERDURE_FORTRAN "Build the Fortran modules, if there is a compiler for them" ON)
option(PERDURE_PYTHON "Build the Python module, as pip has it done" OFF)
option(PERDURE_WERROR "Treat compiler warnings as errors" OFF)
set(PERDURE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Fortran.cmake)

add_subdirectory(src)
foreach(folder bindings apps examples bench packaging)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(PERDURE_PYTHON)
  add_subdirectory(bindings/python)
endif()

if(PERDURE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
