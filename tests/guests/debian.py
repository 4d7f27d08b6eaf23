"""Unpacks Debian packages of any suite and architecture into a folder, with no privilege.

apt runs with this machine's mirror and settings, but with a state of its own. No package's scripts
are run.
"""

import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

UNUSED = ("doc", "man", "info", "locale")


class SetupError(Exception):
    """A machine cannot be set up or booted. The message is for the user."""


def output(*argv: object) -> str:
    result = subprocess.run([str(word) for word in argv], capture_output=True, text=True)
    if result.returncode != 0:
        raise SetupError(f"{argv[0]} failed:\n{result.stderr.strip()[-4000:]}")
    return result.stdout


def inside(folder: Path, *argv: object, as_root: bool = False) -> list[str]:
    """The argv that runs an unpacked program of the host's architecture, with its own /usr."""
    mounts = ["--dev-bind", "/", "/", "--bind", folder / "usr", "/usr"]
    user = ["--unshare-user", "--uid", 0, "--gid", 0] if as_root and os.getuid() else []
    path = ["--setenv", "PATH", "/usr/bin:/usr/sbin"]
    return [str(word) for word in ("bwrap", "--die-with-parent", *user, *mounts, *path, *argv)]


def host_architecture() -> str:
    return output("dpkg", "--print-architecture").strip()


def mirror() -> str:
    """Where this machine gets its own release of Debian from."""
    listing = ["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    own = (platform.freedesktop_os_release().get("VERSION_CODENAME"), "stable", "oldstable")
    for line in output("apt-get", *listing, "Component: main").splitlines():
        release, uri = line.split(maxsplit=1)
        if release in own:
            return uri
    raise SetupError("apt's sources name no mirror of this release of Debian")


class Archive:
    def __init__(self, scratch: Path, suite: str, architecture: str, sources: bool = False) -> None:
        self.state = scratch / f"apt-{suite}-{architecture}-{sources}"
        if self.state.exists():
            return
        (self.state / "lists/partial").mkdir(parents=True)
        (self.state / "status").touch()
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        line = f"[signed-by={keyring}] {mirror()} {suite} main\n"
        (self.state / "sources.list").write_text(f"deb {line}" + sources * f"deb-src {line}")
        # apt's hooks are cleared, because they would act on the system's own package cache.
        (self.state / "apt.conf").write_text(
            f"""
            #clear APT::Update;
            #clear APT::Architectures;
            APT::Architecture "{architecture}";
            APT::Architectures {{ "{architecture}"; }};
            APT::Install-Recommends "false";
            APT::Default-Release "";
            Acquire::Retries "3";
            Acquire::Languages "none";
            Debug::NoLocking "true";
            Dir::Cache "{self.state}";
            Dir::Cache::pkgcache "pkgcache.bin";
            Dir::State "{self.state}";
            Dir::State::status "{self.state}/status";
            Dir::Etc::sourcelist "{self.state}/sources.list";
            Dir::Etc::sourceparts "/dev/null";
            """
        )
        self.apt("apt-get", "update", "--error-on=any")

    def apt(self, program: str, *arguments: object, folder: Path = Path(".")) -> str:
        return output("env", "-C", folder, program, "-c", self.state / "apt.conf", *arguments)

    def kernel_releases(self, flavour: str) -> list[str]:
        """Newest first, as `uname -r` prints them."""
        names = self.apt("apt-cache", "pkgnames", "linux-image-")
        releases = re.findall(rf"^linux-image-([\d.]+(?:-\d+|\+deb[\d+]+)-{flavour})$", names, re.M)
        return sorted(releases, key=lambda r: list(map(int, re.findall(r"\d+", r))), reverse=True)

    def unpack(self, packages: list[str], root: Path, dependencies: bool = True) -> None:
        merge_usr(root)
        with tempfile.TemporaryDirectory(dir=self.state) as name:
            folder = Path(name)
            if dependencies:
                (folder / "partial").mkdir()
                place = f"-oDir::Cache::archives={folder}"
                self.apt("apt-get", place, "install", "--yes", "--download-only", *packages)
            else:
                self.apt("apt-get", "download", *packages, folder=folder)
            for package in sorted(folder.glob("*.deb")):
                extract(package, root)


def merge_usr(root: Path) -> None:
    """Packages of Debian 12 still have files in /bin and /lib."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True, exist_ok=True)
        if not (root / name).is_symlink():
            (root / name).symlink_to(f"usr/{name}")


def extract(package: Path, root: Path) -> None:
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as files:
        skipped = [f"--exclude=./usr/share/{name}" for name in UNUSED]
        tar = ["tar", "-x", "--keep-directory-symlink", "-C", str(root), *skipped]
        if subprocess.run(tar, stdin=files.stdout).returncode != 0 or files.wait() != 0:
            raise SetupError(f"cannot unpack {package.name}")
