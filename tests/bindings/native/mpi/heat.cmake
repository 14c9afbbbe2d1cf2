# Checks that the heat solver's result depends neither on the rank count nor on a restart.

file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER}/staging)
set(ENV{PERDURE_STAGING_DIR} ${FOLDER}/staging)

# Sets `output` to what the solver printed, without the time.
function(run_heat store ranks)
  set(ENV{PERDURE_PERSISTENT} ${FOLDER}/${store})
  execute_process(COMMAND ${MPIEXEC} ${RANKS_FLAG} ${ranks} ${HEAT} ${ARGN}
                  OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE " seconds [0-9.]+" "" printed "${printed}")
  set(output "${printed}" PARENT_SCOPE)
endfunction()

function(expect_same actual expected)
  if(NOT actual STREQUAL expected)
    message(FATAL_ERROR "expected:\n${expected}\nbut got:\n${actual}")
  endif()
endfunction()

run_heat(plain 1 --size 50 --steps 30 --every 0 --output ${FOLDER}/plain.raw)
set(finished "${output}")
string(REGEX REPLACE "checksum [0-9a-f]+" "checksum HEX" form "${finished}")
expect_same("${form}" "finished step 30 checksum HEX\n")

run_heat(resumed 3 --size 50 --steps 25 --every 10 --two-phase)
run_heat(resumed 3 --size 50 --steps 30 --every 10 --output ${FOLDER}/resumed.raw)
expect_same("${output}" "resumed at step 20\ncheckpoint at step 30\n${finished}")
file(SHA256 ${FOLDER}/plain.raw plain_grid)
file(SHA256 ${FOLDER}/resumed.raw resumed_grid)
expect_same(${resumed_grid} ${plain_grid})

# A checkpoint of 4 ranks finishes on any other number, and so does one of a single rank.
run_heat(four 4 --size 50 --steps 25 --every 10)
run_heat(one 1 --size 50 --steps 25 --every 10)
foreach(restart "four;1" "four;3" "four;6" "one;4")
  run_heat(${restart} --size 50 --steps 30 --every 0 --output ${FOLDER}/elastic.raw)
  expect_same("${output}" "resumed at step 20\n${finished}")
  file(SHA256 ${FOLDER}/elastic.raw elastic_grid)
  expect_same(${elastic_grid} ${plain_grid})
  file(REMOVE ${FOLDER}/elastic.raw)
endforeach()

# More ranks than rows.
run_heat(tiny 1 --size 2 --steps 3 --every 0)
set(finished "${output}")
run_heat(tiny 3 --size 2 --steps 3 --every 2)
expect_same("${output}" "checkpoint at step 2\n${finished}")
run_heat(tiny 1 --size 2 --steps 3 --every 0)
expect_same("${output}" "resumed at step 2\n${finished}")

file(REMOVE_RECURSE ${FOLDER})
