# shellcheck shell=bash
# The programs that read what trawl publishes and exports, for the tests. Needs packages.sh.

# Prints the path of a Python that has them.
ensure_test_trackers() {
  ensure_conda_packages test-trackers 'python=3.12' mlflow tensorboard wandb pandas matplotlib-base nbclient ipykernel &&
    echo "${environments:?}/test-trackers/bin/python"
}
