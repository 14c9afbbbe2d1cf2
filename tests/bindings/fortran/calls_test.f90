! Each of the other calls reaches the library with its arguments.

module calls_test
  use, intrinsic :: iso_fortran_env, only: int8, int64, real64
  use checks
  use perdure
  implicit none
  private
  public :: test_calls

  type, extends(perdure_serializable) :: history
    integer, allocatable :: entries(:)
    logical :: is_broken = .false.
  contains
    procedure :: save => save_history, load => load_history
  end type history

  type(perdure_checkpointer) :: run
  integer, target :: step
  integer(int64) :: number
  logical :: found

contains

  subroutine test_calls()
    call opening_reports_through_stat()
    call versions_are_chosen_and_rejected()
    call regions_are_added_and_read()
    call only_marked_elements_are_copied()
    call serializers_run()
    call files_come_back()
    call a_run_is_checked_against_a_reference()
  end subroutine test_calls

  subroutine a_run_is_checked_against_a_reference()
    type(perdure_options) :: given
    type(perdure_comparison) :: so_far

    call open_series(run, "checked")
    call run%protect("step", step)
    step = 7
    call run%checkpoint(1)
    call run%checkpoint(3)
    call run%check_reference(so_far, stat, errmsg)
    call check_failed(perdure_error_wrong_state, "reference")
    call run%close()

    given = options()
    call given%set("persistent", folder//"/second")
    call given%set("reference", folder//"/store")
    call perdure_open(run, "checked", given)
    call run%protect("step", step)
    call run%checkpoint(1)
    call run%checkpoint(2)
    step = 8
    call run%checkpoint(3)
    call run%check_reference(so_far)
    call check(so_far%verdict == perdure_verdict_different .and. so_far%version == 3 .and. &
               so_far%region == "step", "it leaves where it differs")
    call check(so_far%agreed_through == 1 .and. so_far%compared == 2 .and. so_far%skipped == 1, &
               "the versions before are counted")
    call run%close()
  end subroutine a_run_is_checked_against_a_reference

  subroutine opening_reports_through_stat()
    type(perdure_options) :: given

    call run%checkpoint(1, stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_invalid_argument, "checkpointer")
    given = options()
    call given%set("mode", "fast")
    call perdure_open(run, "opening", given, stat, errmsg)
    call check_failed(perdure_error_invalid_argument, "fast")
    given = options()
    call given%set_file(folder//"/none.ini")
    call perdure_open(run, "opening", given, stat, errmsg)
    call check(stat < 0 .and. index(errmsg, "none.ini") > 0, "the settings file is read")
    given = options()
    call given%set_owner(-1)
    call perdure_open(run, "opening", given, stat, errmsg)
    call check_failed(perdure_error_invalid_argument, "owner")

    call given%set_owner(5)
    errmsg = "untouched"
    call perdure_open(run, "opening", given, stat, errmsg)
    call check(stat == 0 .and. errmsg == "untouched", "success leaves errmsg alone")
    call perdure_open(run, "again", options(), stat, errmsg)
    call check_failed(perdure_error_wrong_state, "already open")
    call run%checkpoint(1)
    call run%close()
    call run%close()
    call open_series(run, "opening")
    call run%restore(found=found, number=number, stat=stat)
    call check(stat == 0 .and. .not. found .and. number == -1, "another owner has no checkpoint")
    call run%release()
    call check(verify(trim(perdure_version()), "0123456789.") == 0, "the version is a number")
  end subroutine opening_reports_through_stat

  subroutine versions_are_chosen_and_rejected()
    integer(int64), parameter :: large = 2_int64**40
    integer, target :: other
    integer :: level
    logical :: earlier_failure

    call open_series(run, "versions")
    call run%protect("step", step)
    call run%protect("other", other)
    other = 1
    step = 1
    call run%checkpoint(step, earlier_failure)
    step = 2
    call run%start(large)
    call run%fence()
    call run%checkpoint(2.5, stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_invalid_argument, "must be an integer")
    call run%wait(level, stat)
    call run%wait(level)
    call check(level >= perdure_level_staged .and. .not. earlier_failure, "wait gives a level")
    call check(.not. run%due(), "no checkpoint is due so soon")

    other = 0
    call run%restore_only(["step "], 1, found, number)
    call check(found .and. number == 1 .and. step == 1 .and. other == 0, "one region comes back")
    call run%restore(perdure_newest, number=number)
    call check(number == large .and. step == 2 .and. other == 1, "the newest comes back")
    call run%reject("it has diverged")
    call run%restore(number=number)
    call check(number == 1, "a rejected version is passed over")
    call run%close()
  end subroutine versions_are_chosen_and_rejected

  subroutine regions_are_added_and_read()
    real(real64) :: doubled(2, 2), too_few(3)
    real(real64), target :: other_shape(4, 1)
    integer(int64) :: other_type(2, 2)
    type(perdure_stored) :: stored

    doubled = reshape([1, 2, 3, 4], [2, 2])
    call open_series(run, "adds")
    call run%protect("step", step)
    call run%begin(1)
    call run%add("step")
    call run%add_buffer("doubled", 2*doubled)
    call run%commit()
    call run%begin(2)
    call run%add_all()
    call run%abort()

    call run%select(number=number)
    call run%read("doubled", doubled)
    call check(number == 1 .and. doubled(1, 2) == 6, "an expression is added, and read back")
    call run%read("doubled", other_type, stat, errmsg)
    call check_failed(perdure_error_mismatch, "another type")
    call run%read("doubled", too_few, stat, errmsg)
    call check_failed(perdure_error_mismatch, "32 bytes")
    call run%stored_find("none", stored, found)
    call check(.not. found, "a region may be looked for")
    call run%protect("doubled", other_shape)
    call run%restore(stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_mismatch, "in C's order")
    call run%close()
  end subroutine regions_are_added_and_read

  subroutine only_marked_elements_are_copied()
    integer, parameter :: per_mib = 2**17
    real(real64), allocatable, target :: cells(:)
    integer :: version

    allocate (cells(3*per_mib), source=0.0_real64)
    call open_series(run, "marks")
    call run%protect("cells", cells)
    call run%expect_marks("cells")
    do version = 1, 4
      call run%checkpoint(version)
      call run%wait()
    end do
    cells = 1
    call run%mark_changed("cells", cells, per_mib, 1)
    call run%checkpoint(5)
    call run%mark_changed("cells", cells, size(cells), 2, stat, errmsg)
    call check_failed(perdure_error_invalid_argument, "cannot mark 2 elements")
    call run%restore()
    call check(cells(per_mib) == 1 .and. cells(per_mib + 1) == 0, "elements count from 1")
    call run%close()
  end subroutine only_marked_elements_are_copied

  subroutine serializers_run()
    type(history), target :: past

    past%entries = [3, 1, 4]
    call open_series(run, "serialized")
    call run%protect_serialized("past", past)
    call run%checkpoint(1)
    past%entries = [0]
    call run%restore()
    call check(size(past%entries) == 3 .and. sum(past%entries) == 8, "a serializer's state returns")
    past%is_broken = .true.
    call run%restore(stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_mismatch, "its load refused it")
    call run%checkpoint(2, stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_other, "its save gave no bytes")
    call run%release()
  end subroutine serializers_run

  subroutine save_history(self, bytes, ok)
    class(history), intent(in) :: self
    integer(int8), allocatable, intent(out) :: bytes(:)
    logical, intent(inout) :: ok

    bytes = transfer(self%entries, [0_int8])
    ok = .not. self%is_broken
  end subroutine save_history

  subroutine load_history(self, bytes, ok)
    class(history), intent(inout) :: self
    integer(int8), intent(in) :: bytes(:)
    logical, intent(inout) :: ok

    self%entries = transfer(bytes, [0])
    ok = .not. self%is_broken
  end subroutine load_history

  subroutine files_come_back()
    character(:), allocatable :: lent
    integer :: unit

    call open_series(run, "files")
    call run%files_restore(lent, found=found)
    call check(.not. found .and. lent == "", "there is no folder without a checkpoint")
    open (newunit=unit, file=folder//"/input")
    close (unit)
    call run%begin(1)
    call run%files_add(folder//"/input")
    call run%files_folder(lent)
    open (newunit=unit, file=lent//"/state", form="unformatted")
    write (unit) 42
    close (unit)
    call run%commit()

    call run%files_restore(lent)
    open (newunit=unit, file=lent//"/state", form="unformatted", status="old")
    read (unit) step
    close (unit)
    call check(step == 42, "a file comes back")
    call run%files_restore_all(lent, by_rank=.true.)
    inquire (file=lent//"/0/input", exist=found)
    call check(found, "files are arranged by rank")
    call run%files_discard()
    inquire (file=lent//"/0/input", exist=found)
    call check(.not. found, "files are discarded")
    call run%files_restore_from(lent, [1], stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_invalid_argument, "not by 1")
    call run%close()
  end subroutine files_come_back

end module calls_test
