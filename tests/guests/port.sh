#!/bin/sh
# port.sh system|kernel TRIPLET RESULT: cross-builds the sources in the current directory.
set -eu
step=$1 triplet=$2 result=$3
here=$(dirname "$0")
export MAKEFLAGS
MAKEFLAGS="-s -j$(nproc)"

enter() {
    mkdir "$top/$1"
    cd "$top/$1"
    tar -x --strip-components 1 -f "$top/$1"_*.orig.tar.*[z2]
}

configure() {
    ./configure -q --host "$triplet" --prefix /usr "$@"
}

libraries() {
    export CC="$triplet-gcc --sysroot=$result" AR="$triplet-ar" CFLAGS="-O1 -fPIC -w"
    export DESTDIR="$result" PKG_CONFIG_LIBDIR="$result/usr/lib/pkgconfig"
    export PKG_CONFIG_SYSROOT_DIR="$result"

    enter zlib
    CHOST=$triplet ./configure --prefix /usr
    make install

    enter elfutils
    configure --disable-debuginfod --disable-libdebuginfod --disable-nls \
        --without-bzlib --without-lzma --without-zstd
    for part in lib libelf libcpu backends libebl libdwelf libdwfl libdw; do
        make -C $part
    done
    for part in libelf libdwelf libdwfl libdw config; do
        make -C $part install
    done
    make install-pkgincludeHEADERS

    enter libevent
    cmake . -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_INSTALL_PREFIX=/usr -DEVENT__LIBRARY_TYPE=STATIC \
        -DEVENT__DISABLE_OPENSSL=1 -DEVENT__DISABLE_TESTS=1 -DEVENT__DISABLE_SAMPLES=1 \
        -DEVENT__DISABLE_BENCHMARK=1 -DEVENT__DISABLE_REGRESS=1
    make install

    enter jansson
    cmake . -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_INSTALL_PREFIX=/usr -DJANSSON_BUILD_DOCS=0 \
        -DJANSSON_EXAMPLES=0 -DJANSSON_WITHOUT_TESTS=1
    make install

    enter libbpf
    make -C src install LIBSUBDIR=lib

    enter libiberty
    cd libiberty
    configure --enable-install-libiberty
    make all
    make install

    # The programs are built without these two.
    for name in capstone libsystemd; do
        printf 'Name: %s\nDescription:\nVersion: 0\n' $name >"$PKG_CONFIG_LIBDIR/$name.pc"
    done
}

system() {
    top=$PWD
    # The cross libc's linker scripts name its folder.
    ln -s . "$result/usr/$triplet"
    ln -sf ../lib/ld64.so.1 "$result/usr/lib64"
    (libraries)

    enter busybox
    make defconfig
    sed -i -E 's/^(CONFIG_(TC|SEEDRNG))=y/# \1 is not set/' .config
    make CROSS_COMPILE="$triplet-" CONFIG_STATIC=y LDFLAGS=-Wl,--no-relax busybox busybox.links
    cp busybox "$result/usr/bin"
    while read -r link; do
        ln -sf busybox "$result/usr/bin/${link##*/}"
    done <busybox.links
    for folder in dev etc proc root run sys tmp; do
        mkdir -p "$result/$folder"
    done
}

kernel() {
    tar -x -f linux-source-*.tar.xz --exclude=Documentation/[a-z]*/ --exclude=drivers/gpu/drm/amd/include
    cd linux-source-*/
    arch=${triplet%%-*}
    export ARCH="${arch%64}" CROSS_COMPILE="$triplet-"
    sed '/^#/d' "$here/kernel.config" | tr -s ' ' '\n' | sed 's/.\+/CONFIG_&=y/' >wanted.config
    make KCONFIG_ALLCONFIG=wanted.config allnoconfig
    make vmlinux
    "$triplet-strip" -o "$result" vmlinux
}

case $step in
system) system ;;
kernel) kernel ;;
esac
