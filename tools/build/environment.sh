#!/usr/bin/env bash
# Prints the prefix of the environment that FOLDER/environment.yml and FOLDER/requirements.txt
# describe, installing it first if need be. The prefix is named after the two files' contents,
# so clones share it and an edit gets a fresh one. FOLDER/finish.py, if there is one, runs last.
#
#   environment.sh FOLDER
set -euo pipefail

readonly RATTLER=py-rattler==0.30.0
folder=$1
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
cache=${STILLGRAPH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stillgraph}
packages=$(<"$folder/environment.yml")
[[ $(uname -m) == aarch64 ]] && packages=${packages//linux-64/linux-aarch64}
shopt -s nullglob
finish=("$folder"/finish.p[y])
key=$(cat - "$folder/requirements.txt" "${finish[@]}" <<<"$packages" | sha256sum | cut -c1-16)
mkdir -p "$cache"
prefix=$(readlink -f "$cache")/env-$key

install_conda_packages() {
  local spec=$prefix.yml
  echo "$packages" >"$spec"
  if command -v micromamba >/dev/null; then
    micromamba create --yes --override-channels -c conda-forge -p "$prefix" -f "$spec"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --prefix "$prefix" --file "$spec"
  elif command -v conda >/dev/null; then
    conda env create --prefix "$prefix" --file "$spec"
  elif python3 -m venv --clear "$prefix.installer"; then
    "$prefix.installer/bin/pip" install "$RATTLER" &&
      "$prefix.installer/bin/python" "$here/install_with_rattler.py" "$spec" "$prefix" &&
      rm -rf "$prefix.installer"
  else
    echo "stillgraph: set-up needs micromamba, mamba, conda, or python3 with its venv module"
    return 1
  fi
}

# The marker is written last, so an interrupted install is started afresh.
if [[ ! -e $prefix/.complete ]]; then
  (
    flock 9
    [[ -e $prefix/.complete ]] && exit
    echo "stillgraph: installing $folder/environment.yml into $prefix (once; a few GB)"
    rm -rf "$prefix"
    install_conda_packages >"$prefix.log" 2>&1 || { tail -n 40 "$prefix.log"; exit 1; }
    "$prefix/bin/python" -I "$here/keep_licences.py"
    "$prefix/bin/python" -I -m pip install --quiet --root-user-action=ignore \
      --requirement "$folder/requirements.txt"
    for script in "${finish[@]}"; do "$prefix/bin/python" -I "$script"; done
    touch "$prefix/.complete"
  ) 9>"$prefix.lock" >&2 </dev/null
fi
echo "$prefix"
