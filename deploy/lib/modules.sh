# shellcheck shell=bash
# Lmod and Environment Modules, for the tests. Needs packages.sh.

# Prints the paths of their commands, with a colon between. Debian's packages of the two exclude each other, and
# would change every login shell.
ensure_test_modules() {
  ensure_conda_packages test-lmod lmod && ensure_conda_packages test-modules environment-modules &&
    echo "${environments:?}/test-lmod/lmod/lmod/libexec/lmod:$environments/test-modules/bin/modulecmd"
}
