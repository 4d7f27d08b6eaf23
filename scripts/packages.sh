#!/bin/bash
# The Debian packages that each job needs.
#   packages.sh list GROUP...      prints them as a Build-Depends field does
#   packages.sh check GROUP...     names those that are missing
#   packages.sh install GROUP...   installs them, through sudo where needed
set -euo pipefail

# gcc-multilib conflicts with every cross compiler; the package of one version does not.
# Debian 12 has no dape, and its binutils include gold.
if grep -qs '^12' /etc/debian_version; then
    multilib=gcc-12-multilib since_13=
else
    multilib=gcc-14-multilib since_13="emacs-nox elpa-dape binutils-gold"
fi

declare -A groups=(
    [build]="
        gcc libc6-dev pkgconf clang bpftool libbpf-dev libdw-dev libelf-dev libevent-dev
        libjansson-dev libcapstone-dev libzydis-dev libsystemd-dev libiberty-dev uthash-dev
        zlib1g-dev libdeflate-dev libzstd-dev liblzma-dev lowdown python3"
    [test]="
        python3-pytest python3-pytest-timeout python3-jsonschema
        libcmocka-dev g++ gfortran gdb elfutils dwz procps jq zsh bash-completion
        redis-server redis-tools linux-perf python3-dbg libc6-dbg libdebuginfod1 libjemalloc2 lldb-19
        gdb-source gdbserver dejagnu xz-utils
        $multilib $since_13
        golang-go rustc libc++-19-dev libc++abi-19-dev
        clang-19 qemu-user binutils-i686-linux-gnu libc6-i386-cross
        $(echo gcc-{riscv64,aarch64,powerpc64le,powerpc64,alpha}-linux-gnu)
        $(echo libc6-dev-{riscv64,arm64,ppc64el,ppc64}-cross) libc6.1-dev-alpha-cross"
    [deb]="build-essential debhelper dh-dkms"
    [node]="nodejs npm"
    [guests]="make bubblewrap debian-archive-keyring gdb-multiarch"
    [fuzz]="libclang-rt-dev"
    [lint]="clang-format-19 clang-tidy-19 libclang-rt-19-dev shellcheck black flake8 mypy"
    [bench]="
        lldb-19 python3-dbg gdb gdbserver linux-perf bpftrace elfutils redis-server redis-tools
        valgrind g++ debian-archive-keyring $multilib"
)

action=$1
shift
wanted=()
for group; do
    read -ra packages <<<"${groups[$group]//$'\n'/ }"
    wanted+=("${packages[@]}")
done

if [[ $action == list ]]; then
    # Policy has every build assume the compiler and the C library.
    printf '%s\n' "${wanted[@]}" | grep -vxE 'gcc|libc6-dev' | paste -sd,
    exit
fi
# Elsewhere the compiler's own errors say what is missing.
command -v dpkg-query >/dev/null || exit 0

# Debian 13 has renamed some libraries, such as libdebuginfod1 to libdebuginfod1t64.
declare -A present=()
while read -r state package; do
    [[ $state != installed ]] || present[${package%t64}]=1
done < <(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')

missing=()
for package in "${wanted[@]}"; do
    [[ -v present[$package] ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

if [[ $action == check ]]; then
    echo "Packages are missing. \`make demo\` installs them, or run:" >&2
    echo "    sudo apt-get install ${missing[*]}" >&2
    exit 1
fi

as_root=()
if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. As root, run:" >&2
        echo "    apt-get install ${missing[*]}" >&2
        exit 1
    fi
fi
echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq
    -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
"${apt[@]}" update
"${apt[@]}" install --no-install-recommends --yes "${missing[@]}" >/dev/null
