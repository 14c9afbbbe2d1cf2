! What the Fortran fragments of the manual take for granted. Each becomes a subroutine.
module manual
  use, intrinsic :: iso_c_binding, only: c_loc
  use, intrinsic :: iso_fortran_env, only: int8, real64
  use perdure
  implicit none

  type :: atom
    real(real64) :: position(3)
  end type

  type(perdure_checkpointer) :: run
  type(perdure_stored) :: stored
  type(atom), target :: atoms(100)
  class(perdure_serializable), allocatable, target :: mesh
  real(real64), allocatable, target :: particles(:, :)
  integer :: n, first, steps, stat
  logical :: found
  character(200) :: message
  external :: advance, make_particles

contains

  include "examples.inc"
end module
