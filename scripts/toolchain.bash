# Sourced by the scripts that find a toolchain, or install it under target/.
#
# They set $prefix, the place for an install, and define `finish_if_found`, which does not return
# if a usable toolchain is there. Progress goes to standard error.
# shellcheck disable=SC2154

say() {
    echo "${0##*/}: $*" >&2
}

# The mark is made last, so an interrupted install is never used.
is_installed() {
    [[ -e $prefix/complete ]]
}

# One run installs while the others wait, and then find its work.
wait_for_other_installs() {
    mkdir -p "$(dirname "$prefix")"
    exec 9>"$prefix.lock"
    flock 9
    finish_if_found
}

install_from_conda_forge() {
    command -v micromamba >/dev/null || return 0
    say "installing $* from conda-forge in $prefix"
    rm -rf "$prefix"
    if micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "$@" >&2; then
        touch "$prefix/complete"
    fi
    finish_if_found
}
