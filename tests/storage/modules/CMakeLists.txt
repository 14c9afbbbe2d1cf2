add_library(perdure_test_module MODULE scripted_module.c)
target_include_directories(perdure_test_module PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(perdure_test_module PROPERTIES
                      OUTPUT_NAME scripted-module PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                      C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(perdure_test_module PRIVATE -pedantic)

add_dependencies(test_modules perdure_test_module)
target_compile_definitions(test_modules PRIVATE
                           SCRIPTED_MODULE="$<TARGET_FILE:perdure_test_module>")
