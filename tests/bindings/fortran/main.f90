program main
  use calls_test, only: test_calls
  use checks
  use perdure
  use protect_test, only: test_protect
  implicit none
  type(perdure_checkpointer) :: run

  call make_folder()
  if (command_argument_count() > 0) then
    call open_series(run, "stops")
    call finish(owns_folder=.true.)
    call run%unprotect("none")
    print '(a)', "went on"
  else
    call test_protect()
    call test_calls()
    call finish(owns_folder=.true.)
  end if
end program main
