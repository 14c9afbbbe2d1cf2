! Compiled with each of several things as ARRAY.
subroutine refused(run)
  use perdure
  implicit none
  type(perdure_checkpointer), intent(in) :: run
  real, target, save :: is_target(3)
  real, save :: is_plain(3)
  real, parameter :: is_constant(3) = 0

  call run%protect("cells", ARRAY)
end subroutine refused
