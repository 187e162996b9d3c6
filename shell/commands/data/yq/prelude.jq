# yq's operators and functions. `$spellings`, `$dates` and `$null` come with the input.
# No name may be one of libjq's own, such as _equal and _multiply, to which its operators compile.
def _is_scalar: type != "object" and type != "array";
def _text: if type == "string" then . elif type == "number" then $spellings[tojson] // tojson
  elif . == null then $null elif _is_scalar then tojson else error("a map or list as text is not supported; use @json") end;
def _tag: if type == "number" then (if _text | test("^(?!.*0x).*[.eE]") then "!!float" else "!!int" end)
  elif type == "string" then (if $dates[.] then "!!timestamp" else "!!str" end)
  else {object: "!!map", array: "!!seq", boolean: "!!bool", null: "!!null"}[type] end;
def _kind: {object: "map", array: "seq"}[type] // "scalar";
def _get($key): if type == "object" then .[$key | strings // _text] elif . == null then .[$key]
  elif type == "array" then .[$key | tonumber? // error("cannot index array with '\($key)'")] else empty end;
def _select(f): if isempty(f | select(.)) then empty else . end;
def _glob($pattern): test("\\A" + ($pattern | gsub("(?<c>[^\\w\\s*?])"; "\\\(.c)") | gsub("\\?"; ".") | gsub("\\*"; ".*")) + "\\z"; "p");
def _is_equal($a; $b): if $a == null or $b == null then $a == $b
  elif ($b | type) == "number" and ($a | type) == "number" and $a != $b then false
  elif ($a | _is_scalar) and ($b | _is_scalar) then ($a | _text) as $x | ($b | _text) as $y
    | if $x == $y then true elif $y | contains("*") or contains("?") then $x | _glob($y)
      elif $a == $b then error("\($x) == \($y) is false in yq and true in jq; compare with >= and <=") else false end
  elif $a == $b then error("== on maps and lists is false in yq and true in jq; compare their @json") else false end;
def _zone: if .[10:11] == "T" then (capture("(?<zone>Z|[-+]\\d\\d:\\d\\d)$").zone // null) else null end;
def _order($a; $b): if $a == null or $b == null then (if $a == $b then 0 else empty end)
  elif ($a | type) != ($b | type) or ($a | _is_scalar | not) then error("cannot compare \($a | _tag) with \($b | _tag); use tonumber")
  elif ($a | type) == "string" and ([$a, $b | _zone | values] | unique | length) > 1 then error("comparing times of two zones is not supported")
  elif $a < $b then -1 elif $a > $b then 1 else 0 end;
def _exact: if type == "number" and fabs >= 9007199254740992 then error("arithmetic past 2^53 is exact in yq and not in jq; use bc") else . end;
def _add($a; $b): if $a == null then $b elif ($a | type) == "array" then $a + ($b | if _is_scalar and . != null or type == "object" then [.] else . end)
  elif $b != null and ([$a, $b] | all(_is_scalar) and any(type == "string")) then ($a | _text) + ($b | _text) else $a + $b | _exact end;
def _merge($a; $b; $appends): if [$a, $b] | all(type == "object")
    then reduce ($b | to_entries[]) as {$key, $value} ($a; .[$key] |= _merge(.; $value; $appends))
  elif $appends and ([$a, $b] | all(type == "array")) then $a + $b else $b end;
def _product($a; $b; $appends): if $b == null then $a
  elif ($b | _is_scalar | not) and ($a == null or ($a | type) == ($b | type)) then _merge($a; $b; $appends) else $a * $b | _exact end;
def _remainder($a; $b): if [$a, $b] | all(_exact | . == floor) then $a % $b else error("% of fractions differs between yq and jq") end;
def _cased: if test("(?![A-Za-z])[\\p{Lu}\\p{Ll}]") then error("changing the case of letters outside ASCII is not supported; use awk's toupper or tolower") else . end;
def _length: if _is_scalar and . != null then _text | length else length end;
def _has($key): if type == "object" then has($key | _text) elif type == "array" and ($key | type) == "number" then has($key) else false end;
def _entries: if . == null then empty else [keys_unsorted[] as $key | {$key, value: .[$key]}] end;
def _from_entries: reduce .[] as $entry ({}; .[$entry | if has("key") and has("value") then .key | _text else error("from_entries needs key and value") end] = $entry.value);
def _groups(f): [to_entries | group_by(.value | [f][0] | if _is_scalar then _text else . end) | sort_by(.[0].key)[] | map(.value)];
def _pick($keys): . as $all | if type == "array" then [.[$keys[] | select(. < ($all | length))]]
  else reduce ($keys[] | _text | select(in($all))) as $key ({}; .[$key] = $all[$key]) end;
def _sub($pattern; $template): . as $text
  | reduce match($pattern; "g") as $match ({done: "", at: 0};
    .done += $text[.at:$match.offset] + ($template | gsub("\\$(\\{(?<braced>\\w+)\\}|(?<bare>\\w+|\\$))"; (.braced // .bare) as $name
      | if $name == "$" then "$" else ([$match] + $match.captures | (.[$name | tonumber?], (.[] | select(.name == $name))).string) // "" end))
    | .at = $match.offset + $match.length)
  | .done + $text[.at:];
def _json($step; $margin): ($margin + $step) as $inner | if type == "number" then (if $spellings[tojson] then . + 0 else . end | tojson)
  elif _is_scalar or length == 0 then tojson
  elif type == "array" then "[" + $inner + (map(_json($step; $inner)) | join("," + $inner)) + $margin + "]"
  else "{" + $inner + ([to_entries[] | (.key | tojson) + (if $step == "" then ":" else ": " end) + (.value | _json($step; $inner))] | join("," + $inner)) + $margin + "}" end;
def _to_json($indent): if $indent == 0 then _json(""; "") else _json(" " * $indent; "\n") + "\n" end;
def _row($separator): map(if _is_scalar then _text else error("a CSV cell cannot be a map or list") end
  | if startswith(" ") or contains($separator) or contains("\"") or contains("\n") or contains("\r") then "\"" + (split("\"") | join("\"\"")) + "\"" else . end) | join($separator);
def _csv($separator): if _is_scalar then _text elif type == "object" then error("CSV is made from a list, not a map; for other output add -o yaml or -o json")
  elif .[0] | _is_scalar then _row($separator)
  else if .[0] | type == "object" then (.[0] | keys_unsorted) as $names
      | [$names, (.[] | . as $record | (keys_unsorted - $names) as $extra
        | if $extra == [] then $names | map(if in($record) then $record[.] else "" end)
          else error("yq would drop the column \($extra[0]), which the first row lacks; choose the columns with map({...})") end)]
    else . end | map(_row($separator)) | join("\n") end;
