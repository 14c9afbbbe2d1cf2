! A 2-D heat solver that can be killed at any moment, and resumes to the same bits on any number of
! ranks. Each rank has some columns of the plate, with a ring of ghost cells around them.
!
!     mpirun perdure-heat-fortran [STEPS [EVERY [SIZE]]]

program heat
  use, intrinsic :: iso_fortran_env, only: int64, output_unit, real64
  use mpi_f08
  use perdure_mpi
  implicit none

  type(perdure_checkpointer) :: state
  integer, target :: step
  real(real64), allocatable, target :: grid(:, :)
  integer :: steps, every, n, me, ranks, first, last, provided
  logical :: resumed

  ! Perdure has threads of its own, though they never call MPI.
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  steps = argument(1, default=1000)
  every = argument(2, default=100)
  n = argument(3, default=256)
  first = first_column(me)
  last = first_column(me + 1) - 1
  call start_plate()

  call perdure_open(state, "heat", MPI_COMM_WORLD)
  call state%protect("step", step, perdure_replicated)
  call state%protect("grid", grid, perdure_box(global=[n, n], offset=[1, first], ghosts=[1, 1]))
  call state%restore(found=resumed)
  if (resumed) call announce("resumed")
  do while (step < steps)
    call advance()
    step = step + 1
    if (state%should_stop()) then
      call announce("suspending")
      call state%suspend(step)
      call MPI_Finalize()
      stop perdure_exit_suspended, quiet=.true.
    end if
    if (mod(step, every) /= 0) cycle
    call state%checkpoint(step)
    call announce("checkpoint")
  end do
  call state%close()

  call print_checksum()
  call MPI_Finalize()

contains

  integer function argument(place, default)
    integer, intent(in) :: place, default
    character(32) :: text
    integer :: failure

    argument = default
    if (command_argument_count() < place) return
    call get_command_argument(place, text)
    read (text, '(i32)', iostat=failure) argument
    if (failure /= 0 .or. argument < 1 .or. command_argument_count() > 3) then
      error stop "usage: mpirun perdure-heat-fortran [STEPS [EVERY [SIZE]]], each from 1 up"
    end if
  end function argument

  integer function first_column(of_rank)
    integer, intent(in) :: of_rank

    first_column = 1 + of_rank*(n/ranks) + min(of_rank, mod(n, ranks))
  end function first_column

  ! Cold, but for the top edge and a rough pattern that makes every cell change at every step.
  subroutine start_plate()
    integer :: i, j

    step = 0
    allocate (grid(0:n + 1, first - 1:last + 1), source=0.0_real64)
    grid(0, :) = 100
    do concurrent(i=1:n, j=first:last)
      grid(i, j) = mod(7*i + 13*j, 101)
    end do
  end subroutine start_plate

  subroutine advance()
    integer :: left, right

    if (last < first) return
    left = merge(me - 1, MPI_PROC_NULL, first > 1)
    right = merge(me + 1, MPI_PROC_NULL, last < n)
    call pass_column(first, left, last + 1, right)
    call pass_column(last, right, first - 1, left)
    ! Assigning to a section keeps the array where it was protected.
    grid(1:n, first:last) = 0.2_real64*(grid(1:n, first:last) + &
                                        (grid(0:n - 1, first:last) + grid(2:, first:last)) + &
                                        (grid(1:n, :last - 1) + grid(1:n, first + 1:)))
  end subroutine advance

  subroutine pass_column(sent, receiver, received, sender)
    integer, intent(in) :: sent, receiver, received, sender

    call MPI_Sendrecv(grid(1:n, sent), n, MPI_DOUBLE_PRECISION, receiver, 0, &
                      grid(1:n, received), n, MPI_DOUBLE_PRECISION, sender, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine pass_column

  subroutine announce(event)
    character(*), intent(in) :: event

    if (me /= 0) return
    print '(a, " at step ", i0)', event, step
    flush (output_unit)
  end subroutine announce

  ! Each cell's bits are rotated by its place, so the result doesn't depend on who has the cell.
  subroutine print_checksum()
    integer(int64) :: mine, combined
    integer :: i, j

    mine = 0
    do j = first, last
      do i = 1, n
        mine = ieor(mine, ishftc(transfer(grid(i, j), mine), mod(i + 5*j, 61)))
      end do
    end do
    call MPI_Reduce(mine, combined, 1, MPI_INTEGER8, MPI_BXOR, 0, MPI_COMM_WORLD)
    if (me == 0) print '("finished step ", i0, " checksum ", z16.16)', step, combined
  end subroutine print_checksum

end program heat
