# Compiler settings, and the functions that declare this project's targets.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installation, so the library finds perdured in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Most of a file's time goes into the same library templates, so batches build three times as fast.
# Names must therefore be unique within a target, even in unnamed namespaces. An editor's index
# wants -DCMAKE_UNITY_BUILD=OFF.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()

find_program(PERDURE_CCACHE ccache)
if(PERDURE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER ${PERDURE_CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${PERDURE_CCACHE})
endif()

# For C and C++ alone: Fortran has options of its own.
function(add_c_options)
  list(TRANSFORM ARGN REPLACE "^.+$" "$<$<COMPILE_LANGUAGE:C,CXX>:\\0>")
  add_compile_options(${ARGN})
endfunction()

add_c_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # In a batch, another file's names look global, and each file looks like a header.
  add_c_options(-Wshadow=local)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises both inside std::string and std::optional, on correct code.
  add_c_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(PERDURE_WERROR)
  add_c_options(-Werror)
endif()
if(PERDURE_SANITIZE)
  add_compile_options(-fsanitize=${PERDURE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PERDURE_SANITIZE})
  # These checks of every pointer take a third of the build, and a bad one crashes anyway.
  add_c_options(-fno-sanitize=alignment,null,object-size,pointer-overflow,vptr)
endif()

# perdure_part(FOLDER [PUBLIC libs...] [PRIVATE libs...])
#
# Declares the static library perdure_<last component> from the sources in src/FOLDER. Each part
# has an include root of its own that holds that folder alone, so including a header of a part
# that is not listed as a dependency fails to compile.
function(perdure_part folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  cmake_path(GET folder FILENAME name)
  cmake_path(GET folder PARENT_PATH parent)
  set(root ${PROJECT_BINARY_DIR}/parts/${name})
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${root}/${folder} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
  add_library(perdure_${name} STATIC ${sources})
  target_include_directories(perdure_${name} PUBLIC ${root})
  target_link_libraries(perdure_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# perdure_assets(TARGET HEADER FILES...)
#
# Gives the target a header in which each file is a string, such as assets::page_html.
function(perdure_assets target header)
  set(text "#pragma once\n#include <string_view>\nnamespace assets {\n")
  foreach(path IN LISTS ARGN)
    file(READ ${path} content)
    cmake_path(GET path FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    string(APPEND text "inline constexpr std::string_view ${name} = R\"asset(${content})asset\";\n")
  endforeach()
  string(APPEND text "}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/assets/${header} CONTENT "@text@" @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/assets)
endfunction()

# perdure_plugin(NAME SOURCES files... EXPORTS map LINK libs...)
#
# Declares perdure_<NAME>_plugin, which is built where find_plugin looks for it.
function(perdure_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORTS" "SOURCES;LINK")
  set(target perdure_${name}_plugin)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS})
  add_library(${target} MODULE ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LINK})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  if(NOT PERDURE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES
                        OUTPUT_NAME perdure-${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/perdure
                        LINK_DEPENDS ${exports})
endfunction()
