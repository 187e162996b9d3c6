# Usage: conforms PERCENT PYTHON...
# Four of the conformance suites must pass in full, and the rest at that rate.
conforms() {
  local models=$work/$$/models.jsonl
  mkdir -p "$work/$$"
  python3 tests/support/record_dated.py <../shared/conformance/models.jsonl >"$models"
  "${@:2}" ../shared/conformance/run.py agent reported "$models" jq --min 100
  "${@:2}" ../shared/conformance/run.py oils bashkit just-bash --min "$1"
}
