# jq's functions of time as glibc has them. Other C libraries have other formats, and that of Windows knows no time
# before 1970 and no zone by its name.
# A zone is an array of [start, offset, abbreviation], or of [start] where it is not known.
def __refuse($what): __stop($$$$__time; $what);
def __over($n): . / $n | floor;
def __modulo($n): . - __over($n) * $n;
def __months:
  "January February March April May June July August September October November December" / " ";
def __weekdays: "Sunday Monday Tuesday Wednesday Thursday Friday Saturday" / " ";
def __compounds:
  {
    c: "%a %b %e %H:%M:%S %Y", D: "%m/%d/%y", F: "%Y-%m-%d", h: "%b", r: "%I:%M:%S %p", R: "%H:%M", T: "%H:%M:%S",
    x: "%m/%d/%y", X: "%H:%M:%S"
  };
# Days since 1970. Years are counted from March, so that a leap day comes last.
def __days($year; $month; $day):
  ($year + ($month - 2 | __over(12))) as $y |
  365 * $y + ($y | __over(4) - __over(100) + __over(400)) + (153 * ($month - 2 | __modulo(12)) + 2 | __over(5))
  + $day - 719469;
def __fields:
  __over(86400) as $days | (. - $days * 86400) as $time |
  (1970 + ($days | __over(365.2425)) + 1 | until(__days(.; 0; 1) <= $days; . - 1)) as $year |
  ($days - __days($year; 0; 1)) as $yearday |
  ($yearday | __over(31) | if __days($year; . + 1; 1) <= $days then . + 1 end) as $month |
  [
    $year, $month, $days - __days($year; $month; 0), ($time | __over(3600), __over(60) % 60, . % 60),
    ($days + 4 | __modulo(7)), $yearday
  ];
def __whole($name): if fabs < 1e15 then trunc + 0 else __refuse("\($name) on a time so far off") end;
def __seconds($name):
  if any(.[:8][]; type != "number" or isnan) then error("\($name) requires parsed datetime inputs") end |
  if any(.[:6][]; fabs > 1e7) then __refuse("\($name) on a time so far off") end |
  ((.[0] // 1900) - 1900 | trunc + 1900) as $year | [.[range(1; 6)] | . // 0 | trunc] as [$month, $day, $h, $m, $s] |
  __days($year; $month; $day) * 86400 + $h * 3600 + $m * 60 + $s;
def __period:
  . as $time | $__settings.zone | .[bsearch([$time, infinite]) | -2 - .] |
  if length == 1 then __refuse("local time before 1800 or after 2200") end;
# A clock's time that is skipped or repeated is read with the offset from before the change.
def __instant:
  (. - 86400 | __period[1]) as $before | (. + 86400 | __period[1]) as $after |
  if (. - $before | __period[1]) == $before or (. - $after | __period[1]) != $after then . - $before else . - $after end;
def __broken_down($name; offset):
  if type != "number" then error("\($name)() requires numeric inputs") end |
  (. - floor) as $fraction | __whole($name) | . + offset | __fields | .[5] += $fraction;
def gmtime: __broken_down("gmtime"; 0);
def localtime: __broken_down("localtime"; __period[1]);
def mktime:
  if type != "array" then error("mktime requires array inputs") end | __seconds("mktime") |
  if . == -1 then error("invalid gmtime representation") elif . == -2 then error("mktime not supported on this platform") end;
# `$epoch` is null where glibc would read a time in UTC as a local one.
def __written($format; $offset; $zone; $epoch):
  . as [$year, $month, $day, $hour, $minute, $second, $weekday, $yearday] |
  def thursday: __days($year; $month; $day) + 3 - ($weekday + 6) % 7 | . * 86400 | __fields;
  def converted($flag):
    def padded($width; $usual):
      tostring | ({"-": "", "_": " ", "0": "0"}[$flag] // $usual) * fmax(0; $width - length) + .;
    def two: padded(2; "0");
    if . == "Y" then $year elif . == "m" then $month + 1 | two elif . == "d" then $day | two
    elif . == "H" then $hour | two elif . == "M" then $minute | two elif . == "S" then $second | two
    elif . == "a" then __weekdays[$weekday][:3] elif . == "A" then __weekdays[$weekday]
    elif . == "b" then __months[$month][:3] elif . == "B" then __months[$month]
    elif . == "e" then $day | padded(2; " ") elif . == "k" then $hour | padded(2; " ")
    elif . == "I" then ($hour + 11) % 12 + 1 | two elif . == "l" then ($hour + 11) % 12 + 1 | padded(2; " ")
    elif . == "p" then ["AM", "PM"][$hour | __over(12)] elif . == "P" then ["am", "pm"][$hour | __over(12)]
    elif . == "y" then $year | __modulo(100) | two elif . == "j" then $yearday + 1 | padded(3; "0")
    elif . == "u" then ($weekday + 6) % 7 + 1 elif . == "w" then $weekday
    elif . == "U" then $yearday + 7 - $weekday | __over(7) | two
    elif . == "W" then $yearday + 7 - ($weekday + 6) % 7 | __over(7) | two
    elif . == "V" then thursday[7] | __over(7) + 1 | two
    elif . == "G" then thursday[0] elif . == "g" then thursday[0] | __modulo(100) | two
    elif . == "C" then $year | __over(100) elif . == "Z" then $zone elif . == "n" then "\n" elif . == "t" then "\t"
    elif . == "z" and $flag == "" then
      ($offset | fabs | __over(60) | __over(60) * 100 + . % 60 | padded(4; "0")) as $digits |
      if $offset < 0 then "-" else "+" end + $digits
    elif . == "s" and $epoch then $epoch
    else
      (__compounds[.] // __refuse("strftime's %\($flag + .)")) as $compound |
      [$year, $month, $day, $hour, $minute, $second, $weekday, $yearday] | __written($compound; 0; ""; null)
    end;
  def directive:
    (if .[:1] | IN("-", "_", "0") then .[:1] else "" end) as $flag | .[$flag | length:] |
    "\(.[:1] | converted($flag))\(.[1:])";
  [$format / "%%" | .[] | . / "%" | (.[0] // "") + (.[1:] | map(directive) | join(""))] | join("%");
def __to_write($name; $format; of_number; of_array):
  if type != "number" and type != "array" then error("\($name) requires parsed datetime inputs")
  elif $format | type != "string" then error("\($name) requires a string format")
  elif type == "number" then __whole($name) | of_number
  else __seconds($name) | of_array
  end;
def strftime($format):
  __to_write("strftime/1"; $format; .; .) as $time |
  ($__settings.zone | if length == 1 then $time - .[0][1] else null end) as $epoch |
  $time | __fields | __written($format; 0; "GMT"; $epoch);
def strflocaltime($format):
  __to_write("strflocaltime/1"; $format; .; __instant) as $time | ($time | __period) as [$_, $offset, $zone] |
  $time + $offset | __fields | __written($format; $offset; $zone; $time);
# A number takes digits while it could still be in range, as in glibc. Each conversion is a group with its name.
def __pattern:
  def names: "(?i:\(map("\(.[:3])(?:\(.[3:]))?") | join("|")))";
  def number($digits): " *+(?<\(.)>(?>\($digits)))";
  def conversion:
    if . == "Y" then number("[0-9]{1,4}") elif . == "y" then number("[0-9]{1,2}")
    elif IN("m", "I", "l") then number("[01]?[0-9]") elif IN("H", "k") then number("[0-2]?[0-9]")
    elif IN("d", "e") then number("[0-3]?[0-9]") elif . == "M" then number("[0-5]?[0-9]")
    elif . == "S" then number("[0-6]?[0-9]")
    elif IN("b", "B") then "(?<b>(?>\(__months | names)))" elif IN("a", "A") then "(?<a>(?>\(__weekdays | names)))"
    elif . == "p" then "(?<p>[AaPp][Mm])" elif . == "s" then "(?<s>[0-9]++)"
    elif . == "z" then "[\\t-\\r ]*+(?>Z|[-+][0-9]{2}(?::?[0-5][0-9]|(?!:?[0-9])))"
    elif . == "Z" then "[\\t-\\r ]*+[^\\t-\\r ]*+" elif IN("n", "t") then "[\\t-\\r ]*+"
    else __compounds[.] // __refuse("strptime's %\(.)") | __pattern
    end;
  def literal:
    [explode[] | if . == 32 or (. >= 9 and . <= 13) then "[\\t-\\r ]*+"
      elif . < 48 or (. > 57 and . < 65) or (. > 90 and . < 97) or (. > 122 and . < 127) then [92, .] | implode
      else [.] | implode end] | join("");
  [. / "%%" | .[] | . / "%" | (.[0] // "" | literal) + ([.[1:][] | (.[:1] | conversion) + (.[1:] | literal)] | join(""))]
  | join("%");
def __parsed($format; $pattern):
  def place($names): (.[:3] | ascii_downcase) as $name | $names | map(.[:3] | ascii_downcase) | index($name);
  . as $text |
  def mismatch: error("date \"\($text)\" does not match format \"\($format)\"");
  def within($least; $most): tonumber + 0 | if . < $least or . > $most then mismatch end;
  (match("\\A\($pattern)(?<rest>(?:[\\t-\\r ](?m:.*))?)\\z") // mismatch) as $match |
  reduce $match.captures[] as {$name, $string} ({time: [1900, 0, 0, 0, 0, 0, 8, 367]};
    if $name == "Y" then .dated = true | .time[0] = ($string | within(0; 9999))
    elif $name == "m" then .dated = true | .time[1] = ($string | within(1; 12) - 1)
    elif $name == "d" or $name == "e" then .dated = true | .time[2] = ($string | within(1; 31))
    elif $name == "H" or $name == "k" then .twelve = false | .time[3] = ($string | within(0; 23))
    elif $name == "M" then .time[4] = ($string | within(0; 59))
    elif $name == "S" then .time[5] = ($string | within(0; 61))
    elif $name == "y" then .dated = true | .time[0] = ($string | tonumber | . + if . < 69 then 2000 else 1900 end)
    elif $name == "b" then .dated = true | .time[1] = ($string | place(__months))
    elif $name == "a" then .weekday = ($string | place(__weekdays))
    elif $name == "I" or $name == "l" then .twelve = true | .time[3] = ($string | within(1; 12) % 12)
    elif $name == "p" then .afternoon = ($string | test("^[Pp]"))
    elif $name == "s" then .time = ($string | tonumber | localtime)
    else .rest = [$string | select(. != "")]
    end
  ) |
  if .twelve and .afternoon then .time[3] += 12 end |
  if .dated then
    __days(.time[0]; .time[1]; .time[2]) as $days |
    .time[6:] = [($days + 4 | __modulo(7)), $days - __days(.time[0]; 0; 1)]
  end |
  .time[6] = (.weekday // .time[6]) | .time + .rest;
def strptime($format):
  if type == "string" and ($format | type) == "string" then __parsed($format; $format | __pattern)
  else error("strptime/1 requires string inputs and arguments")
  end;
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def todate: todateiso8601;
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def fromdate: fromdateiso8601;
