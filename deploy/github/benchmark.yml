# A GitHub Actions workflow that fails when training gets slower (docs/guides/history.md).
# Copy it to .github/workflows/, and commit a first baseline from the machine that will run it:
#   trawl run sweep.yaml && trawl export -o benchmark-baseline.json
# To accept a change, commit that run's benchmark-result.json in its place.
name: benchmark

# Not pull_request: a fork's code would run on your cluster.
on:
  push:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  benchmark:
    # A machine of your own with trawl on its PATH, such as a login node. Shared runners are too noisy.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Measure
        run: trawl run sweep.yaml
      - name: Export the result
        run: trawl export -o benchmark-result.json
      - uses: actions/upload-artifact@v4
        with:
          name: benchmark-result
          path: benchmark-result.json
      - name: Compare it with the baseline
        run: trawl compare benchmark-baseline.json benchmark-result.json --fail-below 5% --format md >> "$GITHUB_STEP_SUMMARY"
      - name: Give back the cluster's jobs
        if: cancelled()
        run: trawl cancel
