# Built by pip, which installs this build's programs and plug-ins into the package too.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE perdure_classes perdure_elastic perdure_far perdure_live
                      perdure_models perdure_tables)
# The package has no libperdure. From an archive, these C functions aren't exported.
add_library(perdure_c_pool STATIC ../c/api_pool.cpp ../c/boundary.cpp)
target_link_libraries(perdure_c_pool PUBLIC perdure_binding_headers PRIVATE perdure_base perdure_remote)
target_link_libraries(_native PRIVATE perdure_c_pool)
# PyTorch has its own fmt and C++ library, which must not take the place of ours, nor ours of its.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(nanobind-static PRIVATE -w)

set(programs perdure_cli perdured)
foreach(companion perdure_fabric_cli perdure_profile_cli)
  if(TARGET ${companion})
    list(APPEND programs ${companion})
  endif()
endforeach()
set(plugins)
foreach(name cuda hdf5 hwloc recorder s3 ucx)
  if(TARGET perdure_${name}_plugin)
    list(APPEND plugins perdure_${name}_plugin)
  endif()
endforeach()
add_custom_target(python_package DEPENDS _native ${programs} ${plugins})
install(TARGETS _native DESTINATION perdure COMPONENT python)
install(TARGETS ${programs} DESTINATION perdure/bin COMPONENT python)
install(TARGETS ${plugins} DESTINATION perdure/lib/perdure COMPONENT python)
