# shellcheck shell=bash
# The receivers that the tests push to, from tests/backends.

# backends_go COMMAND ARGUMENT...: runs Go there. The distribution's may be too old for the Collector.
backends_go() {
	local go=go wanted
	wanted=$(sed -n 's/^go //p' tests/backends/go.mod)
	if ! printf 'go%s\n%s\n' "$wanted" "$(go env GOVERSION)" | sort --check=quiet --version-sort; then
		need_from_conda build/go "go-nocgo>=$wanted"
		go=$PWD/build/go/bin/go
	fi
	# Unoptimised, they are built sooner.
	CGO_ENABLED=0 "$go" -C tests/backends "$1" -buildvcs=false -gcflags='all=-N -l -dwarf=false' "${@:2}"
}

need_backends() {
	local print
	need_command openssl openssl
	print=$(cat tests/backends/go.sum tests/backends/*/main.go | cksum)
	[[ $(cat build/backends/installed 2>/dev/null) != "$print" ]] || return 0
	echo "dev: building the receivers of tests/backends into build/backends" >&2
	mkdir -p build/backends
	quietly build/backends/go.log backends_go build -ldflags='-s -w' -o "$PWD/build/backends/" ./...
	echo "$print" >build/backends/installed
}
