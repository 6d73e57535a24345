"""Java programs from any folder of the project that holds a pom.xml."""

import fcntl
import hashlib
import shutil
from pathlib import Path

from .paths import CACHE
from .process import run_checked

_LIST_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"


class MavenError(Exception):
    """The jars cannot be had: Maven is missing, or cannot download them."""


def classpath(project: Path) -> str:
    """The classpath of a project: its dependencies, src/main/java compiled, src/main/resources.

    Maven and the compiler run only when their input has changed, and write only to the cache.
    """
    pom = project / "pom.xml"
    sources = sorted(project.glob("src/main/java/**/*.java"))
    cache = CACHE / "java"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{project.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        jars = _resolve(pom, cache / f"{project.name}-{_digest([pom])}.classpath")
        if not sources:
            return jars
        classes = cache / f"{project.name}-{_digest([pom, *sources])}"
        _compile(sources, jars, classes)
    return f"{classes}:{project / 'src/main/resources'}:{jars}"


def _digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _resolve(pom: Path, listing: Path) -> str:
    jars = listing.read_text() if listing.exists() else ""
    if jars and all(Path(jar).exists() for jar in jars.split(":")):
        return jars
    try:
        run_checked(["mvn", "-B", "-q", "-f", pom, _LIST_JARS, f"-Dmdep.outputFile={listing}"])
    except OSError as error:
        raise MavenError(f"cannot fetch the jars of {pom}: {error}") from error
    return listing.read_text()


def _compile(sources: list[Path], jars: str, classes: Path) -> None:
    if classes.exists():
        return
    unfinished = classes.with_suffix(".new")
    shutil.rmtree(unfinished, ignore_errors=True)
    options = ["--release", "17", "-encoding", "UTF-8", "-proc:none", "-classpath", jars]
    run_checked(["javac", *options, "-d", unfinished, *sources])
    unfinished.rename(classes)
