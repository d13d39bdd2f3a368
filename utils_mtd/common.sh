# Sourced first by every script: strict mode, messages, and running the package's commands.

set -euo pipefail
mtd_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

log() { echo "${0##*/}: $*" >&2; }
die() { log "error: $*" && exit 1; }
print_usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; } # the script's opening comment

. "$mtd_root/utils_mtd/python.sh"

# exec_command <module of kaldi_mtd.cli> [arguments...]: replace this shell, using this directory's conf/ and local/.
exec_command() {
  find_python
  exec "$MTD_PYTHON" -P -m kaldi_mtd "$1" --plugin-dir "$mtd_root" "${@:2}"
}

# exec_step <stage> [arguments...]: the whole body of a script in steps_mtd/.
exec_step() {
  [ $# -ge 2 ] || { print_usage >&2 && exit 2; }
  [[ $2 != -h && $2 != --help ]] || { print_usage && exit 0; }
  exec_command step "$@"
}
