# shellcheck shell=bash
# Fashion-MNIST (Zalando Research, MIT licence), which the quick start trains on. Needs packages.sh.

# Prints its folder, which is one of the two that sweeps/quickstart.yaml names.
ensure_fashion_mnist() {
  local folder=$HOME/.cache/trawl/fashion-mnist file checksum
  local source=https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion
  if ensure_debian_packages dataset-fashion-mnist; then
    echo /usr/share/datasets/fashion-mnist
    return
  fi
  if [[ ! -d $folder ]]; then
    say "downloading Fashion-MNIST (26 MB) into $folder"
    mkdir -p "$folder.part"
    while read -r file checksum; do
      curl --fail --silent --show-error --location --output "$folder.part/$file" "$source/$file" ||
        die "could not download $source/$file; put it and its labels in $folder by hand"
      [[ $(md5sum <"$folder.part/$file") == "$checksum "* ]] || die "$folder.part/$file is not the published file"
    done <<END
train-images-idx3-ubyte.gz 8d4fb7e6c68d591d4c3dfef9ec88bf0d
train-labels-idx1-ubyte.gz 25c81989df183df01b3e8a0aad5dffbe
END
    mv "$folder.part" "$folder"
  fi
  echo "$folder"
}
