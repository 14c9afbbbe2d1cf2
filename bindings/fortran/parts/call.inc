! The arguments that every call has.
    class(perdure_checkpointer), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
