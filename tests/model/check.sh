#!/usr/bin/env bash
# Usage: tests/model/check.sh
#
# Searches every interleaving of each model with spin. Each must be free of errors, and must fail
# once a known fault is put in, which shows that its assertions can see one.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$(realpath "$0")")/../../scripts/common.sh"

# search MODEL [FAULT]: leaves the verifier's report in $report.
search() {
    cp "$root/tests/model/$1.pml" .
    spin ${2:+"-D$2"} -a "$1.pml"
    "${CC:-cc}" -w -DSAFETY -o pan pan.c
    report=$(./pan -n -w22)
}

# The verifier also reports no errors when it runs out of depth or memory.
expect_sound() {
    search "$1"
    [[ $report == *"errors: 0"* && $report != *"too small"* && $report != *"not completed"* ]] ||
        die "$1.pml does not hold:"$'\n'"$report"
    echo "$1: holds in $(awk '/states, stored/ { print $1 }' <<<"$report") states"
}

# expect_fault MODEL FAULT ASSERTION
expect_fault() {
    search "$1" "$2"
    grep "assertion violated" <<<"$report" | grep -qF "$3" ||
        die "$1.pml with $2 does not violate $3:"$'\n'"$report"
    echo "$1: $2 is found"
}

offer_help "$@"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

expect_sound ring
expect_fault ring FAULT_NO_WRAP_ROOM "<=(tail+8)"
expect_fault ring FAULT_POST_HEAD "at<ready"
expect_sound worker
expect_fault worker FAULT_WAIT_ON_STATE "tail>=promised"
expect_fault worker FAULT_NO_SECOND_LOOK "tail==head"
