# shellcheck shell=bash
# The Slurm of another Debian release, to run beside this machine's programs. Needs packages.sh.

# download_debian_packages RELEASE FOLDER PACKAGE...: with all that they depend on. This machine's apt says
# where from, and its own state is left alone.
download_debian_packages() {
  local mirror options
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || die "apt knows no Debian mirror; run 'apt-get update' on a Debian machine"
  mkdir -p "$2"/{lists,archives}/partial "$2/none"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$2/sources.list"
  options=(-qq -o "Dir::State=$2" -o Dir::State::status=/dev/null -o "Dir::Cache=$2" -o Acquire::Languages=none
    -o "Dir::Etc::SourceList=$2/sources.list" -o "Dir::Etc::SourceParts=$2/none")
  apt-get "${options[@]}" update --error-on=any &&
    apt-get "${options[@]}" install --yes --download-only --no-install-recommends "${@:3}"
}

# unpack_slurm RELEASE FOLDER: its programs are then in FOLDER/bin, and its plugins in FOLDER/plugins.
# A chroot would hide this machine's files from the jobs, so each program is tied to that release's libraries instead.
unpack_slurm() {
  local package program libraries loader plugins
  ensure_debian_packages patchelf debian-archive-keyring || die "this needs patchelf, which only root can install"
  say "fetching the Slurm of Debian's $1"
  download_debian_packages "$1" "$2/apt" slurmctld slurmd slurmdbd slurm-client liblua5.1-0 >&2 ||
    die "could not download Slurm from Debian's release '$1'"
  for package in "$2"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$2/root"; done
  rm -r "$2/apt"

  plugins=$(echo "$2"/root/usr/lib/*/slurm-wlm)
  libraries=$(dirname "$plugins")
  loader=$(echo "$libraries"/ld-linux*)
  ln -s "$plugins" "$2/plugins"
  mkdir "$2/bin"
  for program in "$2"/root/usr/bin/s{acct,acctmgr,alloc,batch,cancel,control,info,queue,run} "$2"/root/usr/sbin/slurm*; do
    # An RPATH also counts for the plugins' libraries, as a RUNPATH would not.
    patchelf --set-interpreter "$loader" --force-rpath --set-rpath "$plugins:$libraries" "$program"
    ln -sf "$program" "$2/bin/$(basename "$program" -wlm)"
  done
}
