# shellcheck shell=bash
# The receivers that the tests push to, from tests/backends.

wanted_go() {
	sed -n 's/^go //p' tests/backends/go.mod
}

# The distribution's may be too old for the Collector.
has_wanted_go() {
	printf 'go%s\n%s\n' "$(wanted_go)" "$(go env GOVERSION)" | sort --check=quiet --version-sort
}

# backends_go COMMAND ARGUMENT...: runs Go there.
backends_go() {
	local go=go
	if ! has_wanted_go; then
		need_from_conda build/go "go-nocgo>=$(wanted_go)"
		go=$PWD/build/go/bin/go
	fi
	# Unoptimised, they are built sooner.
	CGO_ENABLED=0 "$go" -C tests/backends "$1" -buildvcs=false -gcflags='all=-N -l -dwarf=false' "${@:2}"
}

need_backends() {
	local print
	need_go
	need_command openssl openssl
	if [[ -z ${CI:-} ]] && ! has_wanted_go && ! command -v micromamba >/dev/null; then
		echo "dev: the tests of pushing need Go $(wanted_go), or micromamba to get it" >&2
		return 0
	fi
	print=$(cat tests/backends/go.sum tests/backends/*/*.go | cksum)
	[[ $(cat build/backends/installed 2>/dev/null) != "$print" ]] || return 0
	echo "dev: building the receivers of tests/backends into build/backends" >&2
	mkdir -p build/backends
	quietly build/backends/go.log backends_go build -ldflags='-s -w' -o "$PWD/build/backends/" ./...
	echo "$print" >build/backends/installed
}
