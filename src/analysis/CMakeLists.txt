# Profiles. The parts that compare results are declared one folder up.
if(NOT (SQLite3_FOUND AND YAML_FOUND))
  message(STATUS "Leaving out perdure profile and stagger: they need SQLite and yaml-cpp")
  return()
endif()

perdure_part(analysis/events PUBLIC perdure_base)

# What `perdure profile record` preloads, and the reader of what that writes.
perdure_part(analysis/recording PUBLIC perdure_events)
add_subdirectory(recording/preload)

# Other tools' traces.
perdure_part(analysis/traces PUBLIC perdure_events PRIVATE PkgConfig::ISAL)

# The index.
perdure_part(analysis/profile PUBLIC perdure_events
             PRIVATE perdure_database perdure_kernels perdure_recording perdure_traces)

# Comparing runs.
perdure_part(analysis/variation PUBLIC perdure_profile)

# Planning which jobs run together.
perdure_part(analysis/stagger PUBLIC perdure_profile)
