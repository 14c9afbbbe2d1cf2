! Prints how many times it has run.
program counter
  use perdure
  implicit none
  type(perdure_checkpointer) :: state
  integer, target :: runs = 0

  call perdure_open(state, "counter")
  call state%protect("runs", runs)
  call state%restore()
  runs = runs + 1
  call state%checkpoint(runs)
  call state%close()
  print '(i0)', runs
end program counter
