add_subdirectory(perdured)

# The work is done in the libraries, so optimising the verbs further would only slow the build.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)
add_subdirectory(shell)
add_subdirectory(perdure)
if(TARGET perdure_redfish)
  add_subdirectory(perdure-fabric)
endif()
if(TARGET perdure_events)
  add_subdirectory(perdure-profile)
endif()
