"""Embedding tables that commit together."""

import contextlib
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, SupportsIndex, cast

from . import _native
from ._errors import Error, InvalidArgument, NotFound, WrongState
from ._guard import Guard
from ._run import Level, Run, check_version
from ._settings import Location
from ._table_options import Initial, options_of, place_of, shapes_of, source_of, whole_number
from ._table_state import Protected, StoredDense, decode_cursor, encode_cursor

if TYPE_CHECKING:
    from ._table import Table


def _release(native: _native.Tables, guard: Guard) -> None:
    if not guard.is_in_child:
        guard.close()
        native.release()


def _check_run(run: Run, name: str, version: SupportsIndex | None) -> int | None:
    if not isinstance(run, Run):
        raise InvalidArgument(f"snapshots are in a store from perdure.open, and not in {run!r}")
    return check_version(name, version)


class TableGroup:
    """Tables, their optimizer's state, dense weights and a cursor. Threads take turns with it.

    Reads give what the last commit has left. Changes wait in the open batch until the next.
    """

    def __init__(self, native: _native.Tables) -> None:
        """Use `open` or `restore`."""
        self._native = native
        self._guard = Guard("group of tables")
        self._finalizer = weakref.finalize(self, _release, native, self._guard)
        self._shapes = native.shapes()
        self._progress = native.progress()
        self._protected = Protected(StoredDense(native.dense()))
        self._updater: int | None = None  # The thread that is inside `update`.
        self._includes_dense = False

    @classmethod
    def open(
        cls,
        location: Location,
        tables: Mapping[str, tuple[int, int]] | None = None,
        *,
        initial: Mapping[str, Initial] | None = None,
        **options: Any,
    ) -> "TableGroup":
        """Recovers the group that is there, or makes one with `tables`, each (rows, dim).

        `location` is a folder, "pmem:FILE", a pool's URL, or "memory:". A new table is zeros, or
        its `initial`: an array, or a function of a first row and a count that gives those rows.
        """
        shapes = shapes_of({} if tables is None else tables)
        raised: list[BaseException] = []
        source = None if initial is None else source_of(initial, shapes, raised)
        try:
            return cls(_native.Tables.open(place_of(location), shapes, options_of(options), source))
        except Error:
            if raised:
                raise raised[0] from raised[0].__cause__
            raise

    @classmethod
    def restore(
        cls,
        location: Location,
        run: Run,
        name: str,
        version: SupportsIndex | None = None,
        **options: Any,
    ) -> "TableGroup":
        """Makes a group from a snapshot, by default the newest. Raises Exists if there is one."""
        number = _check_run(run, name, version)
        place, known = place_of(location), options_of(options)
        with run._guard:
            return cls(_native.Tables.restore(place, run._session, name, number, known))

    def __enter__(self) -> "TableGroup":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """After an exception, it waits for the committed batches, but only logs their failure."""
        if kind is None:
            self.close()
        else:
            self._finalizer()

    def __reduce__(self) -> Any:
        raise TypeError("tables have one writer, so they can't be pickled or copied")

    def __getitem__(self, name: str) -> "Table":
        from ._table import Table

        for index, (known, rows, dim) in enumerate(self._shapes):
            if known == name:
                return Table(self, index, name, rows, dim)
        raise NotFound(f"there is no table {name!r}, only {', '.join(self)}")

    def __iter__(self) -> Iterator[str]:
        return (name for name, _, _ in self._shapes)

    def __len__(self) -> int:
        return len(self._shapes)

    @property
    def batch(self) -> int:
        """The last that was committed; 0 when new."""
        return self._progress[0]

    @property
    def cursor(self) -> Any:
        """What was committed with that batch."""
        return decode_cursor(self._progress[1])

    @property
    def dense_batch(self) -> int | None:
        """The batch that the dense weights are of, which is the last unless `dense_lag` is set."""
        return self._progress[2]

    def dense(self) -> dict[str, Any]:
        """A copy of the dense weights as they were committed, by name."""
        with self._guard:
            stored = StoredDense(self._native.dense())
        return {name: stored.load(name) for name in stored.nodes}

    def protect(self, name: str, state: object) -> bool:
        """Has dense weights commit with the tables. If it has some of that name, it restores them
        first, and returns True.

        `state` has `state_dict` and `load_state_dict`, as a module or an optimizer does, or
        `get_state` and `set_state`, or is an array, or a dict or list such as `Run.save` takes.
        """
        with self._guard:
            return self._protected.add(name, state, StoredDense(self._native.dense()))

    def include_dense(self) -> None:
        """Has the next commit take the dense weights, whatever `dense_lag` allows."""
        self._includes_dense = True

    def commit(self, batch: SupportsIndex | None = None, *, cursor: object = None) -> None:
        """Ends the open batch, which is number `self.batch + 1`. If that fails, it aborts.

        Without a cursor, the last stays.
        """
        with self._guard:
            if self._updater is not None:
                raise WrongState("`update` commits by itself, at its end")
            self._commit(batch, cursor)

    def _commit(self, batch: SupportsIndex | None, cursor: object) -> None:
        try:
            number = self.batch + 1 if batch is None else whole_number(batch, "a batch")
            has_dense = self._includes_dense or self._native.is_dense_due()
            dense = self._protected.regions() if has_dense else []
            self._native.commit(number, encode_cursor(cursor), dense)
            self._progress = self._native.progress()
        except BaseException:
            self._abort()
            raise
        self._includes_dense = False

    def abort(self) -> None:
        """Drops the open batch. If the last committed one has dense weights, the objects that are
        protected go back to those.
        """
        with self._guard:
            self._abort()

    def _abort(self) -> None:
        self._native.abort()
        self._progress = self._native.progress()  # Ctrl-C may have come just after a commit.
        if self.dense_batch == self.batch:
            self._protected.restore(StoredDense(self._native.dense()))

    @contextlib.contextmanager
    def update(self, batch: SupportsIndex, *, cursor: object = None) -> Iterator[None]:
        """Commits at its end, or aborts on an exception. Inside another, that one does so."""
        with self._guard:
            if (number := whole_number(batch, "a batch")) != self.batch + 1:
                raise InvalidArgument(f"batch {number} can't follow batch {self.batch}")
            is_nested = self._updater is not None
            if is_nested and self._updater != threading.get_ident():
                raise WrongState("another thread is updating these tables")
            if is_nested and cursor is not None:
                raise InvalidArgument("give the cursor to the outer update, which commits")
            self._updater = threading.get_ident()
        if is_nested:
            yield
            return
        try:
            try:
                yield
            except BaseException:
                with contextlib.suppress(WrongState):
                    self.abort()
                raise
            with self._guard:
                self._commit(number, cursor)
        finally:
            self._updater = None

    def wait(self) -> Level:
        """Waits until the last committed batch is as safe as it will get, and says how."""
        with self._guard:
            return cast(Level, self._native.wait())

    def snapshot(self, run: Run, name: str) -> None:
        """Saves the last committed batch in a store, as the version of that number."""
        _check_run(run, name, None)
        with self._guard, run._guard:
            run._report(lambda: self._native.snapshot(run._session, name))

    def statistics(self) -> dict[str, float]:
        """The fields of perdure_table_statistics in table.h."""
        with self._guard:
            return self._native.statistics()

    def close(self) -> None:
        """Does what `wait` does. It is closed even if that fails, and again does nothing."""
        if self._guard.is_closed or self._guard.is_in_child:
            return
        with self._guard:
            try:
                self._native.close()
            finally:
                self._finalizer()
