add_library(perdure_group_adapter STATIC group_adapter.cpp)
target_link_libraries(perdure_group_adapter PUBLIC perdure_binding_headers perdure_client)

perdure_c_library(perdure
  api_checkpoint.cpp api_far.cpp api_files.cpp api_heap.cpp api_models.cpp api_open.cpp api_pool.cpp
  api_protect.cpp api_restore.cpp api_table.cpp array_region.cpp boundary.cpp file_area.cpp
  file_restore.cpp layout.cpp region_table.cpp selection.cpp serialized_region.cpp series_handle.cpp)
add_library(perdure::perdure ALIAS perdure)
target_link_libraries(perdure PRIVATE perdure_classes perdure_elastic perdure_far perdure_files
                      perdure_group_adapter perdure_live perdure_models perdure_tables)
target_include_directories(perdure INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
