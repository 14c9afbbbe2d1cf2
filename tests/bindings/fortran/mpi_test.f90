! With `use mpi`, on three ranks: what they write, two of them restore.

program across_ranks
  use checks
  use mpi
  use perdure_mpi
  implicit none
  type(perdure_checkpointer) :: run
  integer, target :: step
  integer, allocatable, target :: particles(:, :)
  integer :: me, pair, failure

  call perdure_open(run, "ranks", MPI_COMM_WORLD, stat=stat, errmsg=errmsg)
  call check_failed(perdure_error_wrong_state, "MPI_Init")
  call MPI_Init(failure)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, failure)
  call MPI_Comm_split(MPI_COMM_WORLD, merge(0, MPI_UNDEFINED, me < 2), me, pair, failure)
  if (me == 0) call make_folder()
  call MPI_Bcast(folder, len(folder), MPI_CHARACTER, 0, MPI_COMM_WORLD, failure)

  call write_on_three()
  if (me < 2) then
    call restore_on_two()
  else
    call perdure_open(run, "ranks", pair, options(), stat, errmsg)
    call check_failed(perdure_error_invalid_argument, "MPI_COMM_NULL")
  end if
  call MPI_Finalize(failure)
  call finish(owns_folder=me == 0)

contains

  ! The ranks have 0, 2 and 4 particles, each of three numbers, which count up through them all.
  subroutine write_on_three()
    integer :: i

    step = 7
    particles = reshape([(3*me*(me - 1) + i, i=1, 6*me)], [3, 2*me])
    call perdure_open(run, "ranks", MPI_COMM_WORLD, options())
    call run%protect("step", step, perdure_replicated)
    call run%protect("particles", particles, perdure_list)
    call run%checkpoint(step)
    call run%close()
  end subroutine write_on_three

  subroutine restore_on_two()
    type(perdure_stored) :: stored
    integer :: writers, i

    step = 0
    call perdure_open(run, "ranks", pair, options())
    call run%select()
    call run%stored_ranks(writers)
    call run%stored_find("particles", stored)
    call check(writers == 3 .and. stored%is_list, "three ranks wrote a list")
    call check(all([stored%shape, stored%global, stored%offset] == [3, 3, 3, 6, 1, 1 + 3*me]), &
               "each rank is offered an even share, along the last dimension")

    deallocate (particles)
    allocate (particles(3, merge(1, 5, me == 0)))
    call run%protect("step", step, perdure_replicated)
    call run%protect("particles", particles, perdure_list)
    call run%choose_range("particles", 1 + me, size(particles, 2))
    call run%restore()
    call check(step == 7, "a replicated scalar comes back")
    call check(all([particles] == [(3*me + i, i=1, size(particles))]), "a chosen range comes back")
    call run%close()
  end subroutine restore_on_two

end program across_ranks
