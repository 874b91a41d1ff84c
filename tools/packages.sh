# shellcheck shell=bash
# Installs what ./dev needs, on Debian and Ubuntu. Elsewhere it installs no system package.

# quietly LOG COMMAND...: shows the command's output only if it fails.
quietly() {
	"${@:2}" >"$1" 2>&1 || {
		tail -n 100 "$1" >&2
		return 1
	}
}

as_root() {
	if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

is_installed() {
	[[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

need_packages() {
	command -v apt-get >/dev/null || return 0
	local package missing=() available=()
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	[[ ${#missing[@]} -gt 0 ]] || return 0
	echo "dev: installing the missing packages: ${missing[*]}" >&2
	[[ -n ${lists_are_fresh:-} ]] || as_root apt-get update -qq
	lists_are_fresh=1
	for package in "${missing[@]}"; do
		if [[ $(LC_ALL=C apt-cache policy "$package") == *Candidate:\ [0-9]* ]]; then
			available+=("$package")
		else
			echo "dev: this distribution has no $package" >&2
		fi
	done
	mkdir -p build
	quietly build/apt.log as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends "${available[@]}"
}

# need_command COMMAND PACKAGE: for toolchains that are often installed by other means.
need_command() {
	command -v "$1" >/dev/null || need_packages "$2"
}

LIBRARIES=(
	libc6-dev libbpf-dev libdw-dev libelf-dev libdebuginfod-dev libiberty-dev libzstd-dev
	libdeflate-dev zlib1g-dev liblzma-dev libmicrohttpd-dev libjson-c-dev libcapstone-dev
	libcurl4-openssl-dev
)

need_build_packages() {
	need_packages gcc clang meson ninja-build pkg-config "${LIBRARIES[@]}"
}

# What any test may use. A test asks for the rest, which follows, through tests/e2e/needs.py.
need_test_packages() {
	need_packages libcmocka-dev libc6-dbg dwz xz-utils python3 python3-venv util-linux mount \
		libcap2-bin strace git
}

need_compilers() {
	need_packages g++ gcc-multilib lld mold llvm musl-tools
}

need_containers() {
	need_packages podman runc
}

need_servers() {
	need_packages sqlite3 redis-server redis-tools nginx-light wrk
}

need_postgresql() {
	need_packages postgresql
}

need_allocators() {
	need_packages libjemalloc2 libtcmalloc-minimal4 heaptrack
}

need_shells() {
	need_packages systemd man-db zsh fish
}

need_rails() {
	need_packages ruby-railties ruby-activerecord ruby-activejob puma ruby-mysql2 mariadb-server
}

# For the programs with planted problems.
need_shops() {
	need_rails
	need_java
	need_packages ruby-sqlite3 sqlite3 libjetty9-java libh2-java apache2-utils
}

need_go() {
	need_command go golang-go
}

need_rust() {
	need_command rustc rustc
}

# need_node [VERSION]
need_node() {
	need_command node nodejs
	case ${1:-system} in
	system) ;;
	debian) need_debians_node ;;
	*) need_from_conda "build/nodes/$1" "nodejs=$1" ;;
	esac
}

# It is only unpacked, since another Node may be installed. Its library reads some modules from a
# fixed folder, so that path is changed to one of the same length, which a wrapper opens.
need_debians_node() {
	local folder=$PWD/build/nodes/debian version library
	[[ ! -e $folder/bin/node ]] || return 0
	need_packages libc-ares2 libuv1 libnghttp2-14 libbrotli1
	library=$(apt-cache search --names-only '^libnode[0-9]+$' | cut -d ' ' -f 1 | tail -n 1)
	version=$(LC_ALL=C apt-cache policy "$library" | sed -n 's/^ *Candidate: //p')
	echo "dev: unpacking nodejs $version into build/nodes/debian" >&2
	mkdir -p "$folder/bin"
	(
		cd "$folder" || exit
		quietly apt.log apt-get download "nodejs=$version" "$library" node-{acorn,cjs-module-lexer,undici}
		printf '%s\n' ./*.deb | xargs -I DEB dpkg-deb -x DEB .
		rm ./*.deb
		sed -i 's|/usr/share/nodejs/|/proc/self/fd/199/|g' usr/lib/*/libnode.so.*
		printf '#!/bin/bash\nexec 199<%q\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$PWD/usr/share/nodejs" \
			"$(dirname "$PWD"/usr/lib/*/libnode.so.*)" "$PWD/usr/bin/node" >bin/node
		chmod +x bin/node
	)
}

# need_ruby [VERSION]
need_ruby() {
	need_packages ruby ruby-dev bundler ruby-rack ruby-stackprof
	[[ ${1:-system} == system ]] || need_from_conda "build/rubies/$1" "ruby=$1"
}

# need_java [VERSION]
need_java() {
	need_packages default-jdk-headless
	[[ ${1:-system} == system ]] || need_from_conda "build/jdks/$1" "openjdk=$1"
}

# need_python [VERSION]: one that ends with t is free-threaded.
need_python() {
	need_packages python3 python3-dev
	case ${1:-system} in
	system) ;;
	*t) need_from_conda "build/pythons/$1" "python=${1%t}=*_cp${1/./}" ;;
	*) need_from_conda "build/pythons/$1" "python=$1" ;;
	esac
}

need_ocaml() {
	need_from_conda build/ocaml 'ocaml>=5'
}

need_bpftrace() {
	need_command bpftrace bpftrace
}

# What is too large or too slow for any run but --full.
need_rarely_used() {
	need_shops
	need_ocaml
	need_bpftrace
	need_async_profiler
}

need_all_test_packages() {
	local group
	for group in test_packages compilers containers servers postgresql allocators shells rails go rust node ruby java python perf; do
		"need_$group"
	done
	need_command npm npm
	need_command openssl openssl
}

# need_from_conda FOLDER PACKAGE...
need_from_conda() {
	[[ ! -e $1/installed ]] || return 0
	command -v micromamba >/dev/null || {
		echo "dev: ${*:2} comes from conda-forge, which needs micromamba on the PATH" >&2
		return 1
	}
	echo "dev: installing ${*:2} from conda-forge into $1" >&2
	quietly build/conda.log micromamba create -y -p "$PWD/$1" -c conda-forge "${@:2}"
	touch "$1/installed"
}

# The versions that the distribution lacks.
need_runtimes() {
	local version
	for version in 3.2 3.3 3.4 4.0; do
		need_ruby "$version"
	done
	for version in 8 11 21 25; do
		need_java "$version"
	done
	for version in 3.9 3.10 3.12 3.13 3.14 3.13t 3.14t; do
		need_python "$version"
	done
	for version in debian 22 24; do
		need_node "$version"
	done
}

need_async_profiler() {
	[[ ! -e build/async-profiler/linux-x64/libasyncProfiler.so ]] || return 0
	need_command mvn maven
	quietly build/maven.log mvn -B dependency:unpack -Dartifact=tools.profiler:async-profiler:4.1 \
		-DoutputDirectory=build/async-profiler -Dmdep.overWriteReleases=true -Dproject.basedir=build
}

# The tools that `collapse`, `flamegraph` and `report` are measured against.
need_converters() {
	need_packages time
	need_from_conda build/converters/samply samply=0.13.1
	[[ ! -e build/converters/bin/inferno-flamegraph ]] || return 0
	need_command cargo cargo
	echo "dev: building inferno into build/converters" >&2
	quietly build/cargo.log cargo install --locked --root build/converters inferno@0.12.8 \
		--bin inferno-collapse-perf --bin inferno-flamegraph
}

need_perf() {
	if grep -qs '^ID=ubuntu' /etc/os-release; then
		need_command perf "linux-tools-$(uname -r)"
	else
		need_command perf linux-perf
	fi
}

# need_from_pypi FOLDER REQUIREMENTS [PYTHON]
need_from_pypi() {
	cmp -s "$2" "$1/requirements.txt" && return
	echo "dev: installing the packages of $2 into $1" >&2
	"${3:-python3}" -m venv "$1"
	"$1/bin/pip" install --quiet -r "$2"
	cp "$2" "$1/requirements.txt"
}

need_python_packages() {
	need_from_pypi build/venv tests/requirements.txt
}

need_node_apps() {
	need_from_npm build/node-apps tests/programs/node/package.json
}

need_python_apps() {
	need_from_pypi build/python-apps tests/programs/python/requirements.txt /usr/bin/python3
}

need_browser() {
	# Ubuntu has Chromium only as a snap, which cannot read the tests' files.
	if grep -qs '^ID=ubuntu' /etc/os-release; then
		build/venv/bin/playwright install --with-deps --only-shell chromium
	else
		need_command chromium-headless-shell chromium-headless-shell
	fi
}

need_firefox() {
	if grep -qs '^ID=ubuntu' /etc/os-release; then
		build/venv/bin/playwright install --with-deps firefox
	else
		need_command firefox-esr firefox-esr
	fi
}

# need_from_npm FOLDER PACKAGE_JSON
need_from_npm() {
	cmp -s "$2" "$1/installed" && return
	need_command npm npm
	echo "dev: installing the packages of $2 into $1" >&2
	mkdir -p "$1"
	cp "$2" "$1"
	quietly build/npm.log npm install --no-package-lock --ignore-scripts --prefix "$1"
	cp "$2" "$1/installed"
}

need_readers() {
	need_from_npm build/readers tests/peers/package.json
}

need_node_packages() {
	cmp -s package-lock.json node_modules/package-lock.json && return
	need_command npm npm
	echo "dev: installing the packages of package.json into node_modules" >&2
	quietly build/npm.log npm ci
	cp package-lock.json node_modules/
}
