"""Running an engine on a workload, and measuring it."""

import contextlib
import os
import re
import select
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from workloads import APPLY, STATE, Job, applied

INIT = "init -no-color -input=false"
LIMIT_SECONDS = 180
WARM_UP_SECONDS = 3  # A first run shorter than this is a warm-up and is not counted.


class Failure(Exception):
    pass


class Sample(NamedTuple):
    wall: float
    cpu: float
    core: float
    rss: float
    provider_rss: float


def peak_memory(proc: Path) -> float:
    """In MiB, or zero if the process has ended."""
    with contextlib.suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+)", (proc / "status").read_text()):
            return int(peak[1]) / 1024
    return 0.0


def children(proc: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return [Path("/proc", pid) for task in proc.glob("task/*/children") for pid in task.read_text().split()]
    return []


def run(engine: str, command: str, expect: dict[str, int], folder: Path, env: dict[str, str]) -> Sample:
    """Run one command to its end, and fail unless it did what was expected."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start, rss, provider_rss, next_census = time.perf_counter(), 0.0, 0.0, 1.0
        child = subprocess.Popen(
            [engine, *command.split()],
            cwd=folder,
            env=env,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        proc, ended = Path(f"/proc/{child.pid}"), os.pidfd_open(child.pid)
        try:
            while not select.select([ended], [], [], 0.002 if time.perf_counter() - start < 0.2 else 0.02)[0]:
                rss = peak_memory(proc) or rss
                # Looking for providers takes time that a short run would show.
                if time.perf_counter() - start > next_census:
                    provider_rss = max(provider_rss, sum(map(peak_memory, children(proc))))
                    next_census += 0.25
                if time.perf_counter() - start > LIMIT_SECONDS:
                    raise Failure(f"{engine} {command}: still running after {LIMIT_SECONDS} s")
            wall = time.perf_counter() - start
            ticks = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]  # Readable until it is reaped.
        finally:
            os.close(ended)
            os.killpg(child.pid, signal.SIGKILL)  # Leaves no provider behind.
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    faults = [f"exit status {child.returncode}"] if child.returncode else []
    faults += [
        f"{pattern!r} occurs {found} times, not {count}"
        for pattern, count in expect.items()
        if (found := len(re.findall(pattern, output, re.MULTILINE))) != count
    ]
    if faults:
        raise Failure(f"{engine} {command}: {'; '.join(faults)}\n{output[-2000:]}")
    core = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return Sample(wall, usage.ru_utime + usage.ru_stime, core, rss, provider_rss)


@contextlib.contextmanager
def environment(moto: bool) -> Iterator[dict[str, str]]:
    """An environment whose AWS calls can only reach loopback, where moto listens if it is wanted."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {
        k: v
        for k, v in os.environ.items()
        if k in ("TF_CLI_CONFIG_FILE", "TF_LOG_SDK") or not k.startswith(("AWS_", "TF_"))
    }
    env |= {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "lab",
        "AWS_SECRET_ACCESS_KEY": "lab",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "CHECKPOINT_DISABLE": "1",
    }
    with contextlib.ExitStack() as stack:
        if moto:
            server = stack.enter_context(
                subprocess.Popen(
                    [program("moto_server"), "-H", "127.0.0.1", "-p", str(port)],
                    env=env,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            )
            stack.callback(server.kill)
            deadline = time.monotonic() + 60
            while not listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise Failure("moto_server did not start")
                time.sleep(0.1)
        yield env


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name: str) -> str:
    if path := shutil.which(name):
        return os.path.abspath(path)
    raise Failure(f"cannot find {name}")


def pack(installed: Path, mirror: Path) -> None:
    """Put the providers that `init` installed into a mirror of zip files."""
    for package in installed.glob("*/*/*/*/*/"):
        host, namespace, name, version, platform = package.relative_to(installed).parts
        archive = mirror.parent / f"terraform-provider-{name}_{version}_{platform}.zip"
        if not archive.exists():
            with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
                for file in package.iterdir():
                    packed.write(file, file.name)
        # The engines differ in their default host.
        link = mirror / host / namespace / name / archive.name
        if not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(archive)


def run_fresh(engine: str, job: Job, folder: Path, env: dict[str, str]) -> Sample:
    """What a pipeline runs. The lock file and the state stay, since a clone would have them."""
    shutil.rmtree(folder / ".terraform")
    steps = [
        run(engine, f"{INIT} -plugin-dir=../mirror" if job.packed else INIT, {}, folder, env),
        run(engine, "validate -no-color", {"The configuration is valid": 1}, folder, env),
        run(engine, job.command, job.expect, folder, env),
    ]
    wall, cpu, core, rss, provider_rss = zip(*steps, strict=True)
    return Sample(sum(wall), sum(cpu), sum(core), max(rss), max(provider_rss))


def run_floor(floor: str, job: Job, folder: Path, env: dict[str, str]) -> Sample:
    """The providers' own time for the job's calls, as the `floor` example of the root crate reports it."""
    for name in job.discard:
        (folder / name).unlink(missing_ok=True)
    command = [floor, job.command.split()[0]]
    done = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=LIMIT_SECONDS, check=False
    )
    if done.returncode:
        raise Failure(f"{' '.join(command)}: {done.stderr[-2000:]}")
    return Sample(float(done.stdout.split()[1]), 0, 0, 0, 0)


def race(job: Job, engines: list[str], runs: int, cold: bool = False, floor: str | None = None) -> list[Sample]:
    """Each engine's medians, and then the floor's. They take turns, so that other load hits them alike."""
    floors: list[Sample] = []
    with tempfile.TemporaryDirectory(prefix="race-") as root, environment(job.moto) as env:
        lanes: list[tuple[str, Path, list[Sample]]] = [(e, Path(root, f"lane{i}"), []) for i, e in enumerate(engines)]
        for engine, folder, _ in lanes:
            for name, text in job.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
            run(engine, INIT, {}, folder, env)
            if job.packed:
                pack(folder / ".terraform/providers", Path(root, "mirror"))
            if job.existing:
                run(engine, f"{APPLY} -parallelism=100", applied(job.existing), folder, env)
            for name, text in job.later.items():
                (folder / name).write_text(text)
            for command in job.before:
                run(engine, command, {}, folder, env)
            if job.restore:
                shutil.copy(folder / STATE, folder / "start")
        for turn in range(runs + 1):
            for engine, folder, samples in lanes:
                if len(samples) < runs:
                    for name in job.discard:
                        (folder / name).unlink(missing_ok=True)
                    if job.restore:
                        shutil.copy(folder / "start", folder / STATE)
                    cache = {"TERRANE_CACHE_DIR": tempfile.mkdtemp(dir=root)} if cold or job.fresh else {}
                    if job.fresh:
                        sample = run_fresh(engine, job, folder, env | cache)
                    else:
                        sample = run(engine, job.command, job.expect, folder, env | cache)
                    if turn or sample.wall >= WARM_UP_SECONDS:
                        samples.append(sample)
            if floor and turn:
                floors.append(run_floor(floor, job, lanes[-1][1], env))
    series = [samples for _, _, samples in lanes] + ([floors] if floors else [])
    return [Sample(*map(statistics.median, zip(*samples, strict=True))) for samples in series]
