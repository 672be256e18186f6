# Builds the wheel, the archive and the .deb for x86-64 and Arm. For a tag, it attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git bzip2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: deploy/package
      - name: Install the wheel and run a sweep
        run: |
          ~/.cache/trawl/packaging/bin/pip install --no-index build/packages/*manylinux_2_28*.whl
          export PATH="$HOME/.cache/trawl/packaging/bin:$PATH"
          cd "$(mktemp -d)"
          trawl init
          trawl run sweep.yaml --set measure.max_time=1s
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$(build/bin/trawl --version)" = "trawl ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: build/packages/*

  draft:
    if: github.ref_type == 'tag'
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: packages
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" packages/* --draft --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
