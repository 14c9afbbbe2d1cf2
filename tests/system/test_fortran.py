"""The Fortran example, killed and resumed."""

import pytest
from launcher import MPIEXEC
from node import BIN
from solvers import kill_a_rank, steps_in

FORTRAN_HEAT = BIN / "perdure-heat-fortran"


@pytest.mark.skipif(not FORTRAN_HEAT.exists(), reason="built without Fortran")
def test_the_fortran_solver_ends_with_the_same_bits_on_other_rank_counts(node):
    announced = kill_a_rank(node, 2, FORTRAN_HEAT, 10)
    for ranks, steps in ((3, announced + 20), (1, announced + 40)):
        resumed = node.run(MPIEXEC, "-n", ranks, FORTRAN_HEAT, steps, 10)
        assert steps_in(resumed.stdout, "resumed")[0] >= steps - 30
    unbroken = node.run(MPIEXEC, "-n", 2, FORTRAN_HEAT, steps, 10**6, persistent="other")
    assert unbroken.stdout.startswith(f"finished step {steps} checksum ")
    assert resumed.stdout.endswith(unbroken.stdout)
