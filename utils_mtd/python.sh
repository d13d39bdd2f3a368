# Sets MTD_PYTHON to a Python that has kaldi-mtd. A clone that has none installs itself into .venv.

is_supported_python() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null; }

# Print the Python that .python-version names if it is installed, and otherwise any that is new enough.
find_base_python() {
  local candidate
  for candidate in "python$(<"$mtd_root/.python-version")" python3 $(compgen -c python3. | grep -E '^python3\.[0-9]+$'); do
    if is_supported_python "$candidate"; then
      echo "$candidate"
      return
    fi
  done
  die "kaldi-mtd needs Python 3.14 or later, and none is on the PATH"
}

# create_venv [extras]: does nothing until pyproject.toml changes or other extras are requested.
create_venv() (
  venv=$mtd_root/.venv
  marker=$venv/installed${1:+-$1}
  mkdir -p "$venv" || die "cannot write to $mtd_root; install kaldi-mtd elsewhere and set MTD_PYTHON"
  exec 9>>"$venv/lock" && flock 9
  if ! is_supported_python "$venv/bin/python"; then
    python=$(find_base_python) || exit
    rm -f "$venv"/installed* "$venv"/bin/python*
    "$python" -m venv "$venv" || die "$python cannot create a virtual environment; install its venv module"
  fi
  ! cmp -s "$mtd_root/pyproject.toml" "$marker" || return 0
  log "installing kaldi-mtd${1:+[$1]} into $venv, once"
  "$venv/bin/python" -m pip install -q -e "$mtd_root${1:+[$1]}" >&2 || die "the installation failed"
  "$venv/bin/python" -m compileall -q "$mtd_root/utils_mtd" >&2 # pip does not compile an editable install
  cp "$mtd_root/pyproject.toml" "$marker"
  cp "$mtd_root/pyproject.toml" "$venv/installed" # any extras bring the package itself
)

find_python() {
  local has_package='import importlib.util, sys; sys.exit(not importlib.util.find_spec("kaldi_mtd"))'
  if [ -n "${MTD_PYTHON:-}" ]; then
    :
  elif [ -f "$mtd_root/conf/python" ] && [ -x "$(<"$mtd_root/conf/python")" ]; then # written by mtd-install
    MTD_PYTHON=$(<"$mtd_root/conf/python")
  elif [ ! -d "$mtd_root/.venv" ] && python3 -P -c "$has_package" 2>/dev/null; then
    MTD_PYTHON=$(python3 -c 'import sys; print(sys.executable)')
  elif [ -f "$mtd_root/pyproject.toml" ]; then
    create_venv ""
    MTD_PYTHON=$mtd_root/.venv/bin/python
  else
    die "found no Python with kaldi-mtd; activate its environment, or run mtd-install again"
  fi
  export MTD_PYTHON
}
