! The functions of perdure.h and files.h.

  interface
    type(c_ptr) function c_version() bind(c, name="perdure_version")
      import
    end function
    type(c_ptr) function c_last_error() bind(c, name="perdure_last_error")
      import
    end function
    integer(c_status) function c_fail(status, message) bind(c, name="perdure_fail")
      import
      integer(c_int32_t), value :: status
      character(kind=c_char), intent(in) :: message(*)
    end function
    integer(c_status) function c_options_create(options) bind(c, name="perdure_options_create")
      import
      type(c_ptr), intent(out) :: options
    end function
    integer(c_status) function c_options_set(options, key, text) bind(c, name="perdure_options_set")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: key(*), text(*)
    end function
    integer(c_status) function c_options_set_file(options, path) &
      bind(c, name="perdure_options_set_file")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_status) function c_options_set_owner(options, owner) &
      bind(c, name="perdure_options_set_owner")
      import
      type(c_ptr), value :: options
      integer(c_int32_t), value :: owner
    end function
    integer(c_status) function c_open(name, options, handle) bind(c, name="perdure_open")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: handle
    end function
    integer(c_status) function c_close(handle) bind(c, name="perdure_close")
      import
      type(c_ptr), value :: handle
    end function
    integer(c_status) function c_protect(handle, name, address, bytes, layout) &
      bind(c, name="perdure_protect")
      import
      type(c_ptr), value :: handle, address
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: bytes
      type(c_layout), intent(in) :: layout
    end function
    integer(c_status) function c_protect_serialized(handle, name, serializer) &
      bind(c, name="perdure_protect_serialized")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(c_serializer), intent(in) :: serializer
    end function
    integer(c_status) function c_write(sink, bytes, count) bind(c, name="perdure_write")
      import
      type(c_ptr), value :: sink
      integer(c_int8_t), intent(in) :: bytes(*)
      integer(c_size_t), value :: count
    end function
    integer(c_status) function c_unprotect(handle, name) bind(c, name="perdure_unprotect")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_status) function c_expect_marks(handle, name) bind(c, name="perdure_expect_marks")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_status) function c_mark_changed(handle, name, offset, bytes) &
      bind(c, name="perdure_mark_changed")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: offset, bytes
    end function
    integer(c_status) function c_checkpoint(handle, version) bind(c, name="perdure_checkpoint")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
    end function
    integer(c_status) function c_begin(handle, version) bind(c, name="perdure_begin")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
    end function
    integer(c_status) function c_add(handle, name) bind(c, name="perdure_add")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_status) function c_add_all(handle) bind(c, name="perdure_add_all")
      import
      type(c_ptr), value :: handle
    end function
    integer(c_status) function c_add_buffer(handle, name, address, bytes, layout) &
      bind(c, name="perdure_add_buffer")
      import
      type(c_ptr), value :: handle, address
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: bytes
      type(c_layout), intent(in) :: layout
    end function
    integer(c_status) function c_commit(handle) bind(c, name="perdure_commit")
      import
      type(c_ptr), value :: handle
    end function
    integer(c_status) function c_abort(handle) bind(c, name="perdure_abort")
      import
      type(c_ptr), value :: handle
    end function
    integer(c_status) function c_start(handle, version) bind(c, name="perdure_start")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
    end function
    integer(c_status) function c_set_stream(handle, stream) bind(c, name="perdure_set_stream")
      import
      type(c_ptr), value :: handle, stream
    end function
    integer(c_status) function c_fence(handle) bind(c, name="perdure_fence")
      import
      type(c_ptr), value :: handle
    end function
    integer(c_status) function c_due(handle, due) bind(c, name="perdure_due")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(inout) :: due
    end function
    integer(c_status) function c_should_stop(handle, answer) bind(c, name="perdure_should_stop")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(inout) :: answer
    end function
    integer(c_status) function c_suspend(handle, version) bind(c, name="perdure_suspend")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
    end function
    integer(c_status) function c_wait(handle, level) bind(c, name="perdure_wait")
      import
      type(c_ptr), value :: handle
      integer(c_int32_t), intent(inout) :: level
    end function
    integer(c_status) function c_check_reference(handle, comparison) &
      bind(c, name="perdure_check_reference")
      import
      type(c_ptr), value :: handle
      type(c_comparison), intent(inout) :: comparison
    end function
    integer(c_status) function c_restore(handle, version, number) bind(c, name="perdure_restore")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
      integer(c_int64_t), intent(inout) :: number
    end function
    integer(c_status) function c_restore_only(handle, version, names, count, number) &
      bind(c, name="perdure_restore_only")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
      type(c_ptr), intent(in) :: names(*)
      integer(c_size_t), value :: count
      integer(c_int64_t), intent(inout) :: number
    end function
    integer(c_status) function c_choose_range(handle, name, first, count) &
      bind(c, name="perdure_choose_range")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: first, count
    end function
    integer(c_status) function c_reject(handle, reason) bind(c, name="perdure_reject")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: reason(*)
    end function
    integer(c_status) function c_select(handle, version, number) bind(c, name="perdure_select")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
      integer(c_int64_t), intent(inout) :: number
    end function
    integer(c_status) function c_stored_ranks(handle, ranks) bind(c, name="perdure_stored_ranks")
      import
      type(c_ptr), value :: handle
      integer(c_int32_t), intent(inout) :: ranks
    end function
    integer(c_status) function c_stored_count(handle, count) bind(c, name="perdure_stored_count")
      import
      type(c_ptr), value :: handle
      integer(c_size_t), intent(inout) :: count
    end function
    integer(c_status) function c_stored_at(handle, place, stored) bind(c, name="perdure_stored_at")
      import
      type(c_ptr), value :: handle
      integer(c_size_t), value :: place
      type(c_stored), intent(inout) :: stored
    end function
    integer(c_status) function c_stored_find(handle, name, stored) &
      bind(c, name="perdure_stored_find")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(c_stored), intent(inout) :: stored
    end function
    integer(c_status) function c_read(handle, name, address, bytes) bind(c, name="perdure_read")
      import
      type(c_ptr), value :: handle, address
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: bytes
    end function
    integer(c_status) function c_files_folder(handle, folder) bind(c, name="perdure_files_folder")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: folder
    end function
    integer(c_status) function c_files_add(handle, path) bind(c, name="perdure_files_add")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_status) function c_files_restore(handle, version, folder, number) &
      bind(c, name="perdure_files_restore")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
      type(c_ptr), intent(out) :: folder
      integer(c_int64_t), intent(inout) :: number
    end function
    integer(c_status) function c_files_restore_from(handle, version, ranks, count, flags, folder, &
                                                    number) &
      bind(c, name="perdure_files_restore_from")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: version
      integer(c_int32_t), intent(in) :: ranks(*)
      integer(c_size_t), value :: count
      integer(c_int32_t), value :: flags
      type(c_ptr), intent(out) :: folder
      integer(c_int64_t), intent(inout) :: number
    end function
    integer(c_status) function c_files_discard(handle) bind(c, name="perdure_files_discard")
      import
      type(c_ptr), value :: handle
    end function
    subroutine c_options_destroy(options) bind(c, name="perdure_options_destroy")
      import
      type(c_ptr), value :: options
    end subroutine
    subroutine c_release(handle) bind(c, name="perdure_release")
      import
      type(c_ptr), value :: handle
    end subroutine
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface
