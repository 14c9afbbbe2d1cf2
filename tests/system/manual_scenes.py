"""What the manual's shell examples and whole files need in order to run, section by section.

Commands run in an empty folder, which also stands for /lustre, /nvme and $HOME. A pool is started
for each HOST:7500. $SOURCE and $BUILD are ours, $SERVER is a free address on loopback, and $PREFIX
is where INSTALL installs.
"""

import functools
from dataclasses import dataclass, field
from pathlib import Path

from manual import blocks_in

SHELL = ("sh", "console")


@dataclass
class Scene:
    needs: tuple = ()  # Files of the build, or programs on PATH, without which it skips.
    saves: dict = field(default_factory=dict)  # File: the section whose block of that kind it is.
    programs: dict = field(default_factory=dict)  # Stand-ins for the reader's own, as commands.
    before: str = ""
    after: str = ""
    replaces: dict = field(default_factory=dict)  # Text of the examples: what takes its place.
    exits: dict = field(default_factory=dict)  # The start of a command: its status, if not 0.
    only_parses: dict = field(default_factory=dict)  # The start of a command: why it isn't run.


PROFILE = ("bin/perdure-profile",)
FABRIC = ("bin/perdure-fabric",)
HDF5 = ("lib/perdure/libperdure-hdf5.so",)
S3 = ("lib/perdure/libperdure-s3.so",)

# With a component, CMake doesn't write the list of files that test_install.py uses.
INSTALL = "cmake --install $BUILD --prefix $PREFIX --component Unspecified\n"
HEAT = "perdure-heat --size 64 --every 10 --steps 20"
ENDLESS = "--size 64 --every 1000 --steps 1000000000"
STORE = "PERDURE_PERSISTENT=run perdure-heat --size 64 --every 60 --steps 120\n"
TRACES = """
    cp $SOURCE/tests/system/manual_context/*day.json .
    cp monday.json solver.json
"""

BUILDS = "it builds all of Perdure, as scripts/test has"
BENCHMARK = "it is a long benchmark"
SLURM = "it needs Slurm, under which test_slurm.py and test_stagger.py run their own"
HOSTS = "it names other hosts"

SCENES = {
    "README.md": Scene(only_parses={"scripts/": BUILDS}),
    "README.md#install": Scene(only_parses={"": BUILDS}),
    "advise.md": Scene(only_parses={"": "it times some hundred runs; test_advise.py times a few"}),
    "advise.md#place-and-price": Scene(
        saves={"plan.ini": "advise.md#place-and-price"},
        after="""
            perdure advise profile notes kv -- perdure-workloads kv --mode pages --size 768KiB \
              --requests 100
            perdure advise profile notes scan -- perdure-workloads scan --mode pages --size 768KiB \
              --block 4KiB --queries 1
            perdure advise place notes plan.ini | grep 'All local.*16 x 128 GiB *17600.00'
        """,
    ),
    "cli.md#*": Scene(before=STORE),
    "cli.md#naming-a-store": Scene(
        before=f"{STORE} cp -r run /lustre/run; echo 'persistent = run' >run.ini"
    ),
    "cli.md#show": Scene(before=STORE.replace("perdure-heat", "mpirun -n 2 perdure-heat")),
    "cli.md#copy": Scene(needs=S3, before=f"{STORE} mv run /lustre/run"),
    "cli.md#import": Scene(
        # The least that VeloC writes: one region, of one byte.
        before=r"""
            mkdir /lustre/veloc /lustre/veloc-meta
            printf '\1\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0x' >/lustre/veloc/heat-0-100.dat
        """,
        after="perdure show /lustre/run heat@100",
    ),
    "cli.md#export": Scene(needs=HDF5, before=STORE, after="perdure diff run heat.h5"),
    "cli.md#diff": Scene(only_parses={"": "it is a synopsis"}),
    "diff.md": Scene(
        needs=("bin/perdure-lammps-drift",),
        # On which version the runs part depends on the processor.
        replaces={"600 50": "100 50", "--atol 1e-8": "--atol 0"},
        exits={"perdure diff": 1},
    ),
    "diff.md#choose-what-to-compare": Scene(
        needs=HDF5,
        before="""
            PERDURE_PERSISTENT=a perdure-heat --size 16 --every 10 --steps 500
            cp -r a b
            perdure export a heat@500 golden.h5
            perdure export a heat@500 all.npz
            python -m zipfile -e all.npz .
        """,
        replaces={"--in-b heat2": "--in-b heat"},
        exits={"perdure diff a a": 1},
    ),
    "diff.md#particles": Scene(exits={"perdure diff": 1}),
    "diff.md#compare-large-runs-on-many-nodes": Scene(
        before=f"{STORE} cp -r run /lustre/a; cp -r run /lustre/b", replaces={"-n 64": "-n 2"}
    ),
    "drivers.md": Scene(needs=FABRIC, only_parses={"": HOSTS}),
    "fabric.md": Scene(
        needs=FABRIC,
        programs={"my-job": "env PERDURE_INTERVAL=100ms perdure-serial-example 1000000000"},
        replaces={
            "PASSWORD=...": "PASSWORD='a password for tests'",
            "--simulate": "--simulate --listen $SERVER",
            "examples/": "$SOURCE/examples/",
        },
    ),
    "fabric.md#systems-in-a-file": Scene(
        needs=FABRIC,
        saves={"systems.yaml": "fabric.md#systems-in-a-file"},
        after="""
            export PERDURE_FABRIC_PASSWORD='a password for tests'
            perdure fabric serve --simulate --listen $SERVER &
            perdure fabric apply systems.yaml
            perdure fabric plan systems.yaml
        """,
    ),
    "far.md": Scene(
        replaces={"TOKEN=...": "TOKEN=$PERDURE_POOL_TOKEN"},
        after="perdure pool status $PERDURE_POOL",
    ),
    "files.md#lammps": Scene(
        needs=("bin/perdure-lammps",),
        replaces={"build/install": "$BUILD", "-n 4": "-n 2", "100000 500": "20 10"},
        after="perdure verify perdure-store",
    ),
    "fingerprints.md#take-them-afterwards": Scene(
        needs=HDF5, before=f"{STORE} perdure export run heat result.h5"
    ),
    "fingerprints.md#check-a-job-against-a-reference-run": Scene(
        programs={"heat": HEAT}, before=f"PERDURE_PERSISTENT=/lustre/good-run {HEAT}"
    ),
    "fortran.md#build-with-it": Scene(
        needs=("bin/perdure-heat-fortran",),
        saves={"use.cmake": "fortran.md#build-with-it"},
        before=f"{INSTALL} cp $SOURCE/examples/heat.f90 solver.f90",
        after="""
            ./a.out 4 4 16
            printf '%s\\n' 'cmake_minimum_required(VERSION 3.22)' 'project(solver Fortran)' \
              'add_executable(solver solver.f90)' 'include(use.cmake)' >CMakeLists.txt
            cmake -S . -B build -DCMAKE_PREFIX_PATH=$PREFIX
        """,
    ),
    "install.md#*": Scene(only_parses={"": "test_install.py and scripts/installs do these"}),
    "models.md": Scene(
        before=f"""{STORE}
            perdure export run heat model.npz
            perdure models put /lustre/search base model.npz
            perdure models put /lustre/search trial-7 model.npz --metric loss=0.3 --parent base
        """,
        after="perdure models stop /lustre/search",
    ),
    "modules.md#using-one": Scene(
        needs=("lib/perdure-encrypt.so",),
        saves={"run.ini": "modules.md#using-one"},
        before="cp $BUILD/lib/perdure-encrypt.so /home/ada",
        after=f"""
            PERDURE_CONFIG=run.ini {HEAT}
            perdure show perdure-store heat | grep aes-256-gcm
        """,
    ),
    "modules.md#writing-one": Scene(
        saves={"no_nan.c": "modules.md#writing-one"},
        before=INSTALL,
        after=f"PERDURE_MODULES=$PWD/no-nan.so {HEAT}",
    ),
    "performance.md#*": Scene(needs=("bin/perdure-bench",), only_parses={"": BENCHMARK}),
    "pool.md": Scene(only_parses={"perdure pool serve": "it lends 64 GiB, on all interfaces"}),
    "pool.md#checkpoints-and-models": Scene(
        replaces={"perdure-heat": HEAT}, after="perdure verify /lustre/heat"
    ),
    "pool.md#changing-a-pool-in-use": Scene(replaces={"96GiB": "96MiB"}),
    "profile.md": Scene(
        needs=PROFILE,
        programs={"solver": HEAT},
        # The same run again, since two real ones may or may not differ.
        replaces={"compare monday tuesday": "compare monday monday"},
    ),
    "profile.md#show": Scene(needs=PROFILE, before=TRACES),
    "profile.md#sql": Scene(
        needs=PROFILE,
        saves={"all.sql": "profile.md#sql"},
        before=TRACES,
        after="grep -v '^--' all.sql | xargs -d '\\n' -n 1 perdure profile query monday.json --sql",
    ),
    "python.md": Scene(only_parses={"": BUILDS}),
    "recording.md": Scene(needs=PROFILE, programs={"solver": HEAT}, replaces={"-n 64": "-n 2"}),
    "recording.md#on-several-hosts": Scene(
        needs=PROFILE, programs={"solver": HEAT}, replaces={"srun ": ""}
    ),
    "redfish.md": Scene(
        needs=(*FABRIC, "curl"),
        before="""
            export PERDURE_FABRIC_PASSWORD='a password for tests'
            perdure fabric serve --simulate --listen $SERVER &
        """,
        replaces={
            "127.0.0.1:8443": "$SERVER",
            "-u admin": '--fail --noproxy "*" -u "admin:$PERDURE_FABRIC_PASSWORD"',
        },
    ),
    "redundancy.md#if-the-job-wont-come-back": Scene(
        before=f"{STORE} echo 'persistent = run' >run.ini",
        replaces={"srun --ntasks-per-node=1 ": ""},
    ),
    "s3.md": Scene(
        needs=S3,
        programs={"solver": HEAT},
        replaces={
            "ID=...": "ID=$AWS_ACCESS_KEY_ID",
            "KEY=...": "KEY=$AWS_SECRET_ACCESS_KEY",
            "https://objects.example.org": "$AWS_ENDPOINT_URL",
        },
    ),
    "scr.md#an-example": Scene(
        saves={"app.c": "scr.md#an-example"},
        before=f"{INSTALL} mkdir ckpt.40; echo 40 | tee ckpt.40/rank_0 ckpt.40/rank_1",
        after="mpirun -n 2 ./app 200 | grep -x 'from step 200'",
    ),
    "settings.md": Scene(
        saves={"run.ini": "settings.md"},
        programs={"heat": HEAT},
        after="perdure ls run.ini | grep local,durable",
    ),
    "stagger.md": Scene(
        needs=PROFILE,
        saves={"jobs.yaml": "stagger.md#the-file-of-jobs"},
        before="""
            echo 'open("images.tar").read()' >train.py
            tar cf images.tar train.py
            perdure profile record -o runs/unpack -- tar xf images.tar
        """,
        after="test -e unpack.log",
    ),
    "stagger.md#on-slurm": Scene(
        needs=PROFILE,
        saves={"jobs.yaml": "stagger.md#the-file-of-jobs"},
        before=f"""{TRACES}
            mkdir runs; cp monday.json runs/unpack; cp monday.json runs/resnet
            perdure stagger plan jobs.yaml -o plan.yaml
        """,
        after="sh -n submit.sh; grep -e --gres=gpu:1 submit.sh",
        only_parses={"sh submit.sh": SLURM},
    ),
    # The job must outlast the test, and no deadline may pass on a busy machine.
    "suspend.md": Scene(
        replaces={
            "--size 2000 --steps 100000 --every 300": ENDLESS,
            "10s": "250s",
            "--ranks 4": "--ranks 3 &",
        }
    ),
    "suspend.md#preempt": Scene(
        programs={"analyse": "true"},
        before=f"perdure run --job heat -- perdure-heat {ENDLESS} &",
        replaces={"30s": "250s"},
    ),
    "suspend.md#slurm": Scene(only_parses={"": SLURM}),
    "suspend.md#unmodified-programs": Scene(
        only_parses={"": "it needs CRIU and root, with which test_transparent.py runs its own"}
    ),
    "traces.md": Scene(
        needs=PROFILE,
        before=f"""{TRACES}
            cp $SOURCE/tests/fuzz/seeds/traces/log.darshan job.darshan
            mkdir dftracer-logs; cp $SOURCE/tests/fuzz/seeds/traces/run.pfw dftracer-logs
            gzip tuesday.json
        """,
        exits={"perdure profile compare": 1},
    ),
    "traces.md#chrome-traces": Scene(
        needs=PROFILE,
        saves={"run.json": "traces.md#chrome-traces"},
        after="perdure profile show run.json --json | tr -d ' \\n' | grep '\"warnings\":\\[\\]'",
    ),
    "variation.md#*": Scene(
        needs=PROFILE,
        before=f"""{TRACES}
            mkdir old new nightly; cp *day.json nightly; cp solver.json nightly
            cp monday.json old; cp tuesday.json new; mv monday.json monday; mv tuesday.json tuesday
        """,
        exits={"": 1},
    ),
    "variation.md#results-beside-timing": Scene(
        needs=PROFILE,
        before=f"""
            PERDURE_PERSISTENT=store-a perdure profile record -o a -- {HEAT}
            cp -r a b; cp -r store-a store-b
        """,
    ),
    "workloads.md#running-them": Scene(
        replaces={"127.0.0.1:7500": "$SERVER", "workloads kv": "workloads kv --size 4MiB"}
    ),
    "workloads.md#staleness": Scene(before="export PERDURE_POOL=pool://node7:7500/try"),
    "workloads.md#how-they-are-measured": Scene(only_parses={"": BENCHMARK}),
}


def scene_of(section):
    """PAGE#* stands for all of a page's sections that have no scene of their own."""
    return SCENES.get(section) or SCENES.get(f"{section.partition('#')[0]}#*")


def block_for(file, section):
    (block,) = blocks_in(Path(file).suffix[1:], section=section)
    return block


@functools.cache
def saved_blocks():
    return {block_for(*saved) for scene in SCENES.values() for saved in scene.saves.items()}
