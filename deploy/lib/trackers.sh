# shellcheck shell=bash
# The programs that read what trawl publishes and exports, for the tests. Needs packages.sh.

# Prints the path of a Python that has them.
ensure_test_trackers() {
  # What MLflow's server needs. The whole of mlflow would bring Arrow and scikit-learn too.
  local mlflow=('mlflow-skinny=3.10' flask flask-cors sqlalchemy alembic)
  # The tests compare trawl's requests with those of this client.
  local wandb=('wandb=0.25' graphql-core)
  local notebook=(pandas matplotlib-base nbclient ipykernel)
  # SciPy's Kaplan-Meier estimate is the independent one that waits are held to.
  ensure_conda_packages test-trackers 'python=3.12' "${mlflow[@]}" "${wandb[@]}" tensorboard "${notebook[@]}" scipy &&
    echo "${environments:?}/test-trackers/bin/python"
}
